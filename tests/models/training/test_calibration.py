import numpy as np
import pytest
from scipy.special import expit

from douse.models.training.calibration import calibration
from douse.models.training.examples import Rows
from douse.models.training.thresholds import harm_thresholds, toxicity_thresholds


def rows(truth):
    size = len(truth)
    targets, ones = np.array(truth, np.float32).reshape(size, -1), np.ones(size, np.float32)
    return Rows([""] * size, targets, ones, np.zeros(size, np.int64), ones > 0)


def review_thresholds(*arguments, **options):
    return toxicity_thresholds(*arguments, **options)["review"]


def test_calibration_undoes_a_distortion():
    random = np.random.default_rng(0)
    true_logits = random.normal(-2, 2, 20_000)
    truth = random.random(20_000) < expit(true_logits)
    scale, shift = calibration((2 * true_logits + 3)[:, None], rows(truth))
    assert (scale[0], shift[0]) == pytest.approx((0.5, -1.5), abs=0.06)


@pytest.mark.parametrize(
    ("right", "wrong", "expected"),
    [(72, 0, {}), (73, 0, {"insult": 0.9}), (960, 40, {}), (970, 30, {"insult": 0.9})],
)
def test_a_block_rule_needs_95_percent_at_the_lower_bound(right, wrong, expected):
    logits = np.full((right + wrong, 1), 9.0)
    labelled = rows([1] * right + [0] * wrong)
    assert toxicity_thresholds(logits, labelled, ["insult"])["block"] == expected


def test_with_attack_swearing_has_no_rule_and_an_arguable_attack_is_not_blocked():
    labels, nan = ["toxic", "threat", "attack"], np.nan
    # (logits, targets): swearing, name-calling of someone absent, a threat, a threat in a file
    # that has no `attack` column, and a clean comment.
    kinds = [
        ((9, -9, -9), (1, 0, 0)),
        ((9, -9, 1.5), (1, 0, 0.65)),
        ((9, 1, 9), (1, 1, 1)),
        ((9, 1, 9), (1, 1, nan)),
        ((-9, -9, -9), (0, 0, 0)),
    ]
    logits, targets = (np.repeat(each, 50, axis=0) for each in zip(*kinds, strict=True))
    thresholds = harm_thresholds(logits, rows(targets), labels)
    assert list(thresholds["review"]) == ["threat", "attack"]
    assert thresholds["block"] == {"attack": 0.9}
    as_hate = harm_thresholds(logits, rows(targets), ["toxic", "identity_hate", "attack"])
    assert as_hate["block"] == {"identity_hate": 0.6, "attack": 0.9}
    targets[:, 2] = nan
    assert harm_thresholds(logits, rows(targets), labels) is None


def test_a_linear_model_reviews_threats_at_a_lower_score():
    logits = np.linspace(-4, 4, 5000)[:, None]
    labelled = rows(np.random.default_rng(0).random(5000) < expit(logits[:, 0]))
    usual = review_thresholds(logits, labelled, ["threat"])["threat"]
    assert review_thresholds(logits, labelled, ["threat"], linear=True)["threat"] < usual - 0.1
    assert review_thresholds(logits, labelled, ["insult"], linear=True)["insult"] == usual
