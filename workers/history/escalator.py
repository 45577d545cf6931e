"""Brings authors' records to bear on a batch of verdicts or decisions, in one call to the store."""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import UTC, datetime

from ...schemas.decision import Decision
from ...schemas.escalation import Escalation
from ...schemas.settings import Escalating
from ...schemas.verdict import Verdict
from ..policy import at_least_review
from .entries import Author, Entry, Evidence, Ruling, Strike, fingerprint
from .record import Record
from .store import Log, Pruning, Store


class Escalator:
    """A repeated call changes nothing more, and returns the same escalations.

    A decision is a repeat only if it has the same `decided_at`.
    """

    def __init__(self, store: Store, settings: Escalating) -> None:
        self._store = store
        self._settings = settings
        # Pruning rides on the next call, so that it costs no round trip of its own.
        self._prunings: dict[Author, Pruning] = {}

    def apply(self, verdicts: Sequence[Verdict], *, write: bool = True) -> list[Escalation]:
        """Records the verdicts' strikes, and completes each verdict with its author's standing.

        With `write` off nothing is recorded: the verdicts only see the records as they are.
        """
        now = time.time()
        by_author: dict[Author, list[Verdict]] = defaultdict(list)
        additions: dict[Author, list[Entry]] = {}
        for verdict in verdicts:
            if verdict["author_id"] is not None:
                author = self._author(verdict["author_id"], verdict["community"])
                by_author[author].append(verdict)
                strikes = additions.setdefault(author, [])
                if write and verdict["reasons"] and (strike := _strike(verdict, now)):
                    strikes.append(strike)
        logs = self._exchange(additions)
        escalations: list[Escalation] = []
        for author, theirs in by_author.items():
            if author in logs:
                found = self._judge(author, logs[author], theirs, now)
                escalations += found if write else ()
            else:
                for verdict in theirs:
                    verdict["author"] = {"points": 0.0, "level": "none"}
        return escalations

    def decide(self, decisions: Sequence[Decision]) -> list[Escalation]:
        now = time.time()
        additions: dict[Author, list[Entry]] = defaultdict(list)
        for decision in decisions:
            additions[self._author(decision.author_id, decision.community)].append(
                Ruling(
                    comment=(decision.community or "", decision.id),
                    digest=decision.text_digest,
                    time=_no_later(decision.decided_at, now),
                    decision=decision.decision,
                )
            )
        escalations: list[Escalation] = []
        for author, log in self._exchange(additions).items():
            walk = _Walk(author, log, {entry.id for entry in additions[author]}, self._settings)
            escalations += self._finish(author, walk)
        return escalations

    def defer_pruning(self) -> Callable[[], None]:
        """Holds back the last call's pruning until the returned function is called.

        A call that may yet be repeated must find its entries, or its escalations would be lost.
        """
        held, self._prunings = self._prunings, {}
        return lambda: self._prunings.update(held)

    def _judge(
        self, author: Author, log: Log, verdicts: Sequence[Verdict], now: float
    ) -> list[Escalation]:
        # A verdict is looked up whatever it scored now: an earlier delivery may have been scored
        # by the other model, and have died before it published its escalation.
        strikes = {(e.comment, e.digest): (n, e) for n, e in log.entries if isinstance(e, Strike)}
        own = [strikes.get(((v["community"] or "", v["id"]), v["text_digest"])) for v in verdicts]
        walk = _Walk(author, log, {found[1].id for found in own if found}, self._settings)
        walk.advance(log.known)
        for verdict, found in zip(verdicts, own, strict=True):
            if found:
                walk.advance(found[0])
            standing = walk.record.standing(found[1].time if found else _event_time(verdict, now))
            verdict["author"] = standing
            if found and walk.record.is_cleared(found[1]):
                verdict["action"], verdict["reasons"] = "allow", []
            elif (level := standing["level"]) in ("hold", "suspend"):
                verdict["action"] = at_least_review(verdict["action"])
                verdict["reasons"].append(
                    {
                        "rule": f"author.{level}",
                        "value": standing["points"],
                        "threshold": getattr(self._settings, level),
                    }
                )
        return self._finish(author, walk)

    def _finish(self, author: Author, walk: "_Walk") -> list[Escalation]:
        walk.advance(float("inf"))
        if pruning := walk.record.pruning():
            self._prunings[author] = pruning
        return walk.escalations

    def _exchange(self, additions: Mapping[Author, Sequence[Entry]]) -> dict[Author, Log]:
        if not additions:
            return {}
        logs = self._store.exchange(additions, self._prunings)
        self._prunings = {}
        return logs

    def _author(self, author_id: str, community: str | None) -> Author:
        by_community = self._settings.scope == "community"
        return Author(author_id, (community or "") if by_community else "")


class _Walk:
    """Goes through a log in arrival order, and notes what the `watched` entries changed.

    The level is compared with and without each one, given only the entries that came before it,
    so a redelivery finds the same change again.
    """

    def __init__(
        self, author: Author, log: Log, watched: Collection[str], settings: Escalating
    ) -> None:
        self.record = Record(settings)
        self.escalations: list[Escalation] = []
        self._author = author
        self._ahead = deque(log.entries)
        self._log = log
        self._watched = watched
        self._window = settings.window

    def advance(self, up_to: float) -> None:
        while self._ahead and self._ahead[0][0] <= up_to:
            number, entry = self._ahead.popleft()
            if entry.id in self._watched:
                self._compare(number, entry)
            else:
                self.record.add(entry)

    def _compare(self, number: int, entry: Entry) -> None:
        record = self.record
        at = max(record.newest, entry.time)
        if isinstance(entry, Ruling) and at - record.newest >= self._window:
            at = record.newest  # A ruling on replayed history is read in that history's time.
        before = record.standing(at)
        record.add(entry)
        after = record.standing(at)
        # Once part of the window is pruned, an old entry would seem to make a change it never made.
        misread = number <= self._log.known and self._log.floor > at - self._window
        if after["level"] == before["level"] or misread:
            return
        lapses_at = record.lapses_at(at)
        self.escalations.append(
            {
                "id": fingerprint(*self._author, entry.id),
                "author_id": self._author.id,
                "community": self._author.community or None,
                "old_level": before["level"],
                "new_level": after["level"],
                "points": after["points"],
                "comments": [
                    {
                        "id": earning.comment[1],
                        "community": earning.comment[0] or None,
                        "label": earning.label,
                        "points": earning.points,
                        "at": as_datetime(earning.time),
                    }
                    for earning in reversed(record.counted(at))
                ],
                "cause": entry.decision if isinstance(entry, Ruling) else "strike",
                "sequence": number,
                "at": as_datetime(at),
                "lapses_at": as_datetime(lapses_at) if lapses_at else None,
            }
        )


def as_datetime(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def _no_later(when: datetime | None, now: float) -> float:
    return min(when.timestamp(), now) if when else now


def _event_time(verdict: Verdict, now: float) -> float:
    return _no_later(verdict.get("updated_at") or verdict["created_at"], now)


def _strike(verdict: Verdict, now: float) -> Strike | None:
    evidence = []
    for reason in verdict["reasons"]:
        action, _, label = reason["rule"].partition(".")
        if action in ("block", "review"):
            evidence.append(Evidence(action, label, reason["value"], reason["threshold"]))
    if not evidence:
        return None
    return Strike(
        comment=(verdict["community"] or "", verdict["id"]),
        digest=verdict["text_digest"],
        time=_event_time(verdict, now),
        edited=verdict.get("updated_at", verdict["created_at"]) != verdict["created_at"],
        model=verdict["model"],
        evidence=tuple(evidence),
    )
