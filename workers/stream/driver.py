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
from itertools import chain
from typing import Any, cast

import faust
from aiokafka import AIOKafkaConsumer
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from aiokafka.errors import ConsumerStoppedError, KafkaError
from faust.transport.drivers import aiokafka as stock
from faust.types import TP, Message
from mode import CrashingSupervisor
from mode.utils.futures import maybe_async

from ...schemas.settings import Settings
from .connection import client_options
from .ledger import Batch, Ledger
from .records import fetch_records_as_parsed, parse_headers_leniently

log = logging.getLogger(__name__)
# A Faust service would otherwise log its every step under this module's name.
_FAUST_LOG = logging.getLogger("faust")

_BATCH_BYTES = 2**22
_POLL_SECONDS = 0.5
_DRAIN_SECONDS = 5.0
_COMMIT_SECONDS = 2.0


class BatchApp(faust.App):
    """A Faust app whose topics, given `schema=Undecoded()`, yield Batch objects."""

    logger = _FAUST_LOG

    def __init__(self, settings: Settings, max_batch: int, datadir: str) -> None:
        self.settings = settings
        self.max_batch = max_batch
        super().__init__(
            settings.group,
            agent_supervisor=CrashingSupervisor,
            broker_commit_interval=1.0,
            datadir=datadir,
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


class Undecoded(faust.Schema):
    def loads_key(self, app: Any, message: Message, **_: Any) -> Any:
        return None

    def loads_value(self, app: Any, message: Message, **_: Any) -> Any:
        return message.value


class _KafkaConsumer(AIOKafkaConsumer):
    async def start(self) -> None:
        fetch_records_as_parsed()
        await super().start()
        # By default, while records wait in its buffer, it soon asks the broker about the other
        # partitions alone. When those are quiet, that long poll holds up the busy ones.
        cast(Any, self._fetcher)._prefetch_backoff = 60


class _Thread(stock.AIOKafkaConsumerThread):
    """Owns the aiokafka consumer. In spite of its name, it runs on the app's own loop.

    A thread would add two hand-overs to each fetch. Heartbeats need none, since all that can
    block, the model and Redis, is kept off the loop.
    """

    app: Any
    logger = _FAUST_LOG

    async def start(self) -> None:
        await self._default_start()

    async def call_thread(self, fun: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        return await maybe_async(fun(*args, **kwargs))

    def _create_worker_consumer(self, transport: Any) -> AIOKafkaConsumer:
        settings: Settings = self.app.settings
        session_ms = int(settings.kafka.session_timeout * 1000)
        return _KafkaConsumer(
            **client_options(settings.kafka),
            group_id=settings.group,
            partition_assignment_strategy=(RoundRobinPartitionAssignor,),
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            fetch_max_wait_ms=100,
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=min(1000, session_ms // 3),
            rebalance_timeout_ms=30_000,
            request_timeout_ms=max(40_000, session_ms + 5000),
            metadata_max_age_ms=30_000,
            # A worker that waits for Redis is not fetching, and must stay in its group.
            max_poll_interval_ms=2**31 - 1,
        )

    async def fetch(self, most: int) -> Batch:
        consumer = self._ensure_consumer()
        if (task := cast(Any, consumer._fetcher).error_future).done():
            task.result()  # Otherwise a dead fetcher looks like a quiet topic.
        fetched = await consumer.getmany(timeout_ms=int(_POLL_SECONDS * 1000), max_records=most)
        # Read with no await in between, so that these are the positions after exactly this fetch.
        states = {tp: consumer._subscription._assigned_state(tp) for tp in consumer.assignment()}
        ends = {tp: state.position for tp, state in states.items() if state.has_valid_position}
        records: list[Any] = [*chain.from_iterable(fetched.values())]
        return Batch(records, ends, sum([len(record.value or b"") for _, record in records]))

    async def rewind(self) -> None:
        consumer = self._ensure_consumer()
        for partition in consumer.assignment():
            if (committed := await consumer.committed(partition)) is None:
                await consumer.seek_to_beginning(partition)
            else:
                consumer.seek(partition, committed)


class BatchConsumer(stock.Consumer):
    """The agent calls `begin` and `finish` around each batch, and only `finish` moves offsets."""

    _thread: Any
    logger = _FAUST_LOG

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.ledger = Ledger()
        self.joined = False
        self.last_pulse = time.monotonic()
        self._epoch = 0
        self._may_fetch = False
        self._leaving = False
        self._working: Batch | None = None
        self._changed = asyncio.Event()

    def pulse(self) -> None:
        """A sign of life from the consuming loop."""
        self.last_pulse = time.monotonic()

    def begin(self, batch: Batch) -> bool:
        """Whether to work on the batch. One that is refused will be fetched again."""
        wanted = self._may_fetch and not (self._leaving or batch.abandoned)
        self._working = batch if wanted else None
        batch.begun = wanted
        self._changed.set()
        return wanted

    def finish(self, batch: Batch) -> None:
        self.ledger.finish(batch)
        self._working = None
        self._changed.set()

    def give_up(self) -> None:
        """No batch is begun from now on, and the one in hand is never finished."""
        self._leaving = True
        self._working = None

    async def leave(self) -> None:
        """Finishes the batch in hand if it can, commits, and leaves the group."""
        self._leaving = True
        await self.wait_empty()
        if self._thread._consumer is not None:
            await self._thread._consumer.stop()

    def lag(self, topic: str) -> int:
        consumer = self._thread._consumer
        return sum(
            max(0, (consumer.last_stable_offset(partition) or 0) - offset)
            for partition, offset in self.ledger.safe.items()
            if partition.topic == topic and partition in consumer.assignment()
        )

    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, thread_loop=self.loop, beacon=self.beacon)

    async def _drain_messages(self, fetcher: Any) -> None:
        rewound_for, ends = -1, {}
        while not (self.should_stop or fetcher.should_stop):
            if not self.ledger.open:
                self.pulse()
            if not (self._may_fetch and self.flow_active and (room := self._room())):
                await self._wait_for_change()
                continue
            epoch = self._epoch
            try:
                if rewound_for != epoch:
                    await self._thread.rewind()
                    rewound_for, ends = epoch, {}
                    continue
                batch: Batch = await self._thread.fetch(room)
            except UnicodeDecodeError:
                log.warning("a header's name is not UTF-8: changing to a slower, lenient parser")
                parse_headers_leniently()
                self._start_over(may_fetch=self._may_fetch)
                continue
            except (KafkaError, ConsumerStoppedError, AssertionError):
                if epoch == self._epoch and self._may_fetch:
                    raise
                continue
            # A fetch that straddled a rebalance is dropped, and the next turn rewinds.
            if epoch == self._epoch and batch.ends != ends and batch.ends:
                ends = batch.ends
                if self.ledger.add(batch):
                    await self.callback(self._as_message(batch))

    def _room(self) -> int:
        """One batch fills while another is scored. It needs no timer: batches grow with load."""
        most: int = cast(BatchApp, self.app).max_batch
        if not (waiting := self.ledger.waiting):
            return most
        return most - len(waiting.records) if waiting.size < _BATCH_BYTES else 0

    def _as_message(self, batch: Batch) -> Message:
        tp = TP(*next(iter(batch.ends)))
        value: Any = batch
        generation = self.app.consumer_generation_id
        return Message(*tp, 0, 0, 0, None, None, value, None, 0, 0, tp, generation_id=generation)

    async def _wait_for_change(self) -> None:
        self._changed.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(_POLL_SECONDS / 5):
                await self._changed.wait()

    def _start_over(self, *, may_fetch: bool) -> None:
        self._epoch += 1
        self._may_fetch = may_fetch
        self.ledger.abandon()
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
        """Before a rebalance or a stop: the batch in hand gets a few seconds, then gives way."""
        self._may_fetch = False
        deadline = time.monotonic() + _DRAIN_SECONDS
        while self._working and not self._working.abandoned and time.monotonic() < deadline:
            await self._wait_for_change()
        await self.force_commit()
        self._start_over(may_fetch=False)

    async def force_commit(self, topics: Any = None, start_new_transaction: bool = True) -> bool:
        batches, offsets = list(self.ledger.uncommitted), dict(self.ledger.safe)
        if not (batches and offsets):
            return False
        commit = self._thread._consumer.commit(offsets)
        try:
            await asyncio.wait_for(asyncio.shield(commit), _COMMIT_SECONDS)
        except (KafkaError, TimeoutError) as error:
            # Nothing is lost: the next commit covers these too, or they are delivered again.
            log.warning("could not commit offsets (%s)", type(error).__name__)
            return False
        self.ledger.note_commit(batches)
        return True

    def ack(self, message: Message) -> bool:
        """Faust also acknowledges events that it skips, so its word counts for nothing."""
        self._unacked_messages.discard(message)
        return True

    def on_buffer_full(self, tp: TP) -> None:
        """The ledger bounds the queue."""

    async def verify_all_partitions_active(self) -> None:
        """Faust's check takes a quiet partition for a stuck one. `last_pulse` stands in for it."""


class _Transport(stock.Transport):
    Consumer = BatchConsumer
