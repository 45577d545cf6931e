"""Applies a batch of comments or decisions to their authors' records."""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol, TypeVar

from ....schemas.comment import Comment
from ....schemas.decision import Decision
from ....schemas.escalation import Escalation
from ....schemas.settings import Escalating
from ..findings import Assessment, Finding
from .entries import Author, CommentKey, Entry, Evidence, Strike
from .level_changes import LevelChanges
from .record import CLEAN, AuthorRecord, Pruning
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
        additions: dict[Author, Sequence[Entry]] = dict.fromkeys(by_author, ())
        additions |= self._by_author((a.comment, s) for a in flagged if (s := _strike(a, now)))
        logs = self._call_store(additions)
        escalations: list[Escalation] = []
        for author, theirs in by_author.items():
            if author in logs:
                escalations += self._judge(author, logs[author], theirs, now)
            else:
                for assessment in theirs:
                    assessment.standing = CLEAN
        return escalations if write else []

    def earns(self, assessment: Assessment) -> bool:
        """Whether it gives its author points, unless a moderator rules otherwise."""
        strike = _strike(assessment, time.time())
        return bool(strike and AuthorRecord(self._settings).earning(strike).points)

    def decide(self, decisions: Sequence[Decision]) -> list[Escalation]:
        """An undated decision is made now, unless it repeats its comment's latest ruling."""
        now = time.time()
        by_author = self._by_author((d, d) for d in decisions)
        unsure = {a: () for a, ds in by_author.items() if any(is_undated(d, now) for d in ds)}
        stored = {a: [e for _, e in log.entries] for a, log in self._call_store(unsure).items()}
        additions = {a: rulings_for(ds, stored.get(a, ()), now) for a, ds in by_author.items()}
        escalations: list[Escalation] = []
        for author, log in self._call_store(additions).items():
            made = set(additions[author])
            watched = {number for number, entry in log.entries if entry in made}
            escalations += self._finish(author, LevelChanges(author, log, watched, self._settings))
        return escalations

    def defer_pruning(self, work: Work) -> None:
        """Holds back the last call's pruning until `work` is committed.

        A call that may yet be repeated must find its entries, or its escalations would be lost.
        """
        if self._prunings:
            self._deferred.append((work, self._prunings))
            self._prunings = {}

    def _judge(
        self, author: Author, log: EntryLog, assessments: Sequence[Assessment], now: float
    ) -> list[Escalation]:
        # A text is looked up whatever it scored now: an earlier delivery may have been scored
        # by the other model, and have died before it published its escalation.
        own = [log.strikes.get((_key(a.comment), a.text_digest)) for a in assessments]
        changes = LevelChanges(author, log, {found[0] for found in own if found}, self._settings)
        changes.advance(log.known)
        for assessment, found in zip(assessments, own, strict=True):
            if found:
                changes.advance(found[0])
            at = found[1].time if found else _event_time(assessment, now)
            assessment.standing = standing = changes.record.standing(at)
            if found and changes.record.is_cleared(found[1]):
                assessment.findings = ()
            elif (level := standing["level"]) in ("hold", "suspend"):
                threshold = getattr(self._settings, level)
                held = Finding("author", level, "review", standing["points"], threshold)
                assessment.findings = [*assessment.findings, held]
        return self._finish(author, changes)

    def _finish(self, author: Author, changes: LevelChanges) -> list[Escalation]:
        changes.finish()
        if pruning := changes.record.pruning():
            self._prunings[author] = pruning
        return changes.escalations

    def _call_store(self, additions: Mapping[Author, Sequence[Entry]]) -> dict[Author, EntryLog]:
        if not additions:
            return {}
        while self._deferred and ((work := self._deferred[0][0]).committed or work.abandoned):
            _, prunings = self._deferred.pop(0)
            if work.committed:
                self._prunings |= prunings
        logs = self._store.append_and_read(additions, self._prunings)
        self._prunings = {}
        return logs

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


def _event_time(assessment: Assessment, now: float) -> float:
    when = assessment.written_at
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
        time=_event_time(assessment, now),
        edited=assessment.written_at != assessment.comment.created_at,
        model=assessment.model,
        evidence=evidence,
    )
