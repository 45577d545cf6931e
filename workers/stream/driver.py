"""The batch driver: one whole Kafka fetch is one event for an ordinary Faust agent.

Faust spends four tasks on each message, and acknowledges events that were never processed. This
driver replaces its fetch loop and its commits, and leaves it the group, the agents and their
supervision. Every private hook of Faust that douse touches is in this file.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import faust
from aiokafka.errors import CommitFailedError, ConsumerStoppedError, KafkaError
from faust.transport.drivers import aiokafka as stock
from faust.types import TP, Message
from mode import CrashingSupervisor
from mode.utils.futures import maybe_async

from ...schemas.settings import Settings
from .consumer import GroupConsumer
from .kafka_records import parse_headers_leniently
from .offsets import Batch, OffsetTracker

log = logging.getLogger(__name__)
# A Faust service would otherwise log its every step under this module's name.
_FAUST_LOG = logging.getLogger("faust")

_RECHECK_SECONDS = 0.1
_DRAIN_SECONDS = 5.0
_COMMIT_SECONDS = 2.0


class BatchApp(faust.App):
    """A Faust app whose topics, given `schema=Undecoded()`, yield Batch objects."""

    logger = _FAUST_LOG

    def __init__(self, settings: Settings, max_records: int, max_bytes: int) -> None:
        self.settings = settings
        self.max_records, self.max_bytes = max_records, max_bytes
        super().__init__(
            settings.group,
            agent_supervisor=CrashingSupervisor,
            broker_commit_interval=1.0,
            loop=asyncio.get_running_loop(),
            store="memory://",
            stream_buffer_maxsize=16,
            stream_recovery_delay=0,
            topic_allow_declare=False,
            topic_disable_leader=True,
            web_enabled=False,
        )
        self.boot_strategy.enable_kafka_producer = False

    def _new_transport(self) -> Any:
        return _Transport(self.conf.broker_consumer, self)

    def _create_directories(self) -> None:
        """Faust needs its data folder only for tables, and douse has none."""


class Undecoded(faust.Schema):
    def loads_key(self, app: Any, message: Message, **_: Any) -> Any:
        return None

    def loads_value(self, app: Any, message: Message, **_: Any) -> Any:
        return message.value


class _Thread(stock.AIOKafkaConsumerThread):
    """Owns the GroupConsumer. In spite of its name, it runs on the app's own loop.

    A thread would add two hand-overs to each fetch. Heartbeats need none, since all that can
    block, the model and Redis, is kept off the loop.
    """

    app: Any
    logger = _FAUST_LOG

    async def start(self) -> None:
        await self._default_start()

    async def call_thread(self, fun: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        return await maybe_async(fun(*args, **kwargs))

    def _create_worker_consumer(self, transport: Any) -> GroupConsumer:
        return GroupConsumer(self.app.settings)


class BatchConsumer(stock.Consumer):
    """The agent calls `begin` and `finish` around each batch, and only `finish` moves offsets."""

    _thread: Any
    logger = _FAUST_LOG

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.tracker = OffsetTracker()
        self.joined = False
        self.last_alive = time.monotonic()
        self._epoch = 0
        self._may_fetch = False
        self._leaving = False
        self._working: Batch | None = None
        self._changed = asyncio.Event()

    def mark_alive(self) -> None:
        """For the liveness probe: the consuming loop has made progress."""
        self.last_alive = time.monotonic()

    def begin(self, batch: Batch) -> bool:
        """Whether to work on the batch. One that is refused will be fetched again."""
        wanted = self._may_fetch and not (self._leaving or batch.abandoned)
        self._working = batch if wanted else None
        batch.begun = wanted
        self._changed.set()
        return wanted

    def finish(self, batch: Batch) -> None:
        self.tracker.finish(batch)
        self._working = None
        self._changed.set()

    def give_up(self) -> None:
        """No batch is begun from now on, and the current one is never finished."""
        self._leaving = True
        self._working = None

    async def leave(self) -> None:
        """Finishes the current batch if it can, commits, and leaves the group."""
        self._leaving = True
        await self.wait_empty()
        if self._client:
            await self._client.stop()

    def lag(self, topic: str) -> int:
        return self._client.lag(topic, self.tracker.committable) if self._client else 0

    @property
    def _client(self) -> GroupConsumer:
        """None until Faust has started."""
        return self._thread._consumer

    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, thread_loop=self.loop, beacon=self.beacon)

    async def _drain_messages(self, fetcher: Any) -> None:
        rewound_for, ends = -1, {}
        while not (self.should_stop or fetcher.should_stop):
            if not self.tracker.open:
                self.mark_alive()
            if not (self._may_fetch and self.flow_active and min(room := self._room()) > 0):
                await self._wait_for_change()
                continue
            epoch = self._epoch
            try:
                if rewound_for != epoch:
                    await self._client.rewind()
                    rewound_for, ends = epoch, {}
                    continue
                if self._client.needs_rewind:
                    await self._prepare_rewind()
                    continue
                batch = await self._client.fetch(*room)
            except UnicodeDecodeError:
                log.warning("a header's name is not UTF-8: changing to a slower, lenient parser")
                parse_headers_leniently()
                self._start_over(may_fetch=self._may_fetch)
                continue
            except (TimeoutError, CommitFailedError):
                log.warning("waiting, and nothing is lost: Kafka does not give the group's offsets")
                await self._wait_for_change()
                continue
            except (KafkaError, ConsumerStoppedError, AssertionError):
                if epoch == self._epoch and self._may_fetch:
                    raise
                continue
            # A fetch that straddled a rebalance is dropped, and the next turn rewinds.
            if epoch == self._epoch and batch.ends != ends and batch.ends:
                ends = batch.ends
                if self.tracker.add(batch):
                    await self.callback(self._as_message(batch))

    async def _prepare_rewind(self) -> None:
        """Lets the open batches finish first, since their records may be gone from Kafka."""
        if self.tracker.open:
            await self._wait_for_change()
            return
        await self.force_commit()
        self._start_over(may_fetch=self._may_fetch)

    def _room(self) -> tuple[int, int]:
        """In records and bytes. One batch fills while another is scored, so they grow with load."""
        app, waiting = cast(BatchApp, self.app), self.tracker.waiting or Batch([], {})
        return app.max_records - len(waiting.records), app.max_bytes - waiting.size

    def _as_message(self, batch: Batch) -> Message:
        tp = TP(*next(iter(batch.ends)))
        value: Any = batch
        generation = self.app.consumer_generation_id
        return Message(*tp, 0, 0, 0, None, None, value, None, 0, 0, tp, generation_id=generation)

    async def _wait_for_change(self) -> None:
        self._changed.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(_RECHECK_SECONDS):
                await self._changed.wait()

    def _start_over(self, *, may_fetch: bool) -> None:
        self._epoch += 1
        self._may_fetch = may_fetch
        self.tracker.abandon()
        self._changed.set()

    async def on_partitions_revoked(self, revoked: set[TP]) -> None:
        self.joined = False
        await self.wait_empty()
        await super().on_partitions_revoked(revoked)

    async def on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        self._start_over(may_fetch=False)
        await super().on_partitions_assigned(assigned, generation_id)
        self.joined = True
        log.info("joined the group %s, with %d partitions", self.app.conf.id, len(assigned))

    async def perform_seek(self) -> None:
        """Faust calls this once it is ready for the new assignment's events."""
        self._start_over(may_fetch=not self._leaving)

    async def wait_empty(self) -> None:
        """Before a rebalance or a stop: waits a few seconds for the current batch, then commits."""
        self._may_fetch = False
        deadline = time.monotonic() + _DRAIN_SECONDS
        while self._working and not self._working.abandoned and time.monotonic() < deadline:
            await self._wait_for_change()
        await self.force_commit()
        self._start_over(may_fetch=False)

    async def force_commit(self, topics: Any = None, start_new_transaction: bool = True) -> bool:
        batches, offsets = list(self.tracker.uncommitted), dict(self.tracker.committable)
        if not (batches and offsets):
            return False
        try:
            await asyncio.wait_for(self._client.commit_offsets(offsets), _COMMIT_SECONDS)
        except (KafkaError, TimeoutError) as error:
            # Nothing is lost: the next commit covers these too, or they are delivered again.
            log.warning("could not commit offsets (%s)", type(error).__name__)
            return False
        self.tracker.note_commit(batches)
        return True

    def ack(self, message: Message) -> bool:
        """Moves no offset, because Faust also acknowledges events that it skips."""
        self._unacked_messages.discard(message)
        return True

    def on_buffer_full(self, tp: TP) -> None:
        """The tracker bounds the queue."""

    async def verify_all_partitions_active(self) -> None:
        """Faust's check takes a quiet partition for a stuck one. `last_alive` replaces it."""


class _Transport(stock.Transport):
    Consumer = BatchConsumer
