"""Makes scores read as probabilities, on the validation rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from ..folder import Model
from .examples import Rows


def calibration(logits: np.ndarray, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Platt's scale and shift for each label. The scale is positive, so no ranking changes."""
    fitted = np.array([_platt(*column) for column in known_columns(logits, rows)], np.float32)
    return fitted[:, 0], fitted[:, 1]


def rescaled(model: Model, scale: np.ndarray, shift: np.ndarray) -> Model:
    """With the scale and shift of its logits folded into its last layer."""
    weights = model.weights | {"output.bias": model.weights["output.bias"] * scale + shift}
    if model.architecture.encoder == "linear":
        weights |= {name: weights[name] * scale for name in ("table", "phrase_penalty")}
    else:
        weights["output.weight"] = weights["output.weight"] * scale[:, None]
    return replace(model, weights=weights)


def figures(
    logits: np.ndarray, rows: Rows, labels: Sequence[str]
) -> tuple[float, dict[str, float]]:
    """The log loss, and the AUC of each label that has both classes."""
    loss = known = 0.0
    aucs = {}
    for label, (logit, target, weight) in zip(labels, known_columns(logits, rows), strict=True):
        loss += weight @ (np.logaddexp(0, logit) - target * logit)
        known += weight.sum()
        if weight[target >= 0.5].sum() > 0 and weight[target < 0.5].sum() > 0:
            aucs[label] = float(roc_auc_score(target >= 0.5, logit, sample_weight=weight))
    return float(loss / known), aucs


def known_columns(
    logits: np.ndarray, rows: Rows
) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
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
        # L2 regularisation towards no change, which matters only with few rows.
        pull = point - (1, 0)
        value = weight @ (np.logaddexp(0, moved) - target * moved) + pull @ pull / 2
        return value, np.array([error @ logit, error.sum()]) + pull

    return tuple(minimize(loss, (1, 0), jac=True, bounds=[(0.05, None), (None, None)]).x)
