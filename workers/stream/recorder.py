"""The worker's step in Redis, and what it does while Redis is down."""

import asyncio
import logging
import time
from collections.abc import Sequence

from ...schemas.decision import Decision
from ...schemas.escalation import Escalation
from ...schemas.verdict import Verdict
from ..core.history.store import HistoryUnavailable
from ..core.moderator import Moderator, mark_without_history
from .ledger import Batch
from .outage import Outage

log = logging.getLogger(__name__)

_REST_SECONDS = 5.0
_MOST_HELD_DECISIONS = 100_000


class Recorder:
    """Made on the loop, and called off it."""

    def __init__(self, moderator: Moderator, outage: Outage) -> None:
        self._moderator = moderator
        self._settings = moderator.settings
        self._loop = asyncio.get_running_loop()
        self._outage = outage
        self._rests_until = 0.0
        self._held: list[Decision] = []
        """Decisions that came while an optional Redis was down."""

    def record(
        self, batch: Batch, verdicts: Sequence[Verdict], decisions: Sequence[Decision]
    ) -> list[Escalation]:
        """Writes strikes and decisions, and completes the verdicts."""
        decisions = [*self._held, *decisions]
        may_skip = self._settings.redis.optional and len(decisions) < _MOST_HELD_DECISIONS
        while not (may_skip and time.monotonic() < self._rests_until):
            try:
                escalations = self._write(batch, verdicts, decisions)
            except HistoryUnavailable as error:
                if may_skip:
                    log.warning("judging without history: %s", error)
                    self._rests_until = time.monotonic() + _REST_SECONDS
                else:
                    waiting = self._outage.wait(batch, str(error))
                    asyncio.run_coroutine_threadsafe(waiting, self._loop).result()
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
        self._moderator.defer_pruning(batch)
        escalations += self._moderator.remember(verdicts)
        self._moderator.defer_pruning(batch)
        return escalations
