"""What an author's entries mean: points, level, and what is no longer needed. Pure."""

from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Collection, Iterable
from operator import attrgetter
from typing import NamedTuple

from ....models.scorer import HARMS
from ....schemas.settings import Escalating
from ....schemas.verdict import Level, Standing
from .entries import CommentKey, Entry, Ruling, Strike

MAX_STRIKES = 250
"""A record keeps this many entries that count, and as many that do not."""
WINDOWS_KEPT = 2
"""One window more than points need, so that a comment which comes late is judged exactly."""

CLEAN: Standing = {"points": 0.0, "level": "none"}
"""Standings are shared between verdicts: never change one."""

_time = attrgetter("time")


class Earning(NamedTuple):
    time: float
    comment: CommentKey
    points: float
    label: str


class Pruning(NamedTuple):
    ids: Collection[str]
    floor: float
    """From now on, new entries at or before this time are refused."""


class AuthorRecord:
    """An author's entries, added in the order of their arrival."""

    def __init__(self, settings: Escalating, entries: Iterable[Entry] = ()) -> None:
        self.settings = settings
        self._points: dict[str, float] = vars(settings.points)
        self._review_weight = settings.review_weight
        self._strikes: dict[CommentKey, list[Strike]] = defaultdict(list)
        self._rulings: dict[CommentKey, list[Ruling]] = defaultdict(list)
        self._strikes_before: dict[Ruling, int] = {}
        self._entries: list[Entry] = []
        self._timeline: list[Earning] = []
        self._standings: dict[tuple[int, int], Standing] = {}
        """By the range of the timeline that a window covers."""
        self.newest = 0.0
        """The time of the newest strike."""
        for entry in entries:
            self.add(entry)

    def add(self, entry: Entry) -> None:
        self._entries.append(entry)
        self._standings.clear()
        strikes = self._strikes[entry.comment]
        if isinstance(entry, Strike):
            strikes.append(entry)
            if entry.time > self.newest:
                self.newest = entry.time
            changed = (entry,)
        else:
            self._rulings[entry.comment].append(entry)
            self._strikes_before[entry] = len(strikes)
            self._timeline = [e for e in self._timeline if e.comment != entry.comment]
            changed = strikes
        for strike in changed:
            points, _, label = self._worth(strike)
            if points:
                insort(self._timeline, Earning(strike.time, strike.comment, points, label))

    def _ruling_on(self, strike: Strike) -> Ruling | None:
        rulings = [r for r in self._rulings.get(strike.comment, ()) if self._covers(r, strike)]
        latest = max(reversed(rulings), key=_time, default=None)
        return None if latest and latest.decision == "undo" else latest

    def decision_on(self, strike: Strike) -> str | None:
        return ruling.decision if (ruling := self._ruling_on(strike)) else None

    def is_cleared(self, strike: Strike) -> bool:
        """Whether a pardon was certainly for this text.

        A pardon that came first and names no text may have been for an earlier, clean one.
        """
        ruling = self._ruling_on(strike)
        if ruling is None or ruling.decision != "pardon":
            return False
        return bool(ruling.digest or strike.edited or self._strikes_before[ruling])

    def earning(self, strike: Strike) -> Earning:
        points, _, label = self._worth(strike)
        return Earning(strike.time, strike.comment, points, label)

    def counted(self, at: float) -> list[Earning]:
        """The worst text of each comment in the window that ends at `at`, newest first."""
        start, end = self._window_range(at)
        worst: dict[CommentKey, Earning] = {}
        for index in range(end - 1, start - 1, -1):
            earning = self._timeline[index]
            if (other := worst.get(earning.comment)) is None:
                if len(worst) == MAX_STRIKES:
                    break
            elif other.points >= earning.points:
                continue
            worst[earning.comment] = earning
        return list(worst.values())

    def standing(self, at: float) -> Standing:
        if not self._timeline:
            return CLEAN
        if (window := self._window_range(at)) not in self._standings:
            points = round(sum([earning.points for earning in self.counted(at)], 0.0), 6)
            self._standings[window] = {"points": points, "level": self._level(points)}
        return self._standings[window]

    def lapses_at(self, at: float) -> float | None:
        """When the level that holds at `at` will fall, if nothing more happens."""
        level = self.standing(at)["level"]
        if level == "none":
            return None
        ends = [e.time + self.settings.window for e in self._timeline]
        # A microsecond on, so that rounding cannot leave a strike inside its own window's end.
        fallen = bisect_right(
            ends, False, key=lambda end: end > at and self.standing(end + 1e-6)["level"] != level
        )
        return ends[min(fallen, len(ends) - 1)]

    def pruning(self) -> Pruning | None:
        """The entries to drop: those too old to matter, and the oldest of a record that is full.

        Entries that count have a limit of their own, so that a flood of borderline comments or of
        edits cannot wash out an author's points.
        """
        floor = self.newest - WINDOWS_KEPT * self.settings.window
        entries = self._entries
        if len(entries) <= MAX_STRIKES and min(map(_time, entries), default=floor) > floor:
            return None
        counting: list[Strike] = []
        others: list[Entry] = []
        for comment, strikes in self._strikes.items():
            live = [strike for strike in strikes if strike.time > floor]
            live.sort(key=lambda strike: (self.earning(strike).points, strike.time))
            if live and (self.earning(live[-1]).points or comment in self._rulings):
                counting.append(live.pop())
            others += live
        counting.sort(key=lambda strike: (strike.time, strike.comment))
        if len(counting) > MAX_STRIKES:
            floor = counting[-MAX_STRIKES - 1].time
        kept: list[Entry] = [*counting[-MAX_STRIKES:]]
        for strike in counting[-MAX_STRIKES:]:
            kept += sorted(self._rulings.get(strike.comment, ()), key=_time)[-8:]
        ruled = {strike.comment for strike in counting}
        others += [
            e
            for e in entries
            if isinstance(e, Ruling) and e.comment not in ruled and e.time > floor
        ]
        kept += sorted(others, key=_time)[-MAX_STRIKES:]
        dropped = {entry.id for entry in set(entries).difference(kept)}
        return Pruning(dropped, floor) if dropped else None

    def _worth(self, strike: Strike) -> tuple[float, float, str]:
        """The points, score and name of its heaviest label, of those blocked or upheld."""
        decision = self.decision_on(strike) if strike.comment in self._rulings else None
        heaviest = (0.0, 0.0, "")
        blocked = {label for action, label, *_ in strike.evidence if action == "block"}
        if "attack" in blocked:
            blocked.update(HARMS)  # Whichever of them it crossed says what kind of attack it is.
        for _, label, score, _, own in strike.evidence if decision != "pardon" else ():
            weight = 1.0 if label in blocked or decision == "uphold" else self._review_weight
            points = self._points.get(label, 0.0) if own is None else own
            if weight and (worth := (points * weight, score, label)) > heaviest:
                heaviest = worth
        return heaviest

    def _window_range(self, at: float) -> tuple[int, int]:
        start = bisect_right(self._timeline, at - self.settings.window, key=_time)
        return start, bisect_right(self._timeline, at, start, key=_time)

    def _covers(self, ruling: Ruling, strike: Strike) -> bool:
        if ruling.digest:
            return ruling.digest == strike.digest
        if strike.edited:
            return strike.time <= ruling.time
        # An undated text is covered if it arrived before the ruling, or else is the first text.
        return strike in self._strikes[strike.comment][: self._strikes_before[ruling] or 1]

    def _level(self, points: float) -> Level:
        for level in ("suspend", "hold", "warn"):
            if points >= (getattr(self.settings, level) or float("inf")):
                return level
        return "none"
