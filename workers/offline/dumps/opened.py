"""A dump's rows as its file has them, and what its first rows say about its columns."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path
from typing import Any

from ....models.data.columns import listed
from ....models.data.records import Record, Unreadable, read_ahead
from ....models.data.streams import Source
from ....schemas.errors import UserError
from ...core.prepare.debezium import column_of
from .changes import change_columns
from .exports import DEBEZIUM, recognise
from .formats import read_contents
from .mapping import check_fields, columns_of

_SAMPLE_ROWS = 1000


class OpenedDump(closing["OpenedDump"]):
    """Iterable once. Raises ModelError for a file that cannot be read."""

    def __init__(self, path: Path, fields: Mapping[str, str], more: Sequence[str] = ()) -> None:
        super().__init__(self)
        check_fields(fields)
        with ExitStack() as on_failure:
            self.source = on_failure.enter_context(
                Source(path, fields.get("encoding"), several=True)
            )
            self.contents = contents = read_contents(self.source, fields, more)
            first, self._rest = read_ahead(contents.records, _SAMPLE_ROWS)
            on_failure.pop_all()
        self.name, self.has_more = self.source.name, bool(self._rest)
        self.export = contents.export or recognise(_readable(first))
        self._sample = list(self._comments(first))
        self.first_rows = _readable(self._sample)
        self.columns = {column: {} for column in contents.columns or ()}
        self.columns |= (change_columns if self.export is DEBEZIUM else columns_of)(self.first_rows)
        self.fields = fields
        if self.export is DEBEZIUM:
            self.fields = {field: column_of(path) for field, path in fields.items()}

    def __iter__(self) -> Iterator[Record]:
        return chain(self._sample, self._comments(self._rest))

    def close(self) -> None:
        self.source.close()

    def lists_of_rows(self) -> list[str]:
        """The columns that hold lists of objects."""
        return [
            column
            for column, cells in self.columns.items()
            if any(type(cell) is list and cell and type(cell[0]) is dict for cell in cells.values())
        ]

    def refuse_without_text(self) -> None:
        """For a file in which no text column was found. One of no rows or columns is only empty."""
        if (
            not self.columns
            and self._sample
            and isinstance(first := self._sample[0][1], Unreadable)
        ):
            at = self._sample[0][0]
            raise UserError(f"{self.name} has no readable rows. At {at}: {first.cause}")
        if lists := self.lists_of_rows():
            raise UserError(
                f"cannot tell where the comments of {self.name} are: pass --rows with their list, "
                f"one of {listed(lists)}, or --field text=COLUMN. It has {listed(self.columns)}"
            )
        if self.columns or self._sample:
            raise UserError(
                f"cannot tell which column of {self.name} is the text: pass --field text=COLUMN. "
                f"It has {listed(self.columns)}"
            )

    def refuse_empty_texts(self, column: str, texts: Sequence[Any]) -> None:
        if texts and all(type(text) is str and not text.strip() for text in texts):
            raise UserError(
                f"every text in {self.name} is empty, in the column {column!r}. If they are "
                f"elsewhere, pass --field text=COLUMN. It has {listed(self.columns)}"
            )

    def _comments(self, records: Iterable[Record]) -> Iterator[Record]:
        """Replies share the position of the row that holds them."""
        comments = self.export.comments
        for position, record in records:
            for comment in comments(record) if type(record) is dict else [record]:
                yield position, comment


def _readable(records: Iterable[Record]) -> list[dict[str, Any]]:
    return [record for _, record in records if not isinstance(record, Unreadable)]
