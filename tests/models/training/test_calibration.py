import numpy as np
import pytest
from scipy.special import expit

from douse.models.training.calibration import block_thresholds, calibration, review_thresholds
from douse.models.training.rows import Rows


def rows(truth):
    size = len(truth)
    targets = np.array(truth, np.float32)[:, None]
    return Rows([""] * size, targets, np.ones(size, np.float32), np.zeros(size, np.int64))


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
    assert block_thresholds(logits, rows([1] * right + [0] * wrong), ["insult"]) == expected


def test_a_linear_model_reviews_threats_at_a_lower_score():
    logits = np.linspace(-4, 4, 5000)[:, None]
    labelled = rows(np.random.default_rng(0).random(5000) < expit(logits[:, 0]))
    usual = review_thresholds(logits, labelled, ["threat"])["threat"]
    assert review_thresholds(logits, labelled, ["threat"], linear=True)["threat"] < usual - 0.1
    assert review_thresholds(logits, labelled, ["insult"], linear=True)["insult"] == usual
