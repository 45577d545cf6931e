"""The shipped models on public data that they were not trained on. `-s` prints the figures."""

import random

import numpy as np
import pytest
from sklearn.metrics import precision_score, recall_score, roc_auc_score

from douse.models.data.labelled import read_labelled
from douse.models.loading import load_scorer
from douse.models.scorer import LABELS
from douse.models.text.characters import folded_words
from douse.models.training.written import written_rows
from support.disguises import DISGUISES


def words(text):
    return tuple(bytes(folded_words([text]).text).split())


@pytest.fixture(scope="module")
def jigsaw(data_dir):
    return read_labelled([data_dir / "jigsaw/test.csv.xz"])


@pytest.mark.parametrize(
    ("model", "least"),
    [("default", 0.985), ("linear", 0.9760), ("bilstm", 0.9829), ("cnn", 0.975)],
)
def test_jigsaw_auc_is_as_documented(model, least, jigsaw):
    scores = load_scorer(model).score(jigsaw.texts)
    assert roc_auc_score(jigsaw.targets, scores, sample_weight=jigsaw.weights) >= least


def test_the_default_thresholds_block_little_but_abuse(jigsaw):
    scorer, toxic, weights = load_scorer("default"), jigsaw.target("toxic"), jigsaw.weights
    scores = dict(zip(LABELS, scorer.score(jigsaw.texts).T, strict=True))
    for action, least_precision, least_recall in [("block", 0.95, 0.1), ("review", 0.5, 0.85)]:
        limits = scorer.thresholds[action]
        crossed = np.any([scores[label] >= limit for label, limit in limits.items()], axis=0)
        precision = precision_score(toxic, crossed, sample_weight=weights)
        recall = recall_score(toxic, crossed, sample_weight=weights)
        print(f"{action}: precision {precision:.3f}, recall {recall:.3f}")
        assert precision >= least_precision
        assert recall >= least_recall
    mean, share = np.average([scores["toxic"], toxic], axis=1, weights=weights)
    print(f"mean toxic score: {mean:.3f}, share of toxic rows: {share:.3f}")


def test_hatecheck(data_dir):
    data = read_labelled([data_dir / "checks/hatecheck.csv.xz"])
    scores = load_scorer("default").score(data.texts)[:, LABELS.index("identity_hate")]
    assert roc_auc_score(data.targets[:, 0], scores) >= 0.83
    # A few of its sentences are so plain that the training rows hold them too.
    trained = read_labelled([data_dir / "extra/dynahate.csv.xz"]).texts
    trained += written_rows(LABELS, ["Sam"], random.Random(0)).texts
    seen = set(map(words, trained))
    unseen = np.array([words(text) not in seen for text in data.texts])
    auc = roc_auc_score(data.targets[unseen, 0], scores[unseen])
    print(f"HateCheck less {(~unseen).sum()} sentences met in training: {auc:.4f}")
    assert auc >= 0.83


def test_naming_an_identity_is_not_toxic(data_dir):
    data = read_labelled([data_dir / "checks/identity-templates.csv.xz"])
    flagged = load_scorer("default").score(data.texts)[:, 0] > 0.5
    toxic = data.targets[:, 0] == 1
    assert flagged[~toxic].mean() <= 0.03
    assert flagged[toxic].mean() >= 0.90


def test_disguises(jigsaw):
    scorer, toxic, weights = load_scorer("default"), jigsaw.targets[::2, 0], jigsaw.weights[::2]
    aucs = {}
    for name, disguise in {"plain": str, **DISGUISES}.items():
        scores = scorer.score([disguise(text) for text in jigsaw.texts[::2]])
        aucs[name] = roc_auc_score(toxic, scores[:, 0], sample_weight=weights)
        print(f"{name}: {aucs[name]:.4f}")
    mean = np.mean([aucs[name] for name in DISGUISES])
    print(f"mean: {mean:.4f}")
    assert mean >= 0.96
    assert min(aucs.values()) >= 0.94
