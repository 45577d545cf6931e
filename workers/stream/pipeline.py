"""What happens to one batch, in the order on which the promise rests."""

import asyncio
import logging
import time
from collections.abc import Sequence
from functools import partial

import numpy as np

from ...schemas.escalation import Escalation
from ...schemas.verdict import Verdict
from ..daemon import DaemonExecutor
from ..moderator import Moderator
from ..observe import metrics
from .dead_letters import FloodGuard, truncate
from .driver import BatchConsumer
from .intake import Intake, sort_records
from .ledger import Batch
from .outage import Abandoned, Outage
from .outbox import Outbox
from .recorder import Recorder

log = logging.getLogger(__name__)

_SCORING_TRIES = 3
_RETRY_SECONDS = 0.5
_NO_HEADERS: list[tuple[str, bytes | None]] = []


class Pipeline:
    def __init__(self, moderator: Moderator, outbox: Outbox, consumer: BatchConsumer) -> None:
        self._moderator = moderator
        self._settings = moderator.settings
        self._topics = moderator.settings.topic_names
        self._outbox = outbox
        self._consumer = consumer
        self._judging, self._publishing = asyncio.Lock(), asyncio.Lock()
        self._thread = DaemonExecutor("moderator")
        self._flood_guard = FloodGuard(self._settings.dead.max_share)
        self._recorder = Recorder(moderator, Outage("redis", consumer.pulse))
        self._kafka = Outage("kafka", consumer.pulse)
        self._shedding = False

    async def process(self, batch: Batch) -> None:
        """Each step is safe to do again. The next batch may take 1 and 2 while this one is at 3.

        1. Read the records, and score the comments.
        2. Write strikes and decisions to Redis.
        3. Publish, and wait until the broker has acknowledged everything.
        4. Let the offsets be committed.
        """
        async with self._judging:
            if not self._consumer.begin(batch):
                return
            if not batch.records:
                self._recorder.hold_back_decisions(batch)
                self._consumer.finish(batch)
                return
            judging = self._thread.submit(self._judge, batch)
            intake, verdicts, escalations = await asyncio.wrap_future(judging)
        async with self._publishing:
            if batch.abandoned:
                raise Abandoned
            with metrics.STAGE_SECONDS.labels("publish").time():
                await self._publish(batch, verdicts, escalations, intake)
        self._consumer.finish(batch)
        self._consumer.pulse()
        metrics.count_outcome(verdicts, escalations)
        self._count_intake(intake)

    def _judge(self, batch: Batch) -> tuple[Intake, list[Verdict], list[Escalation]]:
        """Steps 1 and 2, which block, in one trip off the loop."""
        intake = sort_records(batch.records, self._settings)
        batch.records = []  # Freed early, as the comments are, so that verdicts reuse the memory.
        self._flood_guard.check(len(intake.comments) + len(intake.dead), intake.dead)
        verdicts = self._score(intake, shed=self._should_shed(intake.stamps))
        intake.comments.clear()
        return intake, verdicts, self._recorder.record(batch, verdicts, intake.decisions)

    def _score(self, intake: Intake, *, shed: bool) -> list[Verdict]:
        for _ in range(_SCORING_TRIES - 1):
            try:
                return self._moderator.score(intake.comments, shed=shed)
            except Exception:
                log.exception("the model and its fallback both failed: trying again")
                time.sleep(_RETRY_SECONDS)
        return self._moderator.score(intake.comments, shed=shed)

    async def _publish(
        self,
        batch: Batch,
        verdicts: Sequence[Verdict],
        escalations: Sequence[Escalation],
        intake: Intake,
    ) -> None:
        publish, wait = self._outbox.publish, partial(self._kafka.wait, batch)
        events = [(e["author_id"].encode(), e, _NO_HEADERS) for e in escalations]
        await publish(self._topics.escalations, events, wait)
        await publish(self._topics.dead, intake.dead, wait, truncate)
        # Last, so that a platform which has a verdict can already find its escalation.
        results = [(v["id"].encode(), v, _NO_HEADERS) for v in verdicts]
        await publish(self._topics.results, results, wait)
        self._kafka.end()

    def _count_intake(self, intake: Intake) -> None:
        metrics.DECISIONS.inc(len(intake.decisions))
        metrics.DEAD_LETTERS.inc(len(intake.dead))
        metrics.TOMBSTONES.inc(intake.tombstones)
        delays = time.time() - np.array(intake.stamps, float) / 1000
        metrics.DELAY_SECONDS.observe(np.maximum(delays, 0)[:, None])
        if intake.dead:
            log.warning("%d unreadable records went to %s", len(intake.dead), self._topics.dead)

    def _should_shed(self, stamps: Sequence[int]) -> bool:
        limit = self._settings.fallback.shed_after
        shed = limit is not None and time.time() - max(stamps) / 1000 > limit
        if shed != self._shedding:
            log.warning("shedding load to the fallback" if shed else "caught up: shedding no more")
            metrics.SHEDDING.set(shed)
            self._shedding = shed
        return shed
