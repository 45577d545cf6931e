"""Live history: when it is pruned, and what happens while its store is down."""

import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from ....schemas.decision import Decision
from ....schemas.escalation import Escalation
from ....schemas.settings import Settings
from ...observe import metrics
from ..findings import Assessment
from ..rules.counts import Counts, apply_counts
from .escalator import Escalator, Work
from .retries import RetryWindow
from .store import HistoryUnavailable, Store

log = logging.getLogger(__name__)

_REMIND_SECONDS = 30.0


class History:
    """A call that raises HistoryUnavailable is safe to repeat."""

    def __init__(self, store: Store, settings: Settings, counts: Counts | None = None) -> None:
        self.store = store
        self._counts = counts
        self._optional = settings.redis.optional
        self._escalator = Escalator(store, settings.escalation)
        self._retries = RetryWindow(self._escalator)
        self._skip_until = self._quiet_until = 0.0

    def apply(
        self, assessments: Sequence[Assessment], record: bool, work: Work | None
    ) -> list[Escalation]:
        """Where Redis is optional, an outage marks the assessments as degraded instead."""
        try:
            with self._attempt(), metrics.STAGE_SECONDS.labels("history").time():
                if self._counts:
                    apply_counts(assessments, self._counts, write=record)
                escalations = self._escalator.apply(assessments, write=record)
        except HistoryUnavailable:
            if not self._optional:
                raise
            for assessment in assessments:
                if assessment.comment.author_id is not None:
                    assessment.degraded = (*assessment.degraded, "history")
            return []
        if record:
            self._defer_pruning(work, (a.comment.author_id for a in assessments), escalations)
        return escalations

    def decide(self, decisions: Sequence[Decision], work: Work | None) -> list[Escalation]:
        if not decisions:
            return []
        with self._attempt():
            escalations = self._escalator.decide(decisions)
        self._defer_pruning(work, (decision.author_id for decision in decisions), escalations)
        return escalations

    @contextmanager
    def _attempt(self) -> Iterator[None]:
        """After a failure, skips an optional store for twice as long as the failed call took."""
        if (started := time.monotonic()) < self._skip_until:
            raise HistoryUnavailable("Redis has just timed out")
        try:
            yield
        except HistoryUnavailable as error:
            if self._optional:
                now = time.monotonic()
                self._skip_until = now + 2 * (now - started)
                if now > self._quiet_until:
                    log.warning("judging without history: %s", error)
                    self._quiet_until = now + _REMIND_SECONDS
            raise

    def _defer_pruning(
        self, work: Work | None, authors: Iterable[str | None], escalations: Sequence[Escalation]
    ) -> None:
        if work:
            self._escalator.defer_pruning(work)
        else:
            self._retries.after_call(authors, {event["author_id"] for event in escalations})
