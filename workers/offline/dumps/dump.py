"""A dump as a stream of comments, with every row accounted for."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any

from ....models.data.columns import find_column
from ....models.data.records import Record, Unreadable, read_ahead
from ....models.data.streams import Source
from ....models.scorer import ModelError
from ....schemas.errors import UserError
from ....schemas.wire import dig
from ...core.prepare.debezium import column_of
from ...core.prepare.times import puts_day_first
from .changes import change_columns
from .convert import Converter
from .exports import DEBEZIUM, recognise
from .formats import read_contents
from .mapping import DATE_ORDERS, check_fields, choose_columns, leaf_paths, usual_columns
from .rows import Rejected, Row, Skipped

_SAMPLE_ROWS = 1000
_MOST_KEYS = 10_000
_SPARSE_FIELDS = ("updated_at", "decision")
"""Fields that a long run of rows may lack."""


class Dump(closing["Dump"]):
    """Iterable once. Damage to the file raises UserError after the rows before it were yielded."""

    format: str
    mapping: dict[str, str]
    """The column that each field is read from. In JSON it grows if a usual key first comes late."""

    def __init__(self, path: Path, source: Source, fields: Mapping[str, str], html: bool) -> None:
        super().__init__(self)
        self._path, self._source, self._fields = path, source, fields
        self._contents = contents = read_contents(source, fields)
        first, self._rest = read_ahead(contents.records, _SAMPLE_ROWS)
        self._export = export = contents.export or recognise(_readable(first))
        self._sample = list(self._comments(first))
        self.format = export.name.format(contents.format)
        columns_in = leaf_paths
        if export is DEBEZIUM:
            self._fields, columns_in = {f: column_of(c) for f, c in fields.items()}, change_columns
        self.mapping = self._choose_mapping(contents.columns or columns_in(_readable(self._sample)))
        self._day_first, self._position = DATE_ORDERS.get(fields.get("date_order", "")), 0
        self._converter = Converter(export, self._is_day_first, untyped=contents.untyped, html=html)
        self._rows = self._convert()

    def __iter__(self) -> Iterator[Row | Skipped | Rejected]:
        return self._rows

    def progress(self) -> float | None:
        """The fraction of the file read so far, or None for stdin."""
        return None if self._source.progress() is None else self._contents.progress()

    def close(self) -> None:
        """Needed only by a caller that stops before the end."""
        self._source.close()

    def _comments(self, records: Iterable[Record]) -> Iterator[Record]:
        """Replies share the position of the row that holds them."""
        for position, record in records:
            for comment in self._export.comments(record) if type(record) is dict else [record]:
                yield position, comment

    def _choose_mapping(self, columns: list[str]) -> dict[str, str]:
        name, fields = self._source.name, self._fields
        if not columns and not self._sample:
            return {}
        position, first = self._sample[0] if self._sample else (0, None)
        if not columns and isinstance(first, Unreadable):
            raise UserError(f"{name} has no readable rows. At {position}: {first.cause}")
        if self._contents.columns is None and len(self._sample) >= _SAMPLE_ROWS:
            sparse = filter(None, map(fields.get, _SPARSE_FIELDS))
            columns = columns + [path for path in sparse if not find_column(columns, [path])]
        return choose_columns(name, columns, fields, self._export.fields or {})

    def _convert(self) -> Iterator[Row | Skipped | Rejected]:
        converter, keys = self._converter, set[str]().union(*_readable(self._sample))
        may_grow = not (self._contents.columns or self._export.fields)
        converter.use(self.mapping)
        with self._source, _as_user_error():
            rows = chain(self._sample, self._comments(self._rest))
            for number, (self._position, record) in enumerate(rows):
                if isinstance(record, Unreadable):
                    if self._export is DEBEZIUM and record.raw == "null":
                        yield Skipped(self._position, "tombstone")
                    else:
                        yield Rejected(self._position, *record)
                    continue
                if may_grow and not keys.issuperset(record) and len(keys) < _MOST_KEYS:
                    keys.update(record)
                    self.mapping |= usual_columns(leaf_paths([record]), self._fields, self.mapping)
                    converter.use(self.mapping)
                yield converter.convert(self._position, number, record)

    def _is_day_first(self, text: str) -> bool:
        """The file's first date that can be read only one way settles it for all."""
        if self._day_first is None:
            hints = map(puts_day_first, chain(self._all_dates(), [text]))
            self._day_first = next((hint for hint in hints if hint is not None), None)
        if self._day_first is None:
            raise UserError(
                f"{self._source.name}, at {self._position}: {text!r} could have the day or the "
                "month first. Pass --field date_order=day-first or date_order=month-first"
            )
        return self._day_first

    def _all_dates(self) -> Iterator[Any]:
        """A file is opened again to look ahead. Of a pipe, only the sample can be seen twice."""
        columns = [column for field, column in self.mapping.items() if field.endswith("_at")]
        yield from (dig(record, column) for _, record in self._sample for column in columns)
        if self.progress() is not None:
            with Source(self._path) as source, suppress(ModelError):
                records = self._comments(read_contents(source, self._fields).records)
                yield from (dig(record, column) for _, record in records for column in columns)


def read_dump(path: Path, fields: Mapping[str, str] = {}, html: bool = False) -> Dump:
    """Opens a dump, or stdin for `Path("-")`, and finds its format and columns from its contents.

    `fields` names the column or dotted path of any of a comment's fields, of a label, or of a
    moderator's `decision`. `html` reads the texts as HTML in formats that do not say so.
    """
    check_fields(fields)
    with _as_user_error(), ExitStack() as on_failure:
        dump = Dump(path, on_failure.enter_context(Source(path)), fields, html)
        on_failure.pop_all()
        return dump


def _readable(records: Iterable[Record]) -> list[dict[str, Any]]:
    return [record for _, record in records if not isinstance(record, Unreadable)]


@contextmanager
def _as_user_error() -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        raise UserError(str(error)) from None
