"""Publishes a batch's outputs, and returns only when the broker has acknowledged each."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError, MessageSizeTooLargeError, RecordListTooLargeError
from confluent_kafka import murmur2

from ...schemas.settings import Kafka
from ...schemas.wire import encode
from .admin import MAX_RECORD_BYTES
from .connection import client_options
from .kafka_records import Outgoing

Shrink = Callable[[Outgoing], Outgoing]
Wait = Callable[[str], Awaitable[None]]

_BATCH_BYTES = 2**19


class BatchProducer:
    def __init__(self, settings: Kafka) -> None:
        self._producer: Any = AIOKafkaProducer(
            **client_options(settings),
            acks="all",
            max_batch_size=_BATCH_BYTES,
            max_request_size=MAX_RECORD_BYTES,
            request_timeout_ms=10_000,
            metadata_max_age_ms=30_000,
        )

    async def start(self) -> None:
        await self._producer.start()

    async def publish(
        self, topic: str, outputs: Sequence[Outgoing], wait: Wait, shrink: Shrink | None = None
    ) -> None:
        """After each refusal, awaits `wait(cause)` and sends what was refused again.

        `shrink` gives a smaller form of a record that is too large for the topic even alone.
        """
        while outputs:
            try:
                count = len(await self._producer.partitions_for(topic))
            except KafkaError as error:
                await wait(f"{topic}: {type(error).__name__}")
                continue
            by_partition: dict[int, list[Outgoing]] = defaultdict(list)
            for output in outputs:
                by_partition[murmur2(output[0] or b"", count)].append(output)
            refusals = await asyncio.gather(
                *(self._send(topic, *part, shrink) for part in by_partition.items())
            )
            outputs = [output for unsent, _ in refusals for output in unsent]
            if outputs:
                await wait(f"{topic}: {next(cause for _, cause in refusals if cause)}")

    async def _send(
        self, topic: str, partition: int, outputs: list[Outgoing], shrink: Shrink | None
    ) -> tuple[list[Outgoing], str]:
        """In order. Returns what is left at the first refusal, and the cause."""
        most = len(outputs)
        while outputs:
            batch = self._producer.create_batch()
            now = int(time.time() * 1000)
            for key, value, headers in outputs[:most]:
                # Only now, since each of orjson's results holds a page of memory while it lives.
                data = encode(value) if type(value) is dict else value
                if batch.append(timestamp=now, key=key, value=data, headers=headers) is None:
                    break
            count = batch.record_count()
            try:
                await (await self._producer.send_batch(batch, topic, partition=partition))
            except (MessageSizeTooLargeError, RecordListTooLargeError) as error:
                if count > 1:
                    most = count // 2
                elif shrink and (smaller := shrink(outputs[0])) != outputs[0]:
                    outputs = [smaller, *outputs[1:]]
                else:
                    return outputs, type(error).__name__
            except KafkaError as error:
                return outputs, type(error).__name__
            else:
                outputs = outputs[count:]
        return [], ""
