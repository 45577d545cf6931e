"""One batch: score, store, publish, then commit."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ...schemas.escalation import Escalation
from ...schemas.verdict import Verdict
from ..core.executor import DaemonExecutor
from ..core.findings import Assessment
from ..core.moderator import Moderator
from ..observe import metrics
from .dead_letters import DeadLetterLimit, truncate
from .history_writer import HistoryWriter
from .intake import Intake, RecordSorter
from .offsets import Batch
from .outage import Abandoned, Outage, RegistryUnavailable
from .producer import BatchProducer
from .shedding import Shedder

log = logging.getLogger(__name__)

_SCORING_TRIES = 3
_RETRY_SECONDS = 0.5
_NO_HEADERS: list[tuple[str, bytes | None]] = []


class Pipeline:
    def __init__(
        self, moderator: Moderator, producer: BatchProducer, mark_alive: Callable[[], None]
    ) -> None:
        self._moderator = moderator
        self._settings = moderator.settings
        self._topics = moderator.settings.topic_names
        self._producer = producer
        self._mark_alive = mark_alive
        self._thread = DaemonExecutor("moderator")
        self._dead_letter_limit = DeadLetterLimit(self._settings.dead.max_share)
        self._history = HistoryWriter(moderator, Outage("redis", mark_alive))
        self._kafka = Outage("kafka", mark_alive)
        self._registry = Outage("registry", mark_alive)
        self._sorter = RecordSorter(self._settings, moderator.preparer)
        self._shedder = Shedder(self._settings.fallback, moderator.scorer)

    async def process(self, batch: Batch) -> None:
        """Returns when the batch may be committed. Each step is safe to do again.

        1. Read the records, and score the comments.
        2. Write strikes and decisions to Redis.
        3. Publish, and wait until the broker has acknowledged everything.
        """
        if not batch.records:
            self._history.hold_back_decisions(batch)
            return
        with self._shedder.working():
            await self._process(batch)

    async def _process(self, batch: Batch) -> None:
        while True:
            judging = self._thread.submit(self._judge, batch)
            try:
                intake, assessments, escalations = await asyncio.wrap_future(judging)
                break
            except RegistryUnavailable as error:
                await self._registry.wait(batch, str(error))
        if batch.abandoned:
            raise Abandoned  # Whoever fetches it again publishes it.
        verdicts = self._moderator.verdicts(assessments)
        with metrics.STAGE_SECONDS.labels("publish").time():
            await self._publish(batch, verdicts, escalations, intake)
        metrics.count_outcome(assessments, escalations)
        self._count(intake)
        self._mark_alive()

    def _judge(self, batch: Batch) -> tuple[Intake, list[Assessment], list[Escalation]]:
        """Steps 1 and 2, which block, in one trip off the loop."""
        intake = self._sorter.sort(batch.records)
        self._registry.end()
        self._dead_letter_limit.check(len(intake.comments) + len(intake.dead), intake.dead)
        with self._shedder.scoring(intake) as shed:
            assessments = self._score(intake, shed=shed)
        return intake, assessments, self._history.write(batch, assessments, intake)

    def _score(self, intake: Intake, *, shed: bool) -> list[Assessment]:
        for _ in range(_SCORING_TRIES - 1):
            try:
                return self._moderator.assess(intake.comments, shed=shed)
            except Exception:
                log.exception("the model and its fallback both failed: trying again")
                time.sleep(_RETRY_SECONDS)
        return self._moderator.assess(intake.comments, shed=shed)

    async def _publish(
        self,
        batch: Batch,
        verdicts: Sequence[Verdict],
        escalations: Sequence[Escalation],
        intake: Intake,
    ) -> None:
        publish, wait = self._producer.publish, partial(self._kafka.wait, batch)
        events = [(e["author_id"].encode(), e, _NO_HEADERS) for e in escalations]
        await publish(self._topics.escalations, events, wait)
        await publish(self._topics.dead, intake.dead, wait, truncate)
        # Last, so that a platform which has a verdict can already find its escalation.
        results = [(v["id"].encode(), v, _NO_HEADERS) for v in verdicts]
        await publish(self._topics.results, results, wait)
        self._kafka.end()

    def _count(self, intake: Intake) -> None:
        now = time.time()
        delays = [now - when for theirs in intake.arrivals.values() for when in theirs]
        metrics.DELAY_SECONDS.observe(np.maximum(delays, 0.0)[:, None])
        metrics.DECISIONS.inc(len(intake.decisions))
        metrics.TOMBSTONES.inc(intake.tombstones)
        if intake.skips:
            metrics.count_skips(intake.skips)
        if intake.dead:
            metrics.DEAD_LETTERS.inc(len(intake.dead))
            log.warning("%d unreadable records went to %s", len(intake.dead), self._topics.dead)
