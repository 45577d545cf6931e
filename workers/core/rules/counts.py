"""Counts over time: what a store of them must do, and the store that lives in memory."""

import time
from bisect import bisect_left, bisect_right, insort
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple, Protocol

from ..findings import Assessment, RuleNote, Tally
from .effects import settle

SLICES = 8
"""A window is cut into this many, and each holds no more units than its rule needs."""
PER_UNIT = 4
"""A slice holds this many comments of one author. Any more share the last one's count."""
MOST_EVENTS = 10_000
"""In one counter. The oldest go first."""
GRACE = 900.0
"""Seconds for which a counter outlasts its window, so that a redelivery finds its first count."""

_MOST_COUNTERS = 500_000
_time = attrgetter("time")


class Counts(Protocol):
    def count(self, tallies: Sequence[Tally], *, write: bool) -> list[int]:
        """For each in turn: the most units, its own included, in any window that holds its time.

        A count stops at `at_least`. A comment that was counted before gets the same count again.
        With `write` off, nothing is added. Raises HistoryUnavailable, and is then safe to repeat.
        """
        ...


def apply_counts(assessments: Sequence[Assessment], counts: Counts, *, write: bool) -> None:
    """Counts the earliest comment first, and one without a time now. Few counts are met."""
    now = time.time()
    pending = [
        (tally if tally.time and tally.time <= now else tally._replace(time=now), assessment, place)
        for assessment in assessments
        if assessment.rule_note
        for place, match in enumerate(assessment.rule_note.matches)
        if (tally := match.tally)
    ]
    pending.sort(key=lambda each: each[0].time or now)
    values = counts.count([tally for tally, _, _ in pending], write=write)
    for (tally, assessment, place), value in zip(pending, values, strict=True):
        if value >= tally.at_least and (note := assessment.rule_note):
            matches = [*note.matches]
            matches[place] = matches[place]._replace(value=value, tally=None)
            assessment.rule_note = RuleNote(note.findings, matches)
            assessment.findings = settle(assessment.rule_note)


class _Event(NamedTuple):
    time: float
    comment: str
    unit: str
    value: int


class LocalCounts:
    """As count.lua. With `in_order`, comments come in time order, and their times expire counts."""

    def __init__(self, *, in_order: bool = False) -> None:
        self._in_order = in_order
        self._by_window: dict[float, OrderedDict[str, tuple[float, list[_Event]]]] = defaultdict(
            OrderedDict
        )

    def count(self, tallies: Sequence[Tally], *, write: bool) -> list[int]:
        return [max(self._count(key, tally, write) for key in tally.keys) for tally in tallies]

    def _count(self, key: str, tally: Tally, write: bool) -> int:
        at, within, counters = tally.time or 0.0, tally.within, self._by_window[tally.within]
        now = at if self._in_order else time.monotonic()
        while counters and (
            len(counters) > _MOST_COUNTERS or next(iter(counters.values()))[0] < now
        ):
            counters.popitem(last=False)
        _, events = counters.get(key, (0.0, []))
        first = bisect_right(events, at - within, key=_time)
        near = events[first : bisect_left(events, at + within, key=_time)]
        value = _known_count(near, tally, at)
        is_new = value is None
        if is_new:
            value = min(_busiest(near, tally), tally.at_least)
        if write:
            if is_new:
                insort(events, _Event(at, tally.comment, tally.unit, value))
                del events[: first if self._in_order else -MOST_EVENTS]
            counters[key] = now + within + GRACE, events
            counters.move_to_end(key)
        return value


def _known_count(near: Sequence[_Event], tally: Tally, at: float) -> int | None:
    """Of a comment that is not to be stored. A slice only fills, so this never changes."""
    for event in near:
        if event.comment == tally.comment:
            return event.value
    width = tally.within / SLICES
    beside = [event for event in near if int(event.time / width) == int(at / width)]
    own = [event.value for event in beside if event.unit == tally.unit]
    if len(own) >= PER_UNIT:
        return max(own)
    full = not own and len({event.unit for event in beside}) >= tally.at_least
    return tally.at_least if full else None


def _busiest(near: Sequence[_Event], tally: Tally) -> int:
    """Comments of other partitions may have come first, though they were written later."""
    units = Counter([tally.unit])
    most, oldest = 1, 0
    for event in near:
        units[event.unit] += 1
        while near[oldest].time <= event.time - tally.within:
            units[gone := near[oldest].unit] -= 1
            if not units[gone]:
                del units[gone]
            oldest += 1
        most = max(most, len(units))
    return most
