"""Which labels matter most, and which of a dump's columns each is measured against."""

from collections.abc import Collection, Iterable

import numpy as np

from ....models.evaluation.bootstrap import Floats
from ....models.scorer import AIMED
from ..replay.output import Chunk

SWEARING = ("toxic", "severe_toxic", "obscene")
"""Swearing at nobody scores high on these."""
BY_HARM = (SWEARING, ("insult", "attack"), ("threat", "identity_hate"))
"""From the least harmful to the most."""


def by_harm(labels: Collection[str]) -> list[list[str]]:
    """The groups of BY_HARM that have any of these labels."""
    groups = ([label for label in labels if label in group] for group in BY_HARM)
    return [group for group in groups if group]


def truth_columns(label: str, known: Collection[str]) -> list[str]:
    """The label's own column. Few dumps have one for `attack`, so the nearest stand in for it."""
    if label in known:
        return [label]
    if label != "attack":
        return []
    nearest = AIMED if "insult" in known else ("toxic",)
    return [name for name in nearest if name in known]


def truth(chunk: Chunk, columns: Iterable[str]) -> Floats:
    """Positive where any of the columns is, and NaN where all are unknown."""
    return np.fmax.reduce([chunk.values(f"label_{name}") for name in columns])
