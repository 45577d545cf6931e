"""What happens to one batch, in the order on which the promise rests."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from ...schemas.escalation import Escalation
from ...schemas.verdict import Verdict
from ...schemas.wire import encode
from ..daemon import DaemonExecutor
from ..history.store import HistoryUnavailable
from ..moderator import Moderator, mark_without_history
from ..observe import metrics
from .dead_letters import FloodGuard, truncate
from .intake import Intake, sort_records
from .ledger import Batch
from .outbox import Outbox

log = logging.getLogger(__name__)

T = TypeVar("T")

_SCORING_TRIES = 3
_RETRY_SECONDS = 0.5
_REMIND_SECONDS = 30.0
_REDIS_REST_SECONDS = 10.0


class Abandoned(Exception):
    """A rebalance or a stop took the batch back while it waited."""


class Pipeline:
    def __init__(self, moderator: Moderator, outbox: Outbox, pulse: Callable[[], None]) -> None:
        self._moderator = moderator
        self._settings = moderator.settings
        self._topics = moderator.settings.topic_names
        self._outbox = outbox
        self._pulse = pulse
        self._thread = DaemonExecutor("moderator")
        self._flood_guard = FloodGuard(self._settings.dead.max_share)
        self._waiting: dict[str, float] = {}
        self._redis_rests_until = 0.0
        self._shedding = False

    async def process(self, batch: Batch) -> None:
        """Returns when the batch may be committed. Each step is safe to do again.

        1. Read the records, and score the comments.
        2. Write strikes and decisions to Redis.
        3. Publish, and wait until the broker has acknowledged everything.
        """
        if not batch.records:
            return
        stamps = np.array([record.timestamp or 0 for record in batch.records]) / 1000
        intake = sort_records(batch.records, self._settings)
        self._flood_guard.check(len(intake.comments) + len(intake.dead), intake.dead)
        verdicts = await self._score(intake, shed=self._should_shed(stamps.max()))
        escalations = await self._remember(batch, verdicts, intake)
        with metrics.STAGE_SECONDS.labels("publish").time():
            await self._publish(batch, verdicts, escalations, intake)
        metrics.count_outcome(verdicts, escalations)
        metrics.DECISIONS.inc(len(intake.decisions))
        metrics.DEAD_LETTERS.inc(len(intake.dead))
        metrics.TOMBSTONES.inc(intake.tombstones)
        metrics.DELAY_SECONDS.observe((time.time() - stamps).clip(0))
        if intake.dead:
            log.warning("%d unreadable records went to %s", len(intake.dead), self._topics.dead)
        self._pulse()

    async def _score(self, intake: Intake, *, shed: bool) -> list[Verdict]:
        score = partial(self._moderator.score, intake.comments, shed=shed)
        for _ in range(_SCORING_TRIES - 1):
            try:
                return await self._off_loop(score)
            except Exception:
                log.exception("the model and its fallback both failed: trying again")
                await asyncio.sleep(_RETRY_SECONDS)
        return await self._off_loop(score)

    async def _remember(
        self, batch: Batch, verdicts: Sequence[Verdict], intake: Intake
    ) -> list[Escalation]:
        def write() -> list[Escalation]:
            return self._moderator.decide(intake.decisions) + self._moderator.remember(verdicts)

        # A decision has no verdict that could stand in for it, so it always waits.
        may_skip = self._settings.redis.optional and not intake.decisions
        while not (may_skip and time.monotonic() < self._redis_rests_until):
            try:
                escalations = await self._off_loop(write)
            except HistoryUnavailable as error:
                if may_skip:
                    log.warning("judging without history: %s", error)
                    self._redis_rests_until = time.monotonic() + _REDIS_REST_SECONDS
                else:
                    await self._wait(batch, "redis", str(error))
            else:
                self._resume("redis")
                return escalations
        mark_without_history(verdicts)
        return []

    async def _publish(
        self,
        batch: Batch,
        verdicts: Sequence[Verdict],
        escalations: Sequence[Escalation],
        intake: Intake,
    ) -> None:
        publish, wait = self._outbox.publish, partial(self._wait, batch, "kafka")
        events = [(e["author_id"].encode(), encode(e), []) for e in escalations]
        await publish(self._topics.escalations, events, wait)
        await publish(self._topics.dead, intake.dead, wait, truncate)
        # Last, so that a platform which has a verdict can already find its escalation.
        results = [(v["id"].encode(), encode(v), []) for v in verdicts]
        await publish(self._topics.results, results, wait)
        self._resume("kafka")

    def _should_shed(self, newest: float) -> bool:
        limit = self._settings.fallback.shed_after
        shed = limit is not None and bool(time.time() - newest > limit)
        if shed != self._shedding:
            log.warning("shedding load to the fallback" if shed else "caught up: shedding no more")
            metrics.SHEDDING.set(shed)
            self._shedding = shed
        return shed

    async def _wait(self, batch: Batch, service: str, cause: str) -> None:
        if time.monotonic() > self._waiting.get(service, 0.0):
            log.warning("waiting, and nothing is lost: %s", cause)
            self._waiting[service] = time.monotonic() + _REMIND_SECONDS
            metrics.WAITING.labels(service).set(1)
        self._pulse()
        await asyncio.sleep(_RETRY_SECONDS)
        if batch.abandoned:
            raise Abandoned

    def _resume(self, service: str) -> None:
        if self._waiting.pop(service, None):
            log.info("%s is back", service)
            metrics.WAITING.labels(service).set(0)

    async def _off_loop(self, call: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, call)
