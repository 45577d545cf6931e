"""Parquet files, read a batch at a time and only in the columns that can matter."""

import math
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ....models.data.columns import find_column
from ....models.data.streams import Source
from ....models.scorer import ModelError

_BATCH_ROWS, _BATCH_BYTES = 256, 1 << 22


class ParquetRows:
    def __init__(self, source: Source, names: Iterable[str]) -> None:
        self._name, self._done = source.name, 0
        with self._explained():
            # Through a Python file, each page would be in memory twice.
            name = getattr(file := source.seekable, "name", None)
            file = pa.OSFile(os.fsencode(name)) if type(name) is str else file
            self._file = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        self.columns = _flattened(self._file.schema_arrow.empty_table()).column_names
        self._wanted = sorted({found for n in names if (found := find_column(self.columns, [n]))})

    def __iter__(self) -> Iterator[dict[str, Any]]:
        with self._explained():
            for batch in self._batches():
                table = _flattened(pa.Table.from_batches([batch]))
                names = table.column_names
                for cells in zip(*map(_values, table.columns), strict=True):
                    self._done += 1
                    yield dict(zip(names, cells, strict=False))

    def progress(self) -> float:
        return self._done / total if (total := self._file.metadata.num_rows) else 1.0

    def _batches(self) -> Iterator[pa.RecordBatch]:
        pool = pa.default_memory_pool()  # It keeps freed pages, which can be 100 MB each.
        for group in range(self._file.num_row_groups):
            read = partial(
                self._file.iter_batches, row_groups=[group], columns=self._wanted, use_threads=False
            )
            # A repeated text is stored once, so the stored size alone can mislead.
            first_row = sum(batch.nbytes for batch in islice(read(1), 1))
            stored = self._file.metadata.row_group(group)
            row_bytes = max(first_row, stored.total_byte_size // max(stored.num_rows, 1), 1)
            pool.release_unused()
            for batch in read(min(_BATCH_ROWS, _BATCH_BYTES // row_bytes + 1)):
                if batch.nbytes > _BATCH_BYTES // 2:
                    pool.release_unused()
                yield batch

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise ModelError(f"{self._name} is truncated or not valid Parquet: {cause}") from None


def _flattened(table: pa.Table) -> pa.Table:
    """Nested fields become columns named by their dotted paths."""
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table


def _values(column: Any) -> list[Any]:
    if pa.types.is_timestamp(column.type):
        # Python's times stop at microseconds, and the zone changes nothing of the instant.
        column = column.cast(pa.timestamp("us"), safe=False)
    elif pa.types.is_float32(column.type):
        # These are rounded from 2**24 on, so they are refused as ids and times.
        return [math.inf if n and abs(n) >= 2**24 else n for n in column.to_pylist()]
    return column.to_pylist()
