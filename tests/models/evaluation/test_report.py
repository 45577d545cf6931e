import numpy as np
import pytest
from sklearn import metrics

from douse.models.data.labelled import Labelled
from douse.models.evaluation.bootstrap import Bootstrap
from douse.models.evaluation.report import measure
from douse.models.evaluation.scored import Scored


def labelled(targets, weights=None, groups=None):
    rows = len(targets)
    return Labelled(
        texts=[""] * rows,
        labels=("toxic",),
        targets=np.array(targets, np.float32).reshape(rows, 1),
        weights=np.ones(rows, np.float32) if weights is None else weights,
        sources=np.zeros(rows, int),
        ids=list(map(str, range(rows))),
        groups={"identity": list(groups)} if groups is not None else {},
    )


def sample(rows, digits=6):
    random = np.random.default_rng(rows)
    targets = random.random(rows) < 0.3
    scores = (1 / (1 + np.exp(1 - 2 * targets + random.normal(size=rows)))).round(digits)
    return targets, scores, random.choice([0.5, 1, 9], rows).astype(np.float32)


def report_of(data, *scores):
    models = [Scored(f"m{n}", {"toxic": np.array(each)}) for n, each in enumerate(scores)]
    return measure(data, models)["models"][-1]


def by_sklearn(targets, scores, weights):
    flags, weighted = scores >= 0.5, {"sample_weight": weights}
    return {
        "auc": metrics.roc_auc_score(targets, scores, **weighted),
        "average_precision": metrics.average_precision_score(targets, scores, **weighted),
        "f1": metrics.f1_score(targets, flags, **weighted),
        "precision": metrics.precision_score(targets, flags, **weighted),
        "recall": metrics.recall_score(targets, flags, **weighted),
        "false_positive_rate": np.average(flags[~targets], weights=weights[~targets]),
    }


@pytest.mark.parametrize(("rows", "digits"), [(40, 6), (5000, 6), (5000, 1)])
def test_weighted_figures_equal_scikit_learns_on_the_known_rows(rows, digits):
    targets, scores, weights = sample(rows, digits)
    known = np.arange(rows) % 7 > 0
    figures = report_of(labelled(np.where(known, targets, np.nan), weights), scores)["labels"][
        "toxic"
    ]
    assert (figures["rows"], figures["positives"]) == (known.sum(), targets[known].sum())
    for name, expected in by_sklearn(targets[known], scores[known], weights[known]).items():
        assert figures[name]["value"] == pytest.approx(expected, abs=1e-6)


def test_intervals_match_a_plain_bootstrap_of_rows():
    targets, scores, weights = sample(3000)
    figures = report_of(labelled(targets, weights), scores)["labels"]["toxic"]
    draws = np.random.default_rng(1).integers(3000, size=(300, 3000))
    plain = [by_sklearn(targets[rows], scores[rows], weights[rows]) for rows in draws]
    for name in plain[0]:
        low, high = np.quantile([each[name] for each in plain], [0.025, 0.975])
        found = figures[name]["low"], figures[name]["high"]
        assert found == pytest.approx((low, high), abs=0.12 * (high - low))


def test_differences_are_paired():
    targets, scores, _ = sample(2000)
    report = report_of(labelled(targets), scores, scores + 0.005 * targets)
    own, gain = report["mean"]["auc"], report["difference"]["mean"]["auc"]
    assert report["difference"]["from"] == "m0"
    assert 0 < gain["low"] < gain["value"] < gain["high"] < (own["high"] - own["low"]) / 2


def test_bias_aucs_equal_scikit_learns_on_their_subsets():
    targets, scores, weights = sample(900, digits=2)
    groups = np.resize(["women", "men", ""], 900)
    found = report_of(labelled(targets, weights, groups), scores)["groups"]["identity"]["toxic"]
    assert list(found) == ["men", "women"]
    inside = groups == "women"
    subsets = {"subgroup_auc": inside, "bpsn_auc": inside != targets, "bnsp_auc": inside == targets}
    for name, rows in subsets.items():
        expected = metrics.roc_auc_score(targets[rows], scores[rows], sample_weight=weights[rows])
        assert found["women"][name] == pytest.approx(expected, abs=1e-6)
    right = (scores >= 0.5) == targets
    assert found["women"]["accuracy"]["value"] == pytest.approx(
        np.average(right[inside], weights=weights[inside]), abs=1e-6
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("target", "rate"), [(1, "recall"), (0, "false_positive_rate")])
def test_rows_of_one_class_have_a_rate_but_no_auc(target, rate):
    report = report_of(labelled([target] * 4, groups="aaaa"), [0.9, 0.5, 0.7, 0.1])
    figures = report["labels"]["toxic"]
    assert figures["auc"] == figures["average_precision"] == dict.fromkeys(["value", "low", "high"])
    assert figures[rate]["value"] == 0.75
    assert report["groups"]["identity"]["toxic"]["a"]["bpsn_auc"] is None


def test_calibration_error_is_the_weighted_gap_between_score_and_outcome():
    report = report_of(labelled([1, 0, 0, 0]), [0.95, 0.95, 0.15, 0.15])
    assert report["labels"]["toxic"]["calibration_error"] == pytest.approx((0.45 + 0.15) / 2)


def test_a_small_groups_resamples_are_those_of_its_rows_among_all():
    bootstrap, everyone = Bootstrap(5000), np.arange(5000)
    weights, bins = 1.0 + everyone % 3, everyone % 4
    few = everyone[::101]
    among_all = bootstrap.totals(everyone, weights * np.isin(everyone, few), bins, 4)
    assert np.array_equal(bootstrap.totals(few, weights[few], bins[few], 4), among_all)
