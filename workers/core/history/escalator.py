"""Applies a batch of comments or decisions to their authors' records."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Protocol, TypeVar

from ....schemas.comment import Comment
from ....schemas.decision import Decision
from ....schemas.escalation import Escalation
from ....schemas.settings import Escalating
from ....schemas.verdict import Standing
from ..findings import Assessment, Finding
from .communities import with_communities, with_early_rulings
from .entries import Author, CommentKey, Entry, Evidence, Ruling, Strike
from .level_changes import LevelChanges
from .pruning import Pruning, pruning_of
from .record import CLEAN, AuthorRecord
from .rulings import is_undated, rulings_for
from .store import EntryLog, Store

T = TypeVar("T")


class Work(Protocol):
    """A batch or request. Until it is committed, its call to the store may be repeated."""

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

    def apply(self, assessments: Sequence[Assessment], *, write: bool = True) -> list[Escalation]:
        """Records their strikes, and completes each with its author's standing.

        With `write` off nothing is recorded: they only see the records as they are.
        """
        now = time.time()
        by_author = self._by_author((a.comment, a) for a in assessments)
        flagged = [assessment for assessment in assessments if assessment.findings] if write else []
        strikes = self._by_author((a.comment, s) for a in flagged if (s := _strike(a, now)))
        additions: dict[Author, Sequence[Entry]] = dict.fromkeys(by_author, ())
        additions |= strikes
        if self._settings.scope == "community":
            additions |= with_early_rulings(self._store, strikes)
        # Nothing is changed until the store has answered in full, so a failed call can be repeated.
        judged: list[tuple[Assessment, Standing, bool]] = []

        def judge(author: Author, log: EntryLog) -> LevelChanges:
            # A text is looked up whatever it scored now: an earlier delivery may have been scored
            # by the other model, and have died before it published its escalation.
            theirs = by_author[author]
            own = [log.strikes.get((_key(a.comment), a.text_digest)) for a in theirs]
            watched = {found[0] for found in own if found} | _ruling_numbers(log, additions[author])
            changes = LevelChanges(author, log, watched, self._settings)
            changes.advance(log.known)
            for assessment, found in zip(theirs, own, strict=True):
                if found:
                    changes.advance(found[0])
                at = found[1].time if found else _event_time(assessment.written_at, now)
                cleared = bool(found and changes.record.is_cleared(found[1]))
                judged.append((assessment, changes.record.standing(at), cleared))
            return changes

        escalations = self._call_store(additions, judge, write)
        for theirs in by_author.values():
            for assessment in theirs:
                assessment.standing = CLEAN
        for assessment, standing, cleared in judged:
            assessment.standing = standing
            if cleared:
                assessment.findings = ()
            elif (level := standing["level"]) in ("hold", "suspend"):
                threshold = getattr(self._settings, level)
                held = Finding("author", level, "review", standing["points"], threshold)
                assessment.findings = [*assessment.findings, held]
        return escalations

    def earns(self, assessment: Assessment) -> bool:
        """Whether it gives its author points, unless a moderator rules otherwise."""
        strike = _strike(assessment, time.time())
        return bool(strike and AuthorRecord(self._settings).earning(strike).points)

    def decide(self, decisions: Sequence[Decision]) -> list[Escalation]:
        """An undated decision is made now, unless it repeats its comment's latest ruling."""
        now = time.time()
        if self._settings.scope == "community":
            decisions = with_communities(self._store, decisions)
        by_author = self._by_author((d, d) for d in decisions)
        additions = {author: rulings_for(ds, (), now) for author, ds in by_author.items()}
        unsure = {a: () for a, ds in by_author.items() if any(is_undated(d, now) for d in ds)}
        for author, log in self._store.append_and_read(unsure, {}):
            additions[author] = rulings_for(by_author[author], [e for _, e in log.entries], now)

        def watch(author: Author, log: EntryLog) -> LevelChanges:
            return LevelChanges(
                author, log, _ruling_numbers(log, additions[author]), self._settings
            )

        return self._call_store(additions, watch, write=True)

    def defer_pruning(self, work: Work) -> None:
        """Holds back the last call's pruning until `work` is committed.

        A call that may yet be repeated must find its entries, or its escalations would be lost.
        """
        if self._prunings:
            self._deferred.append((work, self._prunings))
            self._prunings = {}

    def _call_store(
        self,
        additions: Mapping[Author, Sequence[Entry]],
        read: Callable[[Author, EntryLog], LevelChanges],
        write: bool,
    ) -> list[Escalation]:
        if not additions:
            return []
        if not write:
            for author, log in self._store.append_and_read(additions, {}):
                read(author, log)
            return []
        while self._deferred and ((work := self._deferred[0][0]).committed or work.abandoned):
            _, prunings = self._deferred.pop(0)
            if work.committed:
                self._prunings |= prunings
        escalations: dict[Author, list[Escalation]] = {}
        prunings = {}
        for author, log in self._store.append_and_read(additions, self._prunings):
            changes = read(author, log)
            changes.advance()
            escalations[author] = changes.escalations
            if pruning := pruning_of(changes.record, log.retention):
                prunings[author] = pruning
        self._prunings = prunings
        return [event for author in additions for event in escalations.get(author, ())]

    def _by_author(self, items: Iterable[tuple[Comment | Decision, T]]) -> dict[Author, list[T]]:
        """Groups the items by the record of their message's author."""
        by_community = self._settings.scope == "community"
        grouped: dict[tuple[str, str], list[T]] = defaultdict(list)
        for message, item in items:
            if message.author_id is not None:
                grouped[message.author_id, (by_community and message.community) or ""].append(item)
        return {Author._make(key): theirs for key, theirs in grouped.items()}


def _key(comment: Comment) -> CommentKey:
    return comment.community or "", comment.id


def _ruling_numbers(log: EntryLog, additions: Sequence[Entry]) -> set[int]:
    if not (ids := {entry.id for entry in additions if isinstance(entry, Ruling)}):
        return set()
    return {n for n, entry in log.entries if isinstance(entry, Ruling) and entry.id in ids}


def _event_time(when: datetime | None, now: float) -> float:
    return seconds if when and (seconds := when.timestamp()) < now else now


def _strike(assessment: Assessment, now: float) -> Strike | None:
    evidence = tuple(
        Evidence(finding.action, finding.label, finding.value, finding.threshold, finding.points)
        for finding in assessment.findings
        if finding.label
    )
    if not evidence:
        return None
    return Strike(
        comment=_key(assessment.comment),
        digest=assessment.text_digest,
        time=_event_time(assessment.written_at, now),
        edited=assessment.written_at != assessment.comment.created_at,
        model=assessment.model,
        evidence=evidence,
    )
