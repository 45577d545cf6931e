"""Parquet files, read a batch at a time and only in the columns that can matter."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from ....models.data.columns import find_column
from ....models.data.records import Record
from ....models.data.streams import Source
from ....schemas.errors import UserError
from .mapping import known_names
from .reading import Reading

_BATCH_ROWS = 4096


def read_parquet(source: Source, fields: Mapping[str, str]) -> Reading:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def damaged(error: Exception) -> UserError:
        cause = str(error).strip().partition("\n")[0]
        return UserError(f"{source.name} is truncated or not valid Parquet: {cause}")

    def flattened(table: Any) -> Any:
        """Nested fields become columns named by their dotted paths."""
        while any(map(pa.types.is_struct, table.schema.types)):
            table = table.flatten()
        return table

    def values(column: Any) -> list[Any]:
        if pa.types.is_timestamp(column.type):
            # Python's times stop at microseconds, and the zone changes nothing of the instant.
            column = column.cast(pa.timestamp("us"), safe=False)
        elif pa.types.is_float32(column.type):
            # These are rounded from 2**24 on, so they are refused as ids and times.
            return [math.inf if n and abs(n) >= 2**24 else n for n in column.to_pylist()]
        return column.to_pylist()

    def records() -> Iterator[Record]:
        nonlocal done
        try:
            for batch in file.iter_batches(_BATCH_ROWS, columns=wanted, use_threads=False):
                table = flattened(pa.Table.from_batches([batch]))
                names = table.column_names
                for cells in zip(*map(values, table.columns), strict=True):
                    done += 1
                    yield done, dict(zip(names, cells, strict=False))
        except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
            raise damaged(error) from None

    try:
        file = pq.ParquetFile(source.random_access(), buffer_size=1 << 20, pre_buffer=False)
    except (pa.ArrowException, OSError) as error:
        raise damaged(error) from None
    columns = flattened(file.schema_arrow.empty_table()).column_names
    wanted = sorted(
        {found for name in known_names(fields) if (found := find_column(columns, [name]))}
    )
    done, total = 0, file.metadata.num_rows
    return Reading("Parquet", records(), columns, progress=lambda: done / total if total else 1.0)
