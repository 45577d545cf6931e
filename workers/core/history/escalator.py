"""Brings authors' records to bear on a batch of verdicts or decisions, in one call to the store."""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol, TypeVar

from ....schemas.decision import Decision
from ....schemas.escalation import Escalation
from ....schemas.settings import Escalating
from ....schemas.verdict import Reason, Verdict
from ..policy import at_least_review
from .entries import Author, Entry, Evidence, Strike
from .record import CLEAN, Pruning
from .rulings import is_undated, rulings_for
from .store import Log, Store
from .walk import Walk

T = TypeVar("T")


class Work(Protocol):
    """What a call was made for. Until it is committed, the call may be repeated."""

    @property
    def committed(self) -> bool: ...

    @property
    def abandoned(self) -> bool:
        """It will be done again, and its pruning worked out afresh."""
        ...


class Escalator:
    """A repeated call changes nothing more, and returns the same escalations."""

    def __init__(self, store: Store, settings: Escalating) -> None:
        self._store = store
        self._settings = settings
        # Pruning rides on the next call, so that it costs no round trip of its own.
        self._prunings: dict[Author, Pruning] = {}
        self._deferred: list[tuple[Work, dict[Author, Pruning]]] = []

    def apply(self, verdicts: Sequence[Verdict], *, write: bool = True) -> list[Escalation]:
        """Records the verdicts' strikes, and completes each verdict with its author's standing.

        With `write` off nothing is recorded: the verdicts only see the records as they are.
        """
        now = time.time()
        by_author = self._by_author((v["author_id"], v["community"], v) for v in verdicts)
        flagged = [verdict for verdict in verdicts if verdict["reasons"]] if write else []
        additions: dict[Author, Sequence[Entry]] = dict.fromkeys(by_author, ())
        additions |= self._by_author(
            (v["author_id"], v["community"], strike) for v in flagged if (strike := _strike(v, now))
        )
        logs = self._exchange(additions)
        escalations: list[Escalation] = []
        for author, theirs in by_author.items():
            if author in logs:
                escalations += self._judge(author, logs[author], theirs, now)
            else:
                for verdict in theirs:
                    verdict["author"] = CLEAN
        return escalations if write else []

    def decide(self, decisions: Sequence[Decision]) -> list[Escalation]:
        """An undated decision is made now, unless it repeats the last word on its comment."""
        now = time.time()
        by_author = self._by_author((d.author_id, d.community, d) for d in decisions)
        unsure = {a: () for a, ds in by_author.items() if any(is_undated(d, now) for d in ds)}
        stored = {a: [e for _, e in log.entries] for a, log in self._exchange(unsure).items()}
        additions = {a: rulings_for(ds, stored.get(a, ()), now) for a, ds in by_author.items()}
        escalations: list[Escalation] = []
        for author, log in self._exchange(additions).items():
            made = set(additions[author])
            watched = {number for number, entry in log.entries if entry in made}
            escalations += self._finish(author, Walk(author, log, watched, self._settings))
        return escalations

    def defer_pruning(self, work: Work) -> None:
        """Holds back the last call's pruning until `work` is committed.

        A call that may yet be repeated must find its entries, or its escalations would be lost.
        """
        if self._prunings:
            self._deferred.append((work, self._prunings))
            self._prunings = {}

    def _judge(
        self, author: Author, log: Log, verdicts: Sequence[Verdict], now: float
    ) -> list[Escalation]:
        # A verdict is looked up whatever it scored now: an earlier delivery may have been scored
        # by the other model, and have died before it published its escalation.
        strikes = log.strikes
        own = [strikes.get(((v["community"] or "", v["id"]), v["text_digest"])) for v in verdicts]
        walk = Walk(author, log, {found[0] for found in own if found}, self._settings)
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
                reason: Reason = {
                    "rule": f"author.{level}",
                    "value": standing["points"],
                    "threshold": getattr(self._settings, level),
                }
                verdict["reasons"] = [*verdict["reasons"], reason]
        return self._finish(author, walk)

    def _finish(self, author: Author, walk: Walk) -> list[Escalation]:
        walk.finish()
        if pruning := walk.record.pruning():
            self._prunings[author] = pruning
        return walk.escalations

    def _exchange(self, additions: Mapping[Author, Sequence[Entry]]) -> dict[Author, Log]:
        if not additions:
            return {}
        while self._deferred and ((work := self._deferred[0][0]).committed or work.abandoned):
            _, prunings = self._deferred.pop(0)
            if work.committed:
                self._prunings |= prunings
        logs = self._store.exchange(additions, self._prunings)
        self._prunings = {}
        return logs

    def _by_author(
        self, items: Iterable[tuple[str | None, str | None, T]]
    ) -> dict[Author, list[T]]:
        """Items that come with their author's id and community, by the record that they go in."""
        by_community = self._settings.scope == "community"
        grouped: dict[tuple[str, str], list[T]] = defaultdict(list)
        for author_id, community, item in items:
            if author_id is not None:
                grouped[author_id, (by_community and community) or ""].append(item)
        return {Author._make(key): theirs for key, theirs in grouped.items()}


def _event_time(verdict: Verdict, now: float) -> float:
    when = verdict.get("updated_at") or verdict["created_at"]
    return seconds if when and (seconds := when.timestamp()) < now else now


def _strike(verdict: Verdict, now: float) -> Strike | None:
    evidence: list[Evidence] = []
    for reason in verdict["reasons"]:
        action, _, label = reason["rule"].partition(".")
        if action in ("block", "review"):
            evidence.append((action, label, reason["value"], reason["threshold"]))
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
