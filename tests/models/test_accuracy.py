"""The shipped models on public data that they were not trained on. `-s` prints the figures."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from douse.models.data.labelled import read_labelled
from douse.models.loading import load_scorer
from douse.models.scorer import LABELS
from support.disguises import DISGUISES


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


def test_hatecheck(data_dir):
    data = read_labelled([data_dir / "checks/hatecheck.csv.xz"])
    scores = load_scorer("default").score(data.texts)[:, LABELS.index("identity_hate")]
    assert roc_auc_score(data.targets[:, 0], scores) >= 0.80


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
