"""Publishes a batch's outputs, and returns only when the broker has acknowledged each."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple

from aiokafka import AIOKafkaProducer
from aiokafka.errors import (
    KafkaConnectionError,
    KafkaError,
    MessageSizeTooLargeError,
    RecordListTooLargeError,
)
from confluent_kafka import murmur2

from ...schemas.settings import Kafka
from ...schemas.wire import encode
from .connection import (
    MAX_RECORD_BYTES,
    MAX_REQUEST_BYTES,
    async_client_options,
    pace_metadata_requests,
)
from .kafka_records import Outgoing

Shrink = Callable[[Outgoing], Outgoing]
Wait = Callable[[str], Awaitable[None]]

_TOO_LARGE = (MessageSizeTooLargeError, RecordListTooLargeError)
_TIMEOUT_MS = 10_000
_SMALL_REQUEST_BYTES = 2**14
"""No broker hangs up on a request of this size for being too large."""
_RECORD_OVERHEAD, _HEADER_OVERHEAD, _PARTITION_OVERHEAD = 21, 10, 70


class _Part(NamedTuple):
    """One partition's share of a request."""

    builder: Any
    outputs: list[Outgoing]


class BatchProducer:
    def __init__(self, settings: Kafka) -> None:
        self._producer: Any = AIOKafkaProducer(
            **async_client_options(settings),
            acks="all",
            max_batch_size=2 * MAX_REQUEST_BYTES,
            max_request_size=MAX_RECORD_BYTES,
            request_timeout_ms=_TIMEOUT_MS,
            metadata_max_age_ms=30_000,
        )
        pace_metadata_requests(self._producer.client)
        self._max_bytes = MAX_REQUEST_BYTES
        self._hang_ups = 0

    async def start(self) -> None:
        await self._producer.start()

    async def publish(
        self, topic: str, outputs: Sequence[Outgoing], wait: Wait, shrink: Shrink | None = None
    ) -> None:
        """After each refusal, awaits `wait(cause)` and sends what was refused again, in order.

        `shrink` gives a smaller form of a record that is too large even alone.
        """
        unsent, max_bytes = deque(outputs), self._max_bytes
        while unsent:
            try:
                count = len(await self._producer.partitions_for(topic))
            except KafkaError as error:
                await wait(f"{topic}: {type(error).__name__}")
                continue
            parts, size = self._fill_request(unsent, count, min(max_bytes, self._max_bytes))
            errors = await asyncio.gather(*(self._send(topic, *item) for item in parts.items()))
            refused = [part for part, error in zip(parts.values(), errors, strict=True) if error]
            for part in refused:
                unsent.extendleft(reversed(part.outputs))
            if not (error := next(filter(None, errors), None)):
                self._hang_ups = 0
                continue
            if isinstance(error, _TOO_LARGE) or self._is_over_brokers_limit(error, size):
                if sum(len(part.outputs) for part in parts.values()) > 1:
                    max_bytes = size // 2
                    continue
                if shrink and (smaller := shrink(unsent[0])) != unsent[0]:
                    unsent[0] = smaller
                    continue
            await wait(f"{topic}: {type(error).__name__}")
            max_bytes = self._max_bytes

    def _fill_request(
        self, unsent: deque[Outgoing], partitions: int, max_bytes: int
    ) -> tuple[dict[int, _Part], int]:
        """Takes records while they fit, and at least one. Returns them and their size."""
        parts: dict[int, _Part] = {}
        total, now = 0, int(time.time() * 1000)
        while unsent:
            key, value, headers = unsent[0]
            # Only now, since each of orjson's results holds a page of memory while it lives.
            data = encode(value) if type(value) is dict else value
            partition = murmur2(key or b"", partitions)
            size = _RECORD_OVERHEAD + len(key or b"") + len(data or b"")
            for name, header in headers:
                size += _HEADER_OVERHEAD + len(name.encode()) + len(header or b"")
            if partition not in parts:
                size += _PARTITION_OVERHEAD
            if total and total + size > max_bytes:
                break
            if partition not in parts:
                parts[partition] = _Part(self._producer.create_batch(), [])
            builder, outputs = parts[partition]
            appended = builder.append(timestamp=now, key=key, value=data, headers=headers)
            assert appended, "max_batch_size is larger than any request of several records"
            outputs.append(unsent.popleft())
            total += size
        return parts, total

    async def _send(self, topic: str, partition: int, part: _Part) -> KafkaError | None:
        if part.builder.size() > MAX_RECORD_BYTES:
            return MessageSizeTooLargeError()
        try:
            await (await self._producer.send_batch(part.builder, topic, partition=partition))
        except KafkaError as error:
            return error
        return None

    def _is_over_brokers_limit(self, error: KafkaError, size: int) -> bool:
        """A broker closes the connection on a request over its limit, and gives no reason.

        One that is down refuses to connect, which is another error. So this one, as the end of
        aiokafka's retries twice running, is taken to be the limit, and later requests are smaller.
        """
        hung_up = isinstance(error, KafkaConnectionError) and size > _SMALL_REQUEST_BYTES
        self._hang_ups = self._hang_ups + 1 if hung_up else 0
        if self._hang_ups < 2:
            return False
        if size <= self._max_bytes:
            self._max_bytes = max(size // 4, _SMALL_REQUEST_BYTES)
        return True
