"""What a user wants of a rule, and the threshold that gives it."""

import math
import re
from typing import NamedTuple, Self

import numpy as np

from ....schemas.errors import UserError
from .curves import OFF, Totals

FEWEST_FLAGGED = 10
"""A precision that rests on fewer flagged comments than this is taken for luck."""

_SHARE = re.compile(r"(precision|recall|budget) *= *(\d*\.?\d+) *(%?)")
_F_SCORE = re.compile(r"f(\d?\.?\d+)")


class Goal(NamedTuple):
    kind: str
    value: float

    @classmethod
    def parse(cls, text: str) -> Self:
        text = text.strip().lower()
        if (match := _F_SCORE.fullmatch(text)) and 0 < float(match[1]) <= 10:
            return cls("f", float(match[1]))
        if not (match := _SHARE.fullmatch(text)):
            raise UserError(
                f"{text!r} is not a goal: write precision=95%, recall=80%, f1 or budget=2%"
            )
        value = round(float(match[2]) / (100 if match[3] else 1), 12)
        # budget=1 could mean one in a hundred.
        if not 0 < value <= 1 or (value == 1 and not match[3]):
            raise UserError(f"{text!r}: write a share as 2% or 0.02, above 0 and up to 100%")
        return cls(match[1], value)

    def __str__(self) -> str:
        return f"f{self.value:g}" if self.kind == "f" else f"{self.kind}={self.value * 100:g}%"

    def allowance(self, rows: int) -> int:
        """The most comments that a budget allows."""
        return math.floor(self.value * rows + 1e-9)

    def best_step(self, totals: Totals, rows: int) -> int | None:
        """None if no threshold meets the goal. Step 0 would flag everything, and is not offered."""
        if self.kind == "budget":
            fits, merit = totals.flagged <= self.allowance(rows), totals.flagged
        elif self.kind == "precision":
            fits = (totals.precision >= self.value) & (totals.flagged >= FEWEST_FLAGGED)
            merit = totals.caught
        elif self.kind == "recall":
            fits, merit = totals.recall >= self.value, np.nan_to_num(totals.precision)
        else:
            fits, merit = totals.caught > 0, totals.f_score(self.value)
        fits[0] = False
        if not fits.any():
            return None
        best = np.flatnonzero(fits & (merit == merit[fits].max()))[-1]
        # Of the thresholds that flag just these comments, the middle one is the safest on others.
        alike = np.flatnonzero(totals.flagged[1:OFF] == totals.flagged[best]) + 1
        return int(alike[len(alike) // 2]) if len(alike) else OFF
