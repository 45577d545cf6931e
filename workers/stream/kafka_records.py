"""The records that the worker reads and writes, and a lenient parser on aiokafka's private one."""

from typing import Any, cast

from aiokafka import ConsumerRecord, TopicPartition
from aiokafka.consumer import fetcher
from aiokafka.record import default_records, memory_records

_PythonBatch: Any = default_records._DefaultRecordBatchPy
_PythonRecords: Any = memory_records._MemoryRecordsPy


Fetched = tuple[TopicPartition, ConsumerRecord[bytes, bytes]]
Outgoing = tuple[bytes | None, Any, list[tuple[str, bytes | None]]]
"""Key, value and headers. A value that is a dict is sent as JSON."""


def size_of(record: ConsumerRecord[bytes, bytes]) -> int:
    size = len(record.key or b"") + len(record.value or b"")
    for name, value in record.headers:
        size += len(name) + len(value or b"")
    return size


class _Bytes(bytearray):
    def __getitem__(self, place: Any) -> Any:
        found = super().__getitem__(place)
        return _Bytes(found) if isinstance(place, slice) else found

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)


class _Batch(_PythonBatch):
    def _maybe_uncompress(self) -> None:
        super()._maybe_uncompress()
        self._buffer = _Bytes(self._buffer)


class _Records(_PythonRecords):
    def next_batch(self) -> Any:
        raw, batch = self._next_slice, super().next_batch()
        return _Batch(raw) if batch.producer_id is not None else batch


def parse_headers_leniently() -> None:
    """For the rest of this process, reads header names that are not UTF-8.

    A broker accepts them and aiokafka does not, so one would otherwise stop its partition for good.
    """
    cast(Any, fetcher).MemoryRecords = _Records
