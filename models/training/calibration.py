"""Makes scores read as probabilities, and measures thresholds, on the validation rows."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from .rows import Rows

_BLOCK_PRECISION = 0.95
_BLOCK_CHOICES = (0.9, 0.95, 0.98, 0.99, 0.995, 0.999)
# Swearing alone scores high on these two, and other platforms mind it less than the labellers did.
_LEAST_BLOCK = {"toxic": 0.99, "obscene": 0.999}
_REVIEW_CHOICES = np.arange(20, 85, 5) / 100
_LEAST_POSITIVES = 10


def calibration(logits: np.ndarray, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Platt's scale and shift for each label. The scale is positive, so no ranking changes."""
    fitted = np.array([_platt(*column) for column in _known(logits, rows)], np.float32)
    return fitted[:, 0], fitted[:, 1]


def figures(
    logits: np.ndarray, rows: Rows, labels: Sequence[str]
) -> tuple[float, dict[str, float]]:
    """The log loss, and the AUC of each label that has both classes."""
    loss = known = 0.0
    aucs = {}
    for label, (logit, target, weight) in zip(labels, _known(logits, rows), strict=True):
        loss += weight @ (np.logaddexp(0, logit) - target * logit)
        known += weight.sum()
        if weight[target >= 0.5].sum() > 0 and weight[target < 0.5].sum() > 0:
            aucs[label] = float(roc_auc_score(target >= 0.5, logit, sample_weight=weight))
    return float(loss / known), aucs


def review_thresholds(
    logits: np.ndarray, rows: Rows, labels: Sequence[str], *, linear: bool = False
) -> dict[str, float]:
    """Where F1 is highest, for the labels that have enough positive rows to tell."""
    thresholds = {}
    for label, (logit, target, weight) in zip(labels, _known(logits, rows), strict=True):
        if (target >= 0.5).sum() >= _LEAST_POSITIVES:
            flagged = expit(logit) >= _REVIEW_CHOICES[:, None]
            # F2 for a linear model's threats, which score low unless plainly worded.
            miss_cost = 4 if linear and label == "threat" else 1
            f = flagged @ (weight * target) / (flagged @ weight + miss_cost * weight @ target)
            near_best = _REVIEW_CHOICES[f >= 0.99 * f.max()]
            thresholds[label] = float(near_best[len(near_best) // 2])
    return thresholds


def block_thresholds(
    logits: np.ndarray, rows: Rows, labels: Sequence[str], *, linear: bool = False
) -> dict[str, float]:
    """Only where 95% of the rows blocked were labelled toxic, at the interval's lower bound."""
    toxic = rows.targets[:, labels.index("toxic")] if "toxic" in labels else rows.abusive() * 1.0
    # A linear model is all but certain of any short comment with one rude word in it.
    least = _LEAST_BLOCK | {"toxic": 0.999} if linear else _LEAST_BLOCK
    thresholds = {}
    for label, scores in zip(labels, expit(logits).T, strict=True):
        for choice in _BLOCK_CHOICES:
            blocked = (scores >= choice) & ~np.isnan(toxic)
            precision = _lower_bound(toxic[blocked] >= 0.5, rows.weights[blocked])
            if choice >= least.get(label, 0) and precision >= _BLOCK_PRECISION:
                thresholds[label] = choice
                break
    return thresholds


def _known(logits: np.ndarray, rows: Rows) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    return [
        (logit[known].astype(float), target[known], rows.weights[known].astype(float))
        for logit, target, known in zip(
            logits.T, rows.targets.T, ~np.isnan(rows.targets.T), strict=True
        )
    ]


def _platt(logit: np.ndarray, target: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
    if not weight.sum():
        return 1, 0
    weight = weight / weight.mean()

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        moved = point[0] * logit + point[1]
        error = weight * (expit(moved) - target)
        # A pull towards no change, which tells only when the rows are few.
        pull = point - (1, 0)
        value = weight @ (np.logaddexp(0, moved) - target * moved) + pull @ pull / 2
        return value, np.array([error @ logit, error.sum()]) + pull

    return tuple(minimize(loss, (1, 0), jac=True, bounds=[(0.05, None), (None, None)]).x)


def _lower_bound(right: np.ndarray, weights: np.ndarray) -> float:
    """Of Wilson's 95% interval, at the weights' effective sample size."""
    if not weights.sum():
        return 0
    size, share, z = weights.sum() ** 2 / (weights @ weights), weights @ right / weights.sum(), 1.96
    spread = z * np.sqrt(max(share * (1 - share), 0) / size + z**2 / (4 * size**2))
    return (share + z**2 / (2 * size) - spread) / (1 + z**2 / size)
