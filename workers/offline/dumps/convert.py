"""Turns one record of a dump into a comment and its labels."""

import hashlib
import json
import math
import re
from typing import Any

from ....models.data.cells import as_id, parser_for
from ....models.data.columns import find_column
from ....schemas.comment import COMMENT_FIELDS, BadMessage, Comment
from ....schemas.wire import dig
from ...core.prepare.debezium import ChangeReader, as_row
from ...core.prepare.documents import Preparer
from ...core.prepare.extended_json import plain_value
from ...core.prepare.fields import WAS_ROUNDED, may_be_rounded
from ...core.prepare.skips import Skip
from ...core.prepare.times import DayFirst, unambiguous
from .exports import DEBEZIUM, Export
from .rows import Rejected, Row, Skipped

_NULL_CELLS = {"", "NULL", "null", "\\N", "NA", "N/A", "#N/A", "None", "<NA>"}
_NULL_CELLS |= {"NaN", "nan", "NaT"}
ROUNDED = re.compile(r"-?\d[.,]\d+[Ee]\+\d+")
"""By a spreadsheet, which may keep as few as six digits."""
_WHOLE_FLOAT = re.compile(r"-?\d+(?:\.0|\.\d+[Ee]\+?\d+|[Ee]\+\d+)")


class Converter:
    def __init__(
        self, export: Export, day_first: DayFirst = unambiguous, *, untyped: bool, html: bool
    ) -> None:
        self._skip, self._unescape, self._untyped = export.skip, export.unescape, untyped
        self._export, self._html = export, html
        self._prepare = Preparer(strict=True, day_first=day_first).prepare
        self._has_events = export is DEBEZIUM

    def use(self, mapping: dict[str, str]) -> None:
        self._mapping = mapping
        # Another column than the export's own, such as Discourse's `raw`, has another format.
        own_text = find_column(
            [mapping.get("text", "")], self._export.fields.get("text", "").split()
        )
        self._text_format = "html" if self._html or (self._export.html and own_text) else None
        self._fields = [pair for pair in mapping.items() if pair[0] in COMMENT_FIELDS]
        self._changes = ChangeReader(dict(self._fields))
        labels = (pair for pair in mapping.items() if pair[0] not in COMMENT_FIELDS)
        self._labels = [(*pair, parser_for(*pair)) for pair in labels]
        self._get = dig if any("." in column for column in mapping.values()) else dict.get

    def convert(
        self, position: int, number: int, record: dict[str, Any]
    ) -> Row | Skipped | Rejected:
        """`number` counts the rows, which unlike lines stay the same however a file is saved."""
        try:
            if isinstance(found := self.read(record), str):
                return Skipped(position, found)
            if isinstance(comment := self._comment(number, found[0]), Skip):
                return Skipped(position, comment.reason.replace("_", " "))
            return Row(position, comment, self._read_labels(found[1]) if self._labels else {})
        except ValueError as error:
            raw = json.dumps(record, ensure_ascii=False, default=str)
            return Rejected(position, str(error), raw.encode(errors="backslashreplace").decode())

    def read(self, record: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]] | str:
        """A comment's fields, with the export's format undone, and its row; or why to skip it."""
        for skip in self._skip:
            if reason := skip(record, self._mapping):
                return reason
        if self._has_events and (change := self._changes.recognise(record)):
            if isinstance(values := self._changes.read(change, dict, None), Skip):
                return values.reason.replace("_", " ")
            record = as_row(change.after)
        else:
            values = {field: self._get(record, column) for field, column in self._fields}
        own_format = record.get("text_format")
        values["text_format"] = own_format if own_format in ("plain", "html") else self._text_format
        if self._unescape and values["text_format"] != "html" and type(values["text"]) is str:
            values["text"] = self._unescape(values["text"])
        return values, record

    def _comment(self, number: int, values: dict[str, Any]) -> Comment | Skip:
        for field, value in values.items():
            if type(value) is dict:
                values[field] = plain_value(value or None)
            elif self._untyped and type(value) is str and field != "text":
                values[field] = _cell(field, value)
        if (found := values.get("id")) in (None, "") or found != found:
            values["id"] = _stable_id(number, values)
        try:
            return self._prepare(values)
        except BadMessage as error:
            optional = re.match(r"bad (\w+_at):", str(error))
            hint = f" (--field {optional[1]}= does without it)" if optional else ""
            raise ValueError(f"{error}{hint}") from None

    def _read_labels(self, record: dict[str, Any]) -> dict[str, float]:
        labels: dict[str, float] = {}
        for label, column, parse in self._labels:
            try:
                if not math.isnan(value := parse(self._get(record, column))):
                    labels[label] = value
            except ValueError as error:
                raise ValueError(f"bad {label}: {error}") from None
        return labels


def _cell(field: str, cell: str) -> str | None:
    """An id or a time, the same after a trip through a spreadsheet or a column of floats."""
    text = cell.strip()
    is_float = not field.endswith("_at") and _WHOLE_FLOAT.fullmatch(text)
    if ROUNDED.fullmatch(text) or (is_float and may_be_rounded(float(text))):
        raise ValueError(f"bad {field}: {WAS_ROUNDED}")
    # As a community, NA is more likely North America.
    return None if text in _NULL_CELLS and (field, text) != ("community", "NA") else as_id(text)


def _stable_id(number: int, values: dict[str, Any]) -> str:
    """The number tells repeated comments apart, and the contents tell files apart."""
    text = str(values["text"]).replace("\r\n", "\n")
    identity = f"{number} {values.get('author_id')} {text}".encode(errors="replace")
    return hashlib.blake2b(identity, digest_size=8).hexdigest()
