"""The period that a replay covers, and its actions over time."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..replay.output import ACTIONS, Chunk
from ..tuning.judging import Judgement

_MOST_BARS = 120
_UNITS = {"hour": "h", "day": "D", "week": "W", "month": "M", "year": "Y"}
_LEAST_GAP_HOURS = 30 * 24


class Period:
    """It leaves out stray dates, such as 1970, which would stretch the chart and dilute rates."""

    def __init__(self, judged: Judgement) -> None:
        self._replay = judged.replay
        counted = Counter[tuple[int, int]]()
        for chunk in judged.replay.chunks("Reporting"):
            hours, actions = self._hours(chunk), judged.actions[chunk.span]
            dated = ~np.isnan(hours)
            pairs = zip(hours[dated].astype(int).tolist(), actions[dated].tolist(), strict=True)
            counted.update(pairs)
        rows = np.array([(*key, n) for key, n in sorted(counted.items())], np.int64).reshape(-1, 3)
        self._dated = counted.total()
        self._first, self._last = _main_range(rows[:, 0], rows[:, 2]) if counted else (0, -1)
        self._rows = rows[(rows[:, 0] >= self._first) & (rows[:, 0] <= self._last)]

    def covers(self, chunk: Chunk) -> NDArray[np.bool_]:
        hours = self._hours(chunk)
        return (hours >= self._first) & (hours <= self._last)

    def as_json(self) -> dict[str, Any] | None:
        if not self._dated:
            return None
        hours, actions, counts = self._rows.T
        fitting = (u for u in _UNITS if np.ptp(_bars(hours[[0, -1]], u).astype(int)) < _MOST_BARS)
        unit = next(fitting, "year")
        bars = _bars(hours, unit)
        every = np.arange(bars[0], bars[-1] + 1)
        totals = np.zeros((len(ACTIONS), len(every)), np.int64)
        np.add.at(totals, (actions, every.searchsorted(bars)), counts)
        return {
            "first": self._first * 3600,
            "last": self._last * 3600,
            "days": max(1, (self._last + 1 - self._first) / 24),
            "undated": self._replay.rows - self._dated,
            "stray": self._dated - int(counts.sum()),
            "unit": unit,
            "starts": (every - _shift(unit)).astype("M8[s]").astype(int).tolist(),
            **dict(zip(ACTIONS, totals.tolist(), strict=True)),
        }

    def _hours(self, chunk: Chunk) -> NDArray[np.float64]:
        """Since the epoch. NaN where a comment's time is missing or in the future."""
        times = chunk.times()
        return np.where(times <= self._replay.summary.started_at.timestamp(), times // 3600, np.nan)


def _bars(hours: NDArray[np.int64], unit: str) -> NDArray[Any]:
    return (hours.astype("M8[h]") + _shift(unit)).astype(f"M8[{_UNITS[unit]}]")


def _shift(unit: str) -> np.timedelta64:
    """NumPy's weeks start on Thursday. This makes them start on Monday."""
    return np.timedelta64(3 if unit == "week" else 0, "D")


def _main_range(hours: NDArray[np.int64], counts: NDArray[np.int64]) -> tuple[int, int]:
    """The middle 80% of the comments, widened as far as a gap that is longer than their range."""
    ranks = counts.cumsum()
    tail = min(-(-ranks[-1] // 10), (ranks[-1] - 1) // 2)
    low, high = hours[ranks.searchsorted([tail + 1, ranks[-1] - tail])]
    gaps = np.flatnonzero(np.diff(hours) > max(high - low, _LEAST_GAP_HOURS))
    starts, ends = np.append(hours[0], hours[gaps + 1]), np.append(hours[gaps], hours[-1])
    return int(starts[starts <= low][-1]), int(ends[ends >= high][0])
