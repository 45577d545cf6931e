"""Measures a model's default thresholds on the validation rows."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import expit

from ..scorer import HARMS
from .calibration import known_columns
from .examples import Rows

Thresholds = dict[str, dict[str, float]]

_LEAST_HARM_REVIEW = 0.5
_LEAST_ATTACK_BLOCK, _LEAST_LINEAR_ATTACK_BLOCK = 0.9, 0.98
"""Lower down, many are arguable, such as name-calling of someone absent: a moderator's call."""
_BLOCK_PRECISION = 0.95
_BLOCK_CHOICES = (0.9, 0.95, 0.98, 0.99, 0.995, 0.999)
_HARM_BLOCK_CHOICES = (0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.88, 0.9, 0.92, 0.94, 0.96, 0.98, 0.99)
# Swearing alone scores high on these two, and other platforms mind it less than the labellers did.
_LEAST_BLOCK = {"toxic": 0.99, "obscene": 0.999}
_REVIEW_CHOICES = np.arange(20, 85, 5) / 100
_LEAST_POSITIVES = 10


def toxicity_thresholds(
    logits: np.ndarray, rows: Rows, labels: Sequence[str], *, linear: bool = False
) -> Thresholds:
    """A rule for each of the six labels that the rows give. Toxic rows deserve a block."""
    toxic = rows.targets[:, labels.index("toxic")] if "toxic" in labels else rows.abusive() * 1.0
    # A linear model is all but certain of any short comment with one rude word in it.
    least = _LEAST_BLOCK | {"toxic": 0.999} if linear else _LEAST_BLOCK
    choices = {
        label: [choice for choice in _BLOCK_CHOICES if choice >= least.get(label, 0)]
        for label in labels
        if label != "attack"
    }
    review = _best_f1(logits, rows, labels, linear=linear)
    return {
        "review": {label: review[label] for label in choices if label in review},
        "block": _precise(logits, toxic, rows.weights, labels, choices),
    }


def harm_thresholds(
    logits: np.ndarray, rows: Rows, labels: Sequence[str], *, linear: bool = False
) -> Thresholds | None:
    """Rules for attacks, threats and hate. None if too few rows are labelled for attacks."""
    review = _best_f1(logits, rows, labels, linear=linear)
    if "attack" not in review:
        return None
    harms = [label for label in labels if label in HARMS]
    attack = rows.targets[:, labels.index("attack")]
    # A row that is not labelled for attacks is pooled in by its other labels.
    deserved = np.where(np.isnan(attack), rows.abusive(), attack)
    as_measured = {"attack", "threat"} & review.keys() if linear else {"attack"}
    least = _LEAST_LINEAR_ATTACK_BLOCK if linear else _LEAST_ATTACK_BLOCK
    # Not `threat`: talk of games scores as high, and held-out rows have too little of it to tell.
    choices = {
        "identity_hate": _HARM_BLOCK_CHOICES,
        "attack": [choice for choice in _HARM_BLOCK_CHOICES if choice >= least],
    }
    return {
        "review": {
            label: review[label]
            if label in as_measured
            else max(review.get(label, 0), _LEAST_HARM_REVIEW)
            for label in harms
        },
        "block": _precise(logits, deserved, rows.weights, labels, choices),
    }


def _best_f1(
    logits: np.ndarray, rows: Rows, labels: Sequence[str], *, linear: bool
) -> dict[str, float]:
    """Where F1 is highest, for the labels that have enough positive rows to tell."""
    thresholds = {}
    for label, (logit, target, weight) in zip(labels, known_columns(logits, rows), strict=True):
        if (target >= 0.5).sum() >= _LEAST_POSITIVES:
            flagged = expit(logit) >= _REVIEW_CHOICES[:, None]
            # F2 for a linear model's threats, which score low unless plainly worded.
            miss_cost = 4 if linear and label == "threat" else 1
            f = flagged @ (weight * target) / (flagged @ weight + miss_cost * weight @ target)
            near_best = _REVIEW_CHOICES[f >= 0.99 * f.max()]
            thresholds[label] = float(near_best[len(near_best) // 2])
    return thresholds


def _precise(
    logits: np.ndarray,
    deserved: np.ndarray,
    weights: np.ndarray,
    labels: Sequence[str],
    choices: Mapping[str, Sequence[float]],
) -> dict[str, float]:
    """Each label's lowest choice at which 95% of the blocked rows deserve it, at the least."""
    thresholds = {}
    for label, scores in zip(labels, expit(logits).T, strict=True):
        for choice in choices.get(label, ()):
            blocked = (scores >= choice) & ~np.isnan(deserved)
            if _lower_bound(deserved[blocked] >= 0.5, weights[blocked]) >= _BLOCK_PRECISION:
                thresholds[label] = choice
                break
    return thresholds


def _lower_bound(right: np.ndarray, weights: np.ndarray) -> float:
    """Of Wilson's 95% interval, at the weights' effective sample size."""
    if not weights.sum():
        return 0
    size, share, z = weights.sum() ** 2 / (weights @ weights), weights @ right / weights.sum(), 1.96
    spread = z * np.sqrt(max(share * (1 - share), 0) / size + z**2 / (4 * size**2))
    return (share + z**2 / (2 * size) - spread) / (1 + z**2 / size)
