"""A dump as a stream of comments, with every row accounted for."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any

from ....models.data.columns import find_column, listed
from ....models.data.records import Unreadable
from ....models.scorer import ModelError
from ....schemas.comment import BadMessage
from ....schemas.errors import UserError
from ....schemas.wire import dig
from ...core.prepare.times import puts_day_first
from .convert import Converter
from .exports import ANY_OTHER, DEBEZIUM
from .json_rows import PAGE_ID
from .mapping import DATE_ORDERS, choose_columns, columns_of, likely_columns, usual_columns
from .opened import OpenedDump
from .rows import Rejected, Row, Skipped

_MOST_KEYS, _MOST_SHAPES = 10_000, 1000
_SPARSE_FIELDS = ("updated_at", "author_tags", "decision")
"""Fields that a long run of rows may lack."""
_COSTS = {
    "author_id": "No comment has an author, so nobody can be escalated",
    "created_at": "No comment has a time, so old offences count as new",
}


class Dump(closing["Dump"]):
    """Iterable once. Damage to the file raises UserError after the rows before it were yielded."""

    format: str
    mapping: dict[str, str]
    """The column that each field is read from. In JSON it grows if a usual key first comes late."""

    def __init__(self, path: Path, file: OpenedDump, html: bool) -> None:
        super().__init__(self)
        self._path, self._file, fields = path, file, file.fields
        self.format = file.export.name.format(file.contents.format)
        columns = dict(file.columns)
        if file.has_more and file.contents.columns is None:
            sparse = filter(None, map(fields.get, _SPARSE_FIELDS))
            columns |= {path: {} for path in sparse if not find_column(columns, [path])}
        self.mapping = (
            choose_columns(file.name, columns, fields, file.export.fields) if file.columns else {}
        )
        self._day_first, self._position = DATE_ORDERS.get(fields.get("date_order", "")), 0
        self._lacking = [field for field in _COSTS if fields.get(field) != ""]
        self._comments, self._saw_text, self._unread = 0, False, dict[str, None]()
        untyped = file.contents.untyped
        self._converter = Converter(file.export, self._is_day_first, untyped=untyped, html=html)
        self._converter.use(self.mapping)
        if "text" not in self.mapping:
            file.refuse_without_text()
        elif not file.has_more:
            with suppress(BadMessage):  # That row is rejected in its turn.
                found = map(self._converter.read, file.first_rows)
                texts = [each[0].get("text") for each in found if not isinstance(each, str)]
                file.refuse_empty_texts(self.mapping["text"], texts)
        self._rows = self._convert()

    def __iter__(self) -> Iterator[Row | Skipped | Rejected]:
        return self._rows

    def progress(self) -> float | None:
        """The fraction of the file read so far, or None for stdin."""
        return self._file.contents.progress() if self._file.source.can_reopen else None

    def notes(self) -> list[str]:
        """What the user should know of the rows read so far: what was left out or not found."""
        file, notes = self._file, list(self._file.contents.notes)
        if self._comments == 1 and file.export is ANY_OTHER and (lists := file.lists_of_rows()):
            notes.append(f"It is one comment. To read a list in it, pass --rows: {listed(lists)}")
        for field in self._lacking if self._comments else ():
            likely = likely_columns(field, file.columns, self.mapping)
            hint = f". Likely columns: {listed(likely)}" if likely else ""
            notes.append(f"{_COSTS[field]}. If the dump has it, pass --field {field}=COLUMN{hint}")
        return [*notes, *self._unread]

    def close(self) -> None:
        """Needed only by a caller that stops before the end."""
        self._file.close()

    def _convert(self) -> Iterator[Row | Skipped | Rejected]:
        file, converter = self._file, self._converter
        keys, may_grow = set[str]().union(*file.first_rows), not file.contents.columns
        shapes = set[tuple[str, ...]]()
        with file, _as_user_error():
            for number, (self._position, record) in enumerate(file):
                if isinstance(record, Unreadable):
                    if file.export is DEBEZIUM and record.raw == "null":
                        yield Skipped(self._position, "tombstone")
                    else:
                        yield Rejected(self._position, *record)
                    continue
                if may_grow and not keys.issuperset(record) and len(keys) < _MOST_KEYS:
                    keys.update(record)
                    self.mapping |= usual_columns(columns_of([record]), file.fields, self.mapping)
                    converter.use(self.mapping)
                if type(row := converter.convert(self._position, number, record)) is Row:
                    self._comments += 1
                    self._saw_text = self._saw_text or bool(row.comment.text.strip())
                    if self._lacking:
                        self._lacking = [f for f in self._lacking if not getattr(row.comment, f)]
                    if (
                        may_grow
                        and (shape := tuple(record)) not in shapes
                        and len(shapes) < _MOST_SHAPES
                    ):
                        shapes.add(shape)
                        self._note_unread(record)
                yield row
        if self._comments and not self._saw_text:
            file.refuse_empty_texts(self.mapping["text"], [""])

    def _note_unread(self, record: dict[str, Any]) -> None:
        """A row that lacks a key which is being read may hold that field elsewhere."""
        file, read = self._file, self.mapping
        if read.get("community") == PAGE_ID and record.get(PAGE_ID) is None:
            self._unread["Rows that no chat's `id` comes before have no community"] = None
        lacked = [f for f in _COSTS if f in read and read[f].partition(".")[0] not in record]
        if lacked and file.export is ANY_OTHER:
            found = usual_columns(columns_of([record]), file.fields, {})
            for field in (f for f in lacked if found.get(f, read[f]) != read[f]):
                note = f"Some rows have {field} in {listed([found[field]])}, which was not read"
                self._unread[f"{note}. Files that differ can be named one by one"] = None

    def _is_day_first(self, text: str) -> bool:
        """The file's first date that can be read only one way settles it for all."""
        if self._day_first is None:
            hints = map(puts_day_first, chain(self._all_dates(), [text]))
            self._day_first = next((hint for hint in hints if hint is not None), None)
        if self._day_first is None:
            raise UserError(
                f"{self._file.name}, at {self._position}: {text!r} could have the day or the "
                "month first. Pass --field date_order=day-first or date_order=month-first"
            )
        return self._day_first

    def _all_dates(self) -> Iterator[Any]:
        """A file is opened again to look ahead. Of a pipe, only its first rows are seen twice."""
        columns = [column for field, column in self.mapping.items() if field.endswith("_at")]
        yield from (dig(row, column) for row in self._file.first_rows for column in columns)
        if self._file.has_more and self._file.source.can_reopen:
            with suppress(ModelError), OpenedDump(self._path, self._file.fields) as again:
                yield from (dig(row, column) for _, row in again for column in columns)


def read_dump(path: Path, fields: Mapping[str, str] = {}, html: bool = False) -> Dump:
    """Opens a file, a folder or stdin (`Path("-")`), and finds its format and columns.

    `fields` names the column or dotted path of any of a comment's fields, of a label, or of a
    moderator's `decision`. It may also give `date_order`, `rows` and `encoding`. `html` reads the
    texts as HTML in formats that do not say so.
    """
    with _as_user_error(), ExitStack() as on_failure:
        dump = Dump(path, on_failure.enter_context(OpenedDump(path, fields)), html)
        on_failure.pop_all()
        return dump


@contextmanager
def _as_user_error() -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        raise UserError(str(error)) from None
