"""The worker's member of the consumer group. It uses private parts of aiokafka."""

from collections.abc import Mapping
from typing import Any, cast

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor

from ...schemas.settings import Settings
from .connection import client_options
from .offsets import Batch

_POLL_MS = 500


class GroupConsumer(AIOKafkaConsumer):
    def __init__(self, settings: Settings) -> None:
        session_ms = int(settings.kafka.session_timeout * 1000)
        super().__init__(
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
        if (task := cast(Any, self._fetcher).error_future).done():
            task.result()  # Otherwise a dead fetcher looks like a quiet topic.
        fetched = await self.getmany(timeout_ms=_POLL_MS, max_records=most)
        # Read with no await in between, so that these are the positions after exactly this fetch.
        states = {tp: self._subscription._assigned_state(tp) for tp in self.assignment()}
        ends = {tp: state.position for tp, state in states.items() if state.has_valid_position}
        records = [(tp, record) for tp, theirs in fetched.items() for record in theirs]
        return Batch(records, ends, sum([len(record.value or b"") for _, record in records]))

    async def rewind(self) -> None:
        for partition in self.assignment():
            if (committed := await self.committed(partition)) is None:
                await self.seek_to_beginning(partition)
            else:
                self.seek(partition, committed)

    def lag(self, topic: str, offsets: Mapping[TopicPartition, int]) -> int:
        return sum(
            max(0, (self.last_stable_offset(partition) or 0) - offsets[partition])
            for partition in self.assignment()
            if partition.topic == topic and partition in offsets
        )
