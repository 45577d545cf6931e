"""What it takes for a repeated request to return its escalations again."""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from ...schemas.decision import Decision
from ...schemas.settings import Escalating
from ..history.entries import Author, CommentKey, Entry, Ruling
from ..history.escalator import as_datetime
from ..history.store import Store
from ..moderator import Moderator

_RETRY_SECONDS = 300.0
_MOST_HELD = 500
"""Calls. It keeps an author who floods from growing their record without bound."""


class _Held(NamedTuple):
    until: float
    escalated: set[str]
    release: Callable[[], None]


class PruningDelay:
    """An author who has just escalated is not pruned while the client may still retry."""

    def __init__(self, moderator: Moderator) -> None:
        self._moderator = moderator
        self._held: deque[_Held] = deque()

    def after_call(self, authors: set[str], escalated: set[str]) -> None:
        now = time.monotonic()
        if escalated or any(not held.escalated.isdisjoint(authors) for held in self._held):
            release = self._moderator.defer_pruning()
            self._held.append(_Held(now + _RETRY_SECONDS, escalated, release))
        while self._held and (self._held[0].until < now or len(self._held) > _MOST_HELD):
            self._held.popleft().release()


def dated(decisions: Sequence[Decision], store: Store, settings: Escalating) -> list[Decision]:
    """Each with a time in the past, which is part of a ruling's identity.

    Undated decisions that repeat the last word on their comment take its time, so they add nothing.
    """
    now = datetime.now(UTC)
    undated: dict[tuple[Author, CommentKey], list[int]] = defaultdict(list)
    for index, decision in enumerate(decisions):
        if decision.decided_at is None or decision.decided_at > now:
            community = decision.community or ""
            author = Author(decision.author_id, community if settings.scope == "community" else "")
            undated[author, (community, decision.id)].append(index)
    result = list(decisions)
    if not undated:
        return result
    stored: dict[tuple[Author, CommentKey], list[Entry]] = defaultdict(list)
    for author, log in store.exchange({author: [] for author, _ in undated}, {}).items():
        for _, entry in log.entries:
            stored[author, entry.comment].append(entry)
    for key, indices in undated.items():
        earlier = _times_if_repeated([decisions[index] for index in indices], stored[key])
        # A microsecond apart, so that of several in one list the last holds.
        fresh = [now + timedelta(microseconds=step) for step in range(1 - len(indices), 1)]
        for index, when in zip(indices, earlier or fresh, strict=True):
            result[index] = decisions[index].model_copy(update={"decided_at": when})
    return result


def _times_if_repeated(decisions: Sequence[Decision], entries: Sequence[Entry]) -> list[datetime]:
    last = [entry for entry in entries[-len(decisions) :] if isinstance(entry, Ruling)]
    same = [(r.decision, r.digest) for r in last] == [
        (d.decision, d.text_digest) for d in decisions
    ]
    if same and last[-1].time >= max(entry.time for entry in entries):
        return [as_datetime(ruling.time) for ruling in last]
    return []
