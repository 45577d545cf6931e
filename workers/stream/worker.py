"""`douse worker`: start-up, the Faust agent, and shutdown."""

import asyncio
import logging
import signal
import time
from collections.abc import AsyncIterable
from functools import partial
from typing import cast

import uvloop

from ...schemas.errors import UserError
from ...schemas.settings import Settings
from ..core.history.redis_store import open_store
from ..core.moderator import Moderator
from ..observe import metrics
from ..observe.probes import probe_routes, serve_probes
from ..process import configure_torch
from . import admin, group_status
from .driver import BatchApp, BatchConsumer, Undecoded
from .memory import manage_memory
from .offsets import Batch
from .outage import Abandoned
from .pipeline import Pipeline
from .producer import BatchProducer

log = logging.getLogger(__name__)

_STOP_SECONDS = 9.0
_SILENCE_SECONDS = 120.0
_TYPICAL_LENGTH = 300
_TYPICAL_RECORD_BYTES = 750
_BATCH_SECONDS = 4.0
"""If all are abusive and of typical length. A stop or a rebalance waits five for a batch."""
_MAX_BATCH_BYTES = 2**22


def run_worker(settings: Settings) -> int:
    """Runs until SIGTERM or SIGINT, and returns the exit code.

    Threads may be left behind, stuck in a call to a dead service: the caller must exit outright.
    """
    # Connect before loading the model, so that a wrong address is reported at once.
    store = open_store(settings)
    for topic in admin.ensure_topics(settings):
        log.info("created the topic %s", topic)
    configure_torch(settings)
    moderator = Moderator(settings, store)
    moderator.scorer.warm_up()
    log.info(
        "scoring with %s; the fallback is %s",
        moderator.scorer.primary.name,
        moderator.scorer.fallback.name,
    )
    backlog = group_status.backlog(settings, skip_if_new=settings.kafka.start == "latest")
    log.info(
        "the %s %s faces a backlog of %d comments on %s",
        f"new group (starting at the {settings.kafka.start} offset)" if backlog.is_new else "group",
        settings.group,
        backlog.records,
        settings.topics.comments,
    )
    # Not asyncio.run: it would wait for every task, and Faust's can outlast a dead broker.
    return uvloop.new_event_loop().run_until_complete(_consume(moderator))


async def _consume(moderator: Moderator) -> int:
    settings, loop = moderator.settings, asyncio.get_running_loop()
    # A slow model gets small batches, so that a stop or a rebalance never waits long for one.
    affordable = _BATCH_SECONDS / (moderator.scorer.seconds_per_character * _TYPICAL_LENGTH)
    max_bytes = min(_MAX_BATCH_BYTES, (int(affordable) + 8) * _TYPICAL_RECORD_BYTES)
    app = BatchApp(settings, min(settings.kafka.max_batch, int(affordable) + 8), max_bytes)
    consumer = cast(BatchConsumer, app.consumer)
    producer = BatchProducer(settings.kafka)
    pipeline = Pipeline(moderator, producer, consumer.mark_alive)
    ending: asyncio.Queue[BaseException | None] = asyncio.Queue()
    inputs = (settings.topics.comments, settings.topics.decisions)

    @app.agent(app.topic(*inputs, schema=Undecoded()))
    async def moderate(batches: AsyncIterable[Batch]) -> None:
        async for batch in batches:
            try:
                if consumer.begin(batch):
                    await pipeline.process(batch)
                    consumer.finish(batch)
            except Abandoned:
                log.info("abandoned a batch, which will be fetched again")
            except Exception as error:
                # Faust would restart the agent past this batch. It stays open, and the worker ends.
                consumer.give_up()
                ending.put_nowait(error)

    async def run_app() -> None:
        try:
            await producer.start()
            await app.start()
        except Exception as error:
            ending.put_nowait(error)

    async def watch_for_crash() -> None:
        while not app.crashed:
            await asyncio.sleep(0.5)
        ending.put_nowait(app.crash_reason or RuntimeError())

    def alive() -> bool:
        return time.monotonic() - consumer.last_alive < _SILENCE_SECONDS

    for topic in inputs:
        metrics.LAG.labels(topic).set_function(partial(consumer.lag, topic))
    await serve_probes(settings.metrics, probe_routes(alive, lambda: consumer.joined))
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, ending.put_nowait, None)
    tasks = [asyncio.create_task(job()) for job in (run_app, watch_for_crash, manage_memory)]
    error = await ending.get()
    tasks[1].cancel()
    await asyncio.wait([asyncio.create_task(consumer.leave())], timeout=_STOP_SECONDS)
    if isinstance(error, UserError):
        raise error
    if error:
        log.error("stopped on an error; unfinished comments will be read again", exc_info=error)
        return 1
    log.info("stopped")
    return 0
