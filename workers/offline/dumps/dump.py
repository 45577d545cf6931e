"""A dump as a stream of comments, with every row accounted for."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from types import MappingProxyType
from typing import Any, Self

from ....models.data.columns import find_column
from ....models.data.records import Record, Unreadable, read_ahead
from ....models.data.streams import Source
from ....models.scorer import ModelError
from ....schemas.errors import UserError
from ....schemas.wire import dig
from .convert import Converter
from .dates import DateOrder
from .formats import read_any, with_reddit_rules
from .mapping import (
    DATE_ORDER,
    SPARSE_FIELDS,
    check_fields,
    choose_columns,
    leaf_paths,
    usual_columns,
)
from .rows import Rejected, Row, Skipped

_SAMPLE_ROWS = 1000
_MOST_KEYS = 10_000


class Dump:
    """Iterable once. Damage to the file raises UserError after the rows before it were yielded."""

    format: str
    mapping: dict[str, str]
    """The column that each field is read from. In JSON it grows if a usual key first comes late."""

    def __init__(self, path: Path, source: Source, fields: Mapping[str, str], html: bool) -> None:
        self._path, self._source, self._fields = path, source, fields
        reading = read_any(source, fields)
        self._sample, self._rest = read_ahead(
            reading.records, _SAMPLE_ROWS, (UserError, ModelError)
        )
        readable = [record for _, record in self._sample if not isinstance(record, Unreadable)]
        columns = reading.columns or leaf_paths(readable)
        self._reading = reading = with_reddit_rules(reading, columns)
        self.format = reading.format
        self.mapping = self._choose_mapping(columns)
        self._keys = None if reading.columns or reading.mapping else set[str]().union(*readable)
        dates = DateOrder(source.name, fields.get(DATE_ORDER), self._all_dates)
        self._converter = Converter(reading, self.mapping, dates, html=html)
        self._rows = self._convert()

    def __iter__(self) -> Iterator[Row | Skipped | Rejected]:
        return self._rows

    def progress(self) -> float | None:
        """The fraction of the file read so far, or None for stdin."""
        fraction = self._source.progress()
        return (
            self._reading.progress()
            if fraction is not None and self._reading.progress
            else fraction
        )

    def close(self) -> None:
        """Needed only by a caller that stops before the end."""
        self._source.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _choose_mapping(self, columns: list[str]) -> dict[str, str]:
        name, fields = self._source.name, self._fields
        if not columns and not self._sample:
            return {}
        if not columns and isinstance(first := self._sample[0][1], Unreadable):
            position = self._sample[0][0]
            raise UserError(f"{name} has no readable rows. At {position}: {first.cause}")
        if self._reading.columns is None and len(self._sample) == _SAMPLE_ROWS:
            sparse = filter(None, map(fields.get, SPARSE_FIELDS))
            columns = columns + [path for path in sparse if not find_column(columns, [path])]
        return choose_columns(name, columns, fields, self._reading.mapping)

    def _convert(self) -> Iterator[Row | Skipped | Rejected]:
        convert, keys = self._converter.convert, self._keys
        with self._source, _as_user_error():
            for number, (position, record) in enumerate(chain(self._sample, self._rest)):
                if isinstance(record, Unreadable):
                    yield Rejected(position, *record)
                    continue
                if keys is not None and not keys.issuperset(record) and len(keys) < _MOST_KEYS:
                    keys.update(record)
                    self.mapping |= usual_columns(leaf_paths([record]), self._fields, self.mapping)
                    self._converter.use(self.mapping)
                yield convert(position, number, record)

    def _all_dates(self) -> Iterator[Any]:
        """A file is opened again to look ahead. Of a pipe, only the sample can be seen twice."""
        yield from self._dates_in(self._sample)
        if self._source.progress() is not None:
            with Source(self._path) as source, suppress(UserError, ModelError):
                yield from self._dates_in(read_any(source, self._fields).records)

    def _dates_in(self, records: Iterable[Record]) -> Iterator[Any]:
        columns = [column for field, column in self.mapping.items() if field.endswith("_at")]
        return (dig(record, column) for _, record in records for column in columns)


def read_dump(
    path: Path, fields: Mapping[str, str] = MappingProxyType({}), html: bool = False
) -> Dump:
    """Opens a dump, or stdin for `Path("-")`, and finds its format and columns from its contents.

    `fields` names the column or dotted path of any of a comment's fields, of a label, or of a
    moderator's `decision`. `html` reads the texts as HTML in formats that do not say so.
    """
    check_fields(fields)
    with _as_user_error():
        source = Source(path)
        try:
            return Dump(path, source, fields, html)
        except BaseException:
            source.close()
            raise


@contextmanager
def _as_user_error() -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        raise UserError(str(error)) from None
