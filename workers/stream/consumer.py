"""The worker's member of the consumer group. It uses private parts of aiokafka."""

import asyncio
import logging
from collections.abc import Mapping
from typing import Any, cast

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from aiokafka.errors import OffsetOutOfRangeError

from ...schemas.settings import Settings
from ..observe import metrics
from .connection import async_client_options, pace_metadata_requests
from .kafka_records import Fetched, size_of
from .offsets import Batch
from .resets import CommitMetadata, Reset, explain, find_reset
from .topic_ids import TopicIds

log = logging.getLogger(__name__)

_POLL_MS = 500
_REWIND_SECONDS = 10.0
_RECORDS_A_STEP = 4
"""A fetch's size is known only as it is decompressed, so it is taken a few records at a time."""


class GroupConsumer(AIOKafkaConsumer):
    def __init__(self, settings: Settings) -> None:
        session_ms = int(settings.kafka.session_timeout * 1000)
        super().__init__(
            **async_client_options(settings.kafka),
            group_id=settings.group,
            partition_assignment_strategy=(RoundRobinPartitionAssignor,),
            enable_auto_commit=False,
            # aiokafka's own reset skips records in silence.
            auto_offset_reset="none",
            isolation_level="read_committed",
            fetch_max_wait_ms=100,
            fetch_max_bytes=2**24,
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=min(1000, session_ms // 3),
            rebalance_timeout_ms=30_000,
            request_timeout_ms=max(40_000, session_ms + 5000),
            metadata_max_age_ms=30_000,
            # A worker that waits for Redis is not fetching, and must stay in its group.
            max_poll_interval_ms=2**31 - 1,
        )
        pace_metadata_requests(self._client)
        self._topic_ids = TopicIds(settings)
        self._metadata: dict[TopicPartition, CommitMetadata] = {}
        self._out_of_range: dict[TopicPartition, int] = {}

    async def stop(self) -> None:
        await super().stop()
        self._topic_ids.close()

    @property
    def needs_rewind(self) -> bool:
        """A position is outside its log, or may belong to an earlier topic of the same name."""
        present = self._topic_ids.latest()
        return bool(self._out_of_range) or any(
            present.get(tp.topic) not in (None, self._metadata[tp].topic_id)
            for tp in self.assignment() & self._metadata.keys()
        )

    async def fetch(self, max_records: int, max_bytes: int) -> Batch:
        if (task := cast(Any, self._fetcher).error_future).done():
            task.result()  # Otherwise a dead fetcher looks like a quiet topic.
        records: list[Fetched] = []
        size = 0
        while len(records) < max_records and size < max_bytes:
            step = min(_RECORDS_A_STEP, max_records - len(records))
            try:
                found = await self.getmany(timeout_ms=0 if records else _POLL_MS, max_records=step)
            except OffsetOutOfRangeError as error:
                self._out_of_range |= error.args[0]
                break
            if not found:
                break
            for partition, theirs in found.items():
                records += [(partition, record) for record in theirs]
                size += sum(map(size_of, theirs))
        # Read with no await in between, so that these are the positions after exactly this fetch.
        states = {tp: self._subscription._assigned_state(tp) for tp in self.assignment()}
        ends = {tp: state.position for tp, state in states.items() if state.has_valid_position}
        return Batch(records, ends, size)

    async def commit_offsets(self, offsets: Mapping[TopicPartition, int]) -> None:
        await self.commit(
            {tp: (offset, self._metadata[tp].model_dump_json()) for tp, offset in offsets.items()}
        )

    async def rewind(self) -> None:
        """Goes to the committed offsets, or to the log's start where one is no longer in it."""
        async with asyncio.timeout(_REWIND_SECONDS):
            offsets, resets = await self._find_offsets()
            if resets:
                # Committed first, so that each reset is reported once.
                await self.commit_offsets({partition: offsets[partition] for partition in resets})
        for line in explain((partition.topic, reset) for partition, reset in resets.items()):
            log.error("%s", line)
        for partition, reset in resets.items():
            metrics.OFFSET_RESETS.labels(partition.topic, reset.cause).inc()
            metrics.LOST.labels(partition.topic).inc(reset.lost)
        self._out_of_range = {}
        for partition, offset in offsets.items():
            self.seek(partition, offset)

    async def _find_offsets(self) -> tuple[dict[TopicPartition, int], dict[TopicPartition, Reset]]:
        assigned, present = self.assignment(), await self._topic_ids.look_up()
        committed = await cast(Any, self._coordinator).fetch_committed_offsets(assigned)
        offsets: dict[TopicPartition, int] = {tp: c.offset for tp, c in committed.items()}
        # Kafka drops a deleted topic's offsets, and then only this worker knows its old id.
        metadata = {tp: self._metadata.get(tp, CommitMetadata()) for tp in assigned}
        metadata |= {tp: CommitMetadata.parse(c.metadata) for tp, c in committed.items()}
        recreated = {
            tp for tp in assigned if metadata[tp].is_of_deleted_topic(present.get(tp.topic))
        }
        # Asked only when needed, since it waits for every partition to have a leader.
        in_doubt = self._out_of_range or recreated or assigned - offsets.keys()
        starts = await self.beginning_offsets(list(assigned)) if in_doubt else {}
        resets: dict[TopicPartition, Reset] = {}
        for tp, start in starts.items():
            past_end = tp in offsets and self._out_of_range.get(tp) == offsets[tp]
            reset = find_reset(offsets.get(tp), start, recreated=tp in recreated, past_end=past_end)
            if reset:
                resets[tp] = reset
            if reset or tp not in offsets:
                offsets[tp] = start
        for tp in assigned:
            self._metadata[tp] = metadata[tp].updated(present.get(tp.topic), resets.get(tp))
        return offsets, resets

    def lag(self, topic: str, offsets: Mapping[TopicPartition, int]) -> int:
        return sum(
            max(0, (self.last_stable_offset(partition) or 0) - offsets[partition])
            for partition in self.assignment()
            if partition.topic == topic and partition in offsets
        )
