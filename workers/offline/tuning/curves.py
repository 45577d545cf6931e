"""How many comments each threshold would flag, and how many of those rightly."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

from ....models.evaluation.bootstrap import Estimate, Floats, ratio

STEPS = 10_000
"""Thresholds are chosen among the multiples of 1 / STEPS, so a curve's size is fixed."""
NEVER, ALWAYS = 0, STEPS + 1
"""The steps of a comment that no threshold flags, and of one that is flagged whatever it is."""
OFF = ALWAYS
"""The step of a rule that is off."""

Steps = NDArray[np.int64]


def steps_of(scores: Floats) -> Steps:
    """The highest step that flags each score. Scores have six decimals, so this is exact."""
    return np.rint(scores * 1e6).astype(np.int64) // (10**6 // STEPS)


class Totals(NamedTuple):
    """Each is indexed by a threshold's step."""

    flagged: Steps
    """Of the rows that have a label."""
    caught: Steps

    @property
    def positives(self) -> int:
        return int(self.caught[0])

    @property
    def precision(self) -> Floats:
        return ratio(self.caught.astype(float), self.flagged.astype(float))

    @property
    def recall(self) -> Floats:
        return self.caught / max(self.positives, 1)

    def f_score(self, beta: float) -> Floats:
        return (1 + beta**2) * self.caught / np.maximum(beta**2 * self.positives + self.flagged, 1)

    def estimates(self, step: int) -> dict[str, Estimate]:
        caught = int(self.caught[step])
        return {
            "precision": _share(caught, int(self.flagged[step])),
            "recall": _share(caught, self.positives),
        }


class Curve:
    def __init__(self) -> None:
        self._counts = np.zeros((2, ALWAYS + 1), np.int64)

    def add(self, steps: Steps, labels: Floats | None = None) -> None:
        """Rows whose label is NaN are left out. Without labels, every row is counted."""
        if labels is not None:
            self._counts[1] += np.bincount(steps[labels >= 0.5], minlength=ALWAYS + 1)
            steps = steps[~np.isnan(labels)]
        self._counts[0] += np.bincount(steps, minlength=ALWAYS + 1)

    def totals(self) -> Totals:
        return Totals(*self._counts[:, ::-1].cumsum(axis=1)[:, ::-1])


def _share(part: int, whole: int) -> Estimate:
    """With the exact binomial interval, which unlike a bootstrap is honest about 5 out of 5."""
    if not whole:
        return {"value": None, "low": None, "high": None}
    low = betaincinv(part, whole - part + 1, 0.025) if part else 0
    high = betaincinv(part + 1, whole - part, 0.975) if part < whole else 1
    return {"value": part / whole, "low": float(low), "high": float(high)}
