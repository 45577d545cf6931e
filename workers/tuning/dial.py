"""Moves several labels' thresholds with one number."""

from collections.abc import Mapping

import numpy as np

from ...models.evaluation.bootstrap import Floats
from .curves import OFF, STEPS, Steps, steps_of


class Dial:
    """Its step is the highest of the thresholds. The others keep their odds in proportion to it.

    One threshold for all would in effect turn off the rare labels, such as threat, whose scores
    and thresholds are lower.
    """

    def __init__(self, present: Mapping[str, float]) -> None:
        self._labels = list(present)
        start = np.clip(list(present.values()), 1 / STEPS, 1 - 1 / STEPS)
        odds = start / (1 - start)
        highest = np.arange(STEPS + 1) / STEPS
        lowered = np.outer(odds / odds.max(), highest)
        # By label and by the dial's step, the threshold's step. A threshold of 0 would flag all.
        self._table = np.rint(STEPS * lowered / (lowered + 1 - highest)).astype(np.int64)
        self._table[:, 1:] = self._table[:, 1:].clip(1)

    def steps(self, scores: Floats) -> Steps:
        """By row and label, the dial's highest step that flags the score."""
        columns = zip(self._table, steps_of(scores).T, strict=True)
        return np.column_stack([row.searchsorted(steps, "right") - 1 for row, steps in columns])

    def thresholds(self, step: int) -> dict[str, float | None]:
        if step == OFF:
            return dict.fromkeys(self._labels)
        return dict(zip(self._labels, (self._table[:, step] / STEPS).tolist(), strict=True))
