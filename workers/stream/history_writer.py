"""The worker's step in Redis, and what it does while Redis is down."""

import asyncio
from collections.abc import Sequence

from ...schemas.decision import Decision
from ...schemas.escalation import Escalation
from ..core.findings import Assessment
from ..core.history.store import HistoryUnavailable
from ..core.moderator import Moderator
from .intake import Intake
from .offsets import Batch
from .outage import Abandoned, Outage

_MOST_HELD_DECISIONS = 100_000


class HistoryWriter:
    """Made on the loop, and called off it."""

    def __init__(self, moderator: Moderator, outage: Outage) -> None:
        self._moderator = moderator
        self._settings = moderator.settings
        self._loop = asyncio.get_running_loop()
        self._outage = outage
        self._held: list[Decision] = []
        """Decisions not yet in Redis. They outlast their batch while an optional Redis is down."""

    def write(
        self, batch: Batch, assessments: Sequence[Assessment], intake: Intake
    ) -> list[Escalation]:
        """Writes decisions, strikes and deletes, and completes the assessments."""
        self._held += intake.decisions
        escalations: list[Escalation] = []
        applied = False
        while True:
            try:
                if self._held:
                    escalations += self._decide(batch)
                if not applied:
                    escalations += self._moderator.apply_history(
                        assessments, work=batch, from_kafka=True
                    )
                    applied = True
                self._moderator.erase(intake.in_order)
            except HistoryUnavailable as error:
                waiting = self._outage.wait(batch, str(error))
                try:
                    asyncio.run_coroutine_threadsafe(waiting, self._loop).result()
                except Abandoned:
                    self._held = []  # No offset has passed them, so they will be fetched again.
                    raise
            else:
                self._outage.end()
                self.hold_back_decisions(batch)
                return escalations

    def hold_back_decisions(self, batch: Batch) -> None:
        """No offset may pass a decision that is held only in memory."""
        if self._held:
            topic = self._settings.topics.decisions
            batch.ends = {tp: end for tp, end in batch.ends.items() if tp.topic != topic}

    def _decide(self, batch: Batch) -> list[Escalation]:
        try:
            escalations = self._moderator.decide(self._held, work=batch)
        except HistoryUnavailable:
            if self._settings.redis.optional and len(self._held) < _MOST_HELD_DECISIONS:
                return []
            raise
        self._held = []
        return escalations
