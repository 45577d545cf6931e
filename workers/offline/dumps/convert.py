"""Turns one record of a dump into a comment and its labels."""

import hashlib
import json
import math
import re
from typing import Any

from ....models.data.columns import plain_name
from ....models.data.sheet import as_id, as_text, parse_label
from ....schemas.comment import COMMENT_FIELDS, BadMessage, Comment
from ....schemas.wire import dig
from ...core.prepare.documents import Preparer
from ...core.prepare.fields import WAS_ROUNDED, may_be_rounded
from ...core.prepare.times import DayFirst
from .exports import Export
from .rows import Rejected, Row, Skipped

_NAME_FIELDS = ("id", "author_id", "community")
_TIME_FIELDS = ("created_at", "updated_at")
_NULL_CELLS = {"", "NULL", "null", "\\N", "NA", "N/A", "#N/A", "None", "<NA>"}
_NULL_CELLS |= {"NaN", "nan", "NaT"}
ROUNDED = re.compile(r"-?\d[.,]\d+[Ee]\+\d+")
"""By a spreadsheet, which may keep as few as six digits."""
_WHOLE_FLOAT = re.compile(r"-?\d+(?:\.0|\.\d+[Ee]\+?\d+|[Ee]\+\d+)")
_DECISIONS = {
    **dict.fromkeys(["removed", "remove", "deleted", "delete", "rejected", "reject"], 1.0),
    **dict.fromkeys(["blocked", "block", "hidden", "spam", "trash", "uphold", "upheld"], 1.0),
    **dict.fromkeys(["kept", "keep", "approved", "approve", "accepted", "published"], 0.0),
    **dict.fromkeys(["allowed", "allow", "visible", "ok", "pardon", "pardoned"], 0.0),
    **dict.fromkeys(["pending", "unreviewed", "post-trashed"], math.nan),
}
_ASKS_IF_KEPT = re.compile(
    "(?<!un)(?<!dis)(?<!not)(?<!in)(approv|accept|allow|keep|kept|publish|visible)"
)


class Converter:
    def __init__(self, export: Export, day_first: DayFirst, *, untyped: bool, html: bool) -> None:
        self._skip, self._unescape, self._untyped = export.skip, export.unescape, untyped
        self._text_format = "html" if html or export.html else None
        self._prepare = Preparer(strict=True, day_first=day_first).comment

    def use(self, mapping: dict[str, str]) -> None:
        self._mapping = mapping
        self._names = [(field, mapping[field]) for field in _NAME_FIELDS if field in mapping]
        self._times = [(field, mapping[field]) for field in _TIME_FIELDS if field in mapping]
        self._labels = [pair for pair in mapping.items() if pair[0] not in COMMENT_FIELDS]
        self._get = dig if any("." in column for column in mapping.values()) else dict.get
        self._true_means_kept = bool(_ASKS_IF_KEPT.search(plain_name(mapping.get("decision", ""))))

    def convert(
        self, position: int, number: int, record: dict[str, Any]
    ) -> Row | Skipped | Rejected:
        """`number` counts the rows, which unlike lines stay the same however a file is saved."""
        if self._skip and (reason := self._skip(record, self._mapping)):
            return Skipped(position, reason)
        try:
            comment = self._comment(number, record)
            return Row(position, comment, self._read_labels(record) if self._labels else {})
        except ValueError as error:
            return Rejected(position, str(error), _as_json(record))

    def _comment(self, number: int, record: dict[str, Any]) -> Comment:
        get = self._get
        text = get(record, self._mapping["text"])
        own_format = record.get("text_format")
        text_format = own_format if own_format in ("plain", "html") else self._text_format
        if self._unescape and text_format != "html" and type(text) is str:
            text = self._unescape(text)
        values = {"text": text, "text_format": text_format}
        for field, column in self._names:
            value = get(record, column)
            if isinstance(value, dict | list):
                raise ValueError(
                    f"bad {field}: it is an object or a list, so name a value inside it"
                )
            if self._untyped:
                value = _name_in_cell(field, value)
            values[field] = value.decode() if isinstance(value, bytes) else value
        if (found := values.get("id")) in (None, "") or found != found:
            values["id"] = _stable_id(number, values)
        for field, column in self._times:
            if (value := get(record, column)) and str(value).strip() not in _NULL_CELLS:
                values[field] = value
                if type(value) is str and "E+" in value and ROUNDED.fullmatch(value):
                    raise ValueError(f"bad {field}: {WAS_ROUNDED}")
        try:
            return self._prepare(values)
        except BadMessage as error:
            for field in _TIME_FIELDS:
                if str(error).startswith(f"bad {field}"):
                    raise ValueError(f"{error} (--field {field}= does without it)") from None
            raise

    def _read_labels(self, record: dict[str, Any]) -> dict[str, float]:
        labels: dict[str, float] = {}
        for label, column in self._labels:
            cell = self._get(record, column)
            try:
                value = self._decision(cell) if label == "decision" else parse_label(cell)
            except ValueError as error:
                raise ValueError(f"bad {label}: {error}") from None
            if not math.isnan(value):
                labels[label] = value
        return labels

    def _decision(self, cell: Any) -> float:
        if (value := _DECISIONS.get(as_text(cell).strip().casefold())) is not None:
            return value
        try:
            value = parse_label(cell)
        except ValueError:
            raise ValueError("it must be removed or kept, true or false, or 1 or 0") from None
        return 1 - value if self._true_means_kept else value


def _name_in_cell(field: str, cell: Any) -> str | None:
    """An id, the same after a trip through a spreadsheet or a column of floats."""
    text = as_text(cell).strip()
    if ROUNDED.fullmatch(text) or (_WHOLE_FLOAT.fullmatch(text) and may_be_rounded(float(text))):
        raise ValueError(f"bad {field}: {WAS_ROUNDED}")
    # As a community, NA is more likely North America.
    return None if text in _NULL_CELLS and (field, text) != ("community", "NA") else as_id(text)


def _stable_id(number: int, values: dict[str, Any]) -> str:
    """The number tells repeated comments apart, and the contents tell files apart."""
    text = str(values["text"]).replace("\r\n", "\n")
    identity = f"{number} {values.get('author_id')} {text}".encode(errors="replace")
    return hashlib.blake2b(identity, digest_size=8).hexdigest()


def _as_json(record: dict[str, Any]) -> str:
    raw = json.dumps(record, ensure_ascii=False, default=str)
    return raw.encode(errors="backslashreplace").decode()
