"""What an author's entries mean: points and level. Pure."""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from heapq import merge
from itertools import chain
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
        # By the comment's id and then its community, which a ruling need not name.
        self._strikes: dict[str, dict[str, list[Strike]]] = defaultdict(dict)
        self._rulings: dict[str, list[Ruling]] = defaultdict(list)
        # By the comment's id and the digest. Rulings are in order of time, and then of arrival.
        self._strikes_by_text: dict[tuple[str, str], list[Strike]] = defaultdict(list)
        self._rulings_by_text: dict[tuple[str, str | None], list[tuple[float, int, Ruling]]] = {}
        self._strikes_before: dict[Ruling, int] = {}
        self._missed: set[str] = set()
        """The ids of comments that an uphold gives points without a strike."""
        self._earnings: list[Earning] = []
        self._stale: set[str] = set()
        """The ids of comments to count again. That waits for a read, so a log costs it once."""
        self._standings: dict[tuple[int, int], Standing] = {}
        """By the range of the timeline that a window covers."""
        self._newest_strike = 0.0
        for entry in entries:
            self.add(entry)

    @property
    def _timeline(self) -> list[Earning]:
        if self._stale:
            self._recount()
        return self._earnings

    @property
    def newest(self) -> float:
        """The time of the newest strike, or of a newer uphold that earns points without one."""
        return max(self._newest_strike, self._timeline[-1].time if self._timeline else 0.0)

    def add(self, entry: Entry) -> None:
        self.entries.append(entry)
        self._standings.clear()
        community, comment_id = entry.comment
        if isinstance(entry, Ruling):
            self._add_ruling(entry)
            return
        self._strikes_by_text[comment_id, entry.digest].append(entry)
        (texts := self._strikes[comment_id].setdefault(community, [])).append(entry)
        self._newest_strike = max(self._newest_strike, entry.time)
        # It may be the strike that an earlier ruling was about.
        if (rulings := self._rulings.get(comment_id)) and (
            len(texts) == 1
            or comment_id in self._stale
            or (comment_id in self._missed and any(self._covers(r, entry) for r in rulings))
        ):
            self._stale.add(comment_id)
        elif (earning := self.earning(entry)).points:
            insort(self._earnings, earning)

    def rulings_on(self, comment_id: str) -> Sequence[Ruling]:
        return self._rulings.get(comment_id, ())

    def covered_by(self, ruling: Ruling) -> list[Strike]:
        if ruling.digest is None:
            texts = self._texts_of(ruling)
        else:
            texts = self._strikes_by_text.get((ruling.comment[1], ruling.digest), ())
        return [strike for strike in texts if self._covers(ruling, strike)]

    def latest_ruling(self, strike: Strike) -> Ruling | None:
        """The latest that covers it, which may be an undo."""
        rulings = self._latest_first(strike.comment[1], strike.digest)
        return next((ruling for ruling in rulings if self._covers(ruling, strike)), None)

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
        """The points of its heaviest rule, or label that was blocked or upheld."""
        heaviest, ruling = (0.0, 0.0, ""), self._ruling_on(strike)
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

    def _add_ruling(self, ruling: Ruling) -> None:
        comment_id, digest = ruling.comment[1], ruling.digest
        # The first ruling on a text changes only what that text earns.
        alone = digest and not (
            comment_id in self._stale or any(self._latest_first(comment_id, digest))
        )
        strikes = self.covered_by(ruling) if alone else []
        for earning in map(self.earning, strikes):
            if earning.points:
                del self._earnings[bisect_left(self._earnings, earning)]
        self._rulings[comment_id].append(ruling)
        on_text = self._rulings_by_text.setdefault((comment_id, digest), [])
        insort(on_text, (ruling.time, len(self.entries), ruling))
        self._strikes_before[ruling] = len(self._texts_of(ruling))
        if alone:
            self._count(chain(((s, self.earning(s)) for s in strikes), self._misses([ruling])))
        else:
            self._stale.add(comment_id)

    def _latest_first(self, comment_id: str, digest: str) -> Iterator[Ruling]:
        """The rulings that name this text, or none."""
        both = (self._rulings_by_text.get((comment_id, text), ()) for text in (digest, None))
        return (ruling for _, _, ruling in merge(*map(reversed, both), reverse=True))

    def _recount(self) -> None:
        stale, self._stale = self._stale, set()
        self._earnings = [e for e in self._earnings if e.comment[1] not in stale]
        self._missed -= stale
        self._count(chain(*map(self._earnings_of, stale)))

    def _count(self, earnings: Iterable[tuple[Entry, Earning]]) -> None:
        for entry, earning in earnings:
            if isinstance(entry, Ruling):
                self._missed.add(entry.comment[1])
            if earning.points:
                insort(self._earnings, earning)

    def _texts_of(self, ruling: Ruling) -> Sequence[Strike]:
        """Its comment's strikes. Where it names no community, and they all do, those in any."""
        community, comment_id = ruling.comment
        strikes = self._strikes.get(comment_id, {})
        if community or community in strikes:
            return strikes.get(community, ())
        return [*chain(*strikes.values())]

    def _covers(self, ruling: Ruling, strike: Strike) -> bool:
        community, comment_id = ruling.comment
        if community != strike.comment[0] and (community or "" in self._strikes[comment_id]):
            return False
        if ruling.digest:
            return ruling.digest == strike.digest
        if strike.edited:
            return strike.time <= ruling.time
        # An undated text is covered if it arrived before the ruling, or else is the first text.
        texts = self._texts_of(ruling)
        return strike in texts[: self._strikes_before.get(ruling, len(texts)) or 1]

    def _ruling_on(self, strike: Strike) -> Ruling | None:
        latest = self.latest_ruling(strike) if strike.comment[1] in self._rulings else None
        return None if latest and latest.decision == "undo" else latest

    def _earnings_of(self, comment_id: str) -> Iterator[tuple[Entry, Earning]]:
        for strike in chain(*self._strikes.get(comment_id, {}).values()):
            yield strike, self.earning(strike)
        yield from self._misses(self.rulings_on(comment_id))

    def _misses(self, rulings: Iterable[Ruling]) -> Iterator[tuple[Ruling, Earning]]:
        """Among one comment's rulings. A text's first uphold gives the time, its last the label."""
        labels: dict[Ruling, str] = {}
        by_digest: dict[str | None, list[Ruling]] = defaultdict(list)
        for ruling in sorted(rulings, key=_time):
            digest = ruling.digest
            same_text = sorted(by_digest[None] + by_digest[digest], key=_time) if digest else labels
            earlier = (other for other in same_text if may_be_same_comment(ruling, other))
            if ruling.decision != "uphold":
                for other in list(earlier):
                    del labels[other]
                    by_digest[other.digest].remove(other)
            elif ruling.label and self.is_miss(ruling):
                if (first := next(earlier, ruling)) not in labels:
                    by_digest[digest].append(first)
                labels[first] = ruling.label
        for ruling, label in labels.items():
            comment = (self._texts_of(ruling) or [ruling])[0].comment
            yield ruling, Earning(ruling.time, comment, self._points.get(label, 0.0), label)

    def _window_range(self, at: float) -> tuple[int, int]:
        start = bisect_right(self._timeline, at - self.settings.window, key=_time)
        return start, bisect_right(self._timeline, at, start, key=_time)

    def _level(self, points: float) -> Level:
        for level in ("suspend", "hold", "warn"):
            if points >= (getattr(self.settings, level) or float("inf")):
                return level
        return "none"
