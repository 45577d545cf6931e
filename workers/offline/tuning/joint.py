"""Moves several labels' thresholds with one number."""

from collections.abc import Iterable, Mapping

import numpy as np

from ....models.evaluation.bootstrap import Floats
from .curves import OFF, STEPS, Steps, steps_of


class JointThreshold:
    """Its step is the highest of the thresholds. The others keep their odds in proportion to it.

    One threshold for all would in effect turn off the rare labels, such as threat, whose scores
    and thresholds are lower. The rules in `off` are off at every step.
    """

    def __init__(self, present: Mapping[str, float], off: Iterable[str] = ()) -> None:
        self._off: dict[str, float | None] = dict.fromkeys(off)
        self.labels = [label for label in present if label not in self._off]
        start = np.clip([present[label] for label in self.labels], 1 / STEPS, 1 - 1 / STEPS)
        odds = start / (1 - start)
        highest = np.arange(STEPS + 1) / STEPS
        lowered = np.outer(odds / odds.max(), highest)
        # By label and by joint step, the threshold's step. A threshold of 0 would flag all.
        self._table = np.rint(STEPS * lowered / (lowered + 1 - highest)).astype(np.int64)
        self._table[:, 1:] = self._table[:, 1:].clip(1)

    def steps(self, scores: Floats) -> Steps:
        """By row and label, the highest joint step that flags the score."""
        columns = zip(self._table, steps_of(scores).T, strict=True)
        return np.column_stack([row.searchsorted(steps, "right") - 1 for row, steps in columns])

    def thresholds(self, step: int) -> dict[str, float | None]:
        if step == OFF:
            return self._off | dict.fromkeys(self.labels)
        thresholds = (self._table[:, step] / STEPS).tolist()
        return self._off | dict(zip(self.labels, thresholds, strict=True))
