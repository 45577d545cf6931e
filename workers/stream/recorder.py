"""The worker's step in Redis, and what it does while Redis is down."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor

from ...schemas.decision import Decision
from ...schemas.escalation import Escalation
from ...schemas.verdict import Verdict
from ..history.store import HistoryUnavailable
from ..moderator import Moderator, mark_without_history
from .ledger import Batch
from .outage import Outage

log = logging.getLogger(__name__)

_REST_SECONDS = 5.0
_MOST_HELD_DECISIONS = 100_000


class Recorder:
    def __init__(self, moderator: Moderator, thread: Executor, outage: Outage) -> None:
        self._moderator = moderator
        self._settings = moderator.settings
        self._thread = thread
        self._outage = outage
        self._rests_until = 0.0
        self._held: list[Decision] = []
        """Decisions that came while an optional Redis was down."""
        self._prunings: list[tuple[Batch, Callable[[], None]]] = []

    async def record(
        self, batch: Batch, verdicts: Sequence[Verdict], decisions: Sequence[Decision]
    ) -> list[Escalation]:
        """Writes strikes and decisions, and completes the verdicts."""
        decisions = [*self._held, *decisions]
        may_skip = self._settings.redis.optional and len(decisions) < _MOST_HELD_DECISIONS
        while not (may_skip and time.monotonic() < self._rests_until):
            try:
                call = self._thread.submit(self._write, batch, verdicts, decisions)
                escalations = await asyncio.wrap_future(call)
            except HistoryUnavailable as error:
                if may_skip:
                    log.warning("judging without history: %s", error)
                    self._rests_until = time.monotonic() + _REST_SECONDS
                else:
                    await self._outage.wait(batch, str(error))
            else:
                self._outage.end()
                self._held = []
                return escalations
        mark_without_history(verdicts)
        self._held = decisions
        self.hold_back_decisions(batch)
        return []

    def hold_back_decisions(self, batch: Batch) -> None:
        """No offset may pass a decision that is held only in memory."""
        if self._held:
            topic = self._settings.topics.decisions
            batch.ends = {tp: end for tp, end in batch.ends.items() if tp.topic != topic}

    def _write(
        self, batch: Batch, verdicts: Sequence[Verdict], decisions: Sequence[Decision]
    ) -> list[Escalation]:
        escalations = self._moderator.decide(decisions)
        if decisions:
            self._prunings.append((batch, self._moderator.defer_pruning()))
        # A batch's pruning waits for its commit, since until then the batch may be done again.
        undecided = []
        for earlier, release in self._prunings:
            if earlier.committed:
                release()
            elif not earlier.abandoned:
                undecided.append((earlier, release))
        self._prunings = undecided
        escalations += self._moderator.remember(verdicts)
        self._prunings.append((batch, self._moderator.defer_pruning()))
        return escalations
