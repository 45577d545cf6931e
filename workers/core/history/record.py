"""What an author's entries mean: points and level. Pure."""

from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

from ....models.scorer import HARMS
from ....schemas.settings import Escalating
from ....schemas.verdict import Level, Standing
from .entries import CommentKey, Entry, Ruling, Strike, may_be_same_comment

MAX_STRIKES = 250
"""A record keeps this many entries that count, and as many that do not."""

CLEAN: Standing = {"points": 0.0, "level": "none"}
"""Standings are shared between verdicts: never change one."""

_time = attrgetter("time")


class Earning(NamedTuple):
    time: float
    comment: CommentKey
    points: float
    label: str


class AuthorRecord:
    """An author's entries, added in the order of their arrival."""

    def __init__(self, settings: Escalating, entries: Iterable[Entry] = ()) -> None:
        self.settings = settings
        self.entries: list[Entry] = []
        self._points: dict[str, float] = vars(settings.points)
        self._review_weight = settings.review_weight
        # By the comment's id alone, since a ruling need not name its community.
        self._strikes: dict[str, list[Strike]] = defaultdict(list)
        self._rulings: dict[str, list[Ruling]] = defaultdict(list)
        self._strikes_before: dict[Ruling, int] = {}
        self._timeline: list[Earning] = []
        self._standings: dict[tuple[int, int], Standing] = {}
        """By the range of the timeline that a window covers."""
        self._newest_strike = 0.0
        for entry in entries:
            self.add(entry)

    @property
    def newest(self) -> float:
        """The time of the newest strike, or of a newer uphold that earns points without one."""
        return max(self._newest_strike, self._timeline[-1].time if self._timeline else 0.0)

    def add(self, entry: Entry) -> None:
        self.entries.append(entry)
        self._standings.clear()
        comment_id = entry.comment[1]
        if isinstance(entry, Strike):
            self._strikes[comment_id].append(entry)
            if entry.time > self._newest_strike:
                self._newest_strike = entry.time
            if comment_id not in self._rulings:
                if (earning := self.earning(entry)).points:
                    insort(self._timeline, earning)
                return
        else:
            self._rulings[comment_id].append(entry)
            self._strikes_before[entry] = len(self._texts_of(entry))
        self._timeline = [e for e in self._timeline if e.comment[1] != comment_id]
        for _, earning in self._earnings_of(comment_id):
            if earning.points:
                insort(self._timeline, earning)

    def rulings_on(self, comment_id: str) -> Sequence[Ruling]:
        return self._rulings.get(comment_id, ())

    def covered_by(self, ruling: Ruling) -> list[Strike]:
        texts = self._texts_of(ruling)
        if ruling.digest:
            return [strike for strike in texts if strike.digest == ruling.digest]
        # An undated text is covered if it arrived before the ruling, or else is the first text.
        before = self._strikes_before.get(ruling, len(texts)) or 1
        return [
            strike
            for index, strike in enumerate(texts)
            if (strike.time <= ruling.time if strike.edited else index < before)
        ]

    def is_miss(self, ruling: Ruling) -> bool:
        """Whether it upholds, with a label, a text that is no strike."""
        return ruling.decision == "uphold" and bool(ruling.label) and not self.covered_by(ruling)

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
        return self._earning(strike, self._ruling_on(strike))

    def earnings(self) -> Iterator[tuple[Entry, Earning]]:
        """What each strike earns, and each uphold that has none."""
        for comment_id in self._strikes | self._rulings:
            yield from self._earnings_of(comment_id)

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

    def _texts_of(self, ruling: Ruling) -> list[Strike]:
        """Its comment's strikes. Where it names no community, and they all do, those in any."""
        strikes = self._strikes.get(ruling.comment[1], [])
        named = [strike for strike in strikes if strike.comment == ruling.comment]
        return named if named or ruling.comment[0] else strikes

    def _in_force(self, comment_id: str) -> dict[Strike, Ruling | None]:
        return {
            strike: None if ruling.decision == "undo" else ruling
            for ruling in sorted(self._rulings[comment_id], key=_time)
            for strike in self.covered_by(ruling)
        }

    def _ruling_on(self, strike: Strike) -> Ruling | None:
        comment_id = strike.comment[1]
        return self._in_force(comment_id).get(strike) if comment_id in self._rulings else None

    def _earnings_of(self, comment_id: str) -> Iterator[tuple[Entry, Earning]]:
        rulings = self.rulings_on(comment_id)
        in_force = self._in_force(comment_id) if rulings else {}
        for strike in self._strikes.get(comment_id, ()):
            yield strike, self._earning(strike, in_force.get(strike))
        # The first uphold of a text gives the time, and the latest gives the label.
        labels: dict[Ruling, str] = {}
        for ruling in sorted(rulings, key=_time):
            earlier = [other for other in labels if _may_be_same_text(ruling, other)]
            if ruling.decision != "uphold":
                labels = {other: label for other, label in labels.items() if other not in earlier}
            elif ruling.label and self.is_miss(ruling):
                labels[earlier[0] if earlier else ruling] = ruling.label
        for ruling, label in labels.items():
            comment = (self._texts_of(ruling) or [ruling])[0].comment
            yield ruling, Earning(ruling.time, comment, self._points.get(label, 0.0), label)

    def _earning(self, strike: Strike, ruling: Ruling | None) -> Earning:
        """The points of its heaviest rule, or label that was blocked or upheld."""
        heaviest = (0.0, 0.0, "")
        if ruling and ruling.decision == "pardon":
            return Earning(strike.time, strike.comment, 0.0, "")
        if ruled := ruling and ruling.label:
            heaviest = (self._points.get(ruled, 0.0), 0.0, ruled)
        blocked = {item.label for item in strike.evidence if item.action == "block"}
        if "attack" in blocked:
            blocked.update(HARMS)  # Whichever of them it crossed says what kind of attack it is.
        for _, label, score, _, points in strike.evidence:
            if points is None:
                weight = 1.0 if ruling or label in blocked else self._review_weight
                if ruled or not weight:  # The moderator's label replaces the model's.
                    continue
                points = self._points.get(label, 0.0) * weight
            heaviest = max(heaviest, (points, score, label))
        return Earning(strike.time, strike.comment, heaviest[0], heaviest[2])

    def _window_range(self, at: float) -> tuple[int, int]:
        start = bisect_right(self._timeline, at - self.settings.window, key=_time)
        return start, bisect_right(self._timeline, at, start, key=_time)

    def _level(self, points: float) -> Level:
        for level in ("suspend", "hold", "warn"):
            if points >= (getattr(self.settings, level) or float("inf")):
                return level
        return "none"


def _may_be_same_text(one: Ruling, other: Ruling) -> bool:
    digests = {one.digest, other.digest} - {None}
    return len(digests) < 2 and may_be_same_comment(one, other)
