"""Turns one record of a dump into a comment and its labels."""

import hashlib
import json
import math
import re
from collections.abc import Callable
from typing import Any

from pydantic import TypeAdapter, ValidationError

from ....models.data.columns import plain_name
from ....models.data.records import is_text
from ....models.data.sheet import as_id, as_text, parse_label
from ....schemas.comment import (
    COMMENT_FIELDS,
    COMMENT_VALIDATOR,
    WAS_ROUNDED,
    Comment,
    Time,
    make_comment,
    may_be_rounded,
)
from ....schemas.wire import dig
from .dates import Dates
from .reading import Reading
from .rows import Rejected, Row, Skipped

_NAME_FIELDS = ("id", "author_id", "community")
_TIME_FIELDS = ("created_at", "updated_at")
_PLAUSIBLE_YEARS = range(1980, 2200)
# Taken as one author, these would gather the strikes of everyone who has no name.
_NOBODY = frozenset(["", "[deleted]"])
_NULL_CELLS = _NOBODY | {"NULL", "null", "\\N", "NA", "N/A", "#N/A", "None", "<NA>"}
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

_validate_time = TypeAdapter(Time).validate_python


class Converter:
    def __init__(
        self,
        reading: Reading,
        mapping: dict[str, str],
        plain_text: Callable[[str], str] | None,
        dates: Dates,
    ) -> None:
        self._skip_reason, self._plain_text, self._dates = reading.skip_reason, plain_text, dates
        self._nulls = _NULL_CELLS if reading.untyped else _NOBODY
        self.use(mapping)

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
        if self._skip_reason and (reason := self._skip_reason(record)):
            return Skipped(position, reason)
        try:
            comment = self._comment(position, number, record)
            return Row(position, comment, self._read_labels(record) if self._labels else {})
        except ValueError as error:
            return Rejected(position, str(error), _as_json(record))

    def _comment(self, position: int, number: int, record: dict[str, Any]) -> Comment:
        get, nulls = self._get, self._nulls
        text = get(record, self._mapping["text"])
        if self._plain_text and type(text) is str:
            text = self._plain_text(text)
        values = {"text": text}
        for field, column in self._names:
            value = get(record, column)
            if type(value) is not str or not value.isalnum():
                value = _name(field, value)
            # As a community, NA is more likely North America.
            if value not in nulls or (field == "community" and value == "NA"):
                values[field] = value
        if "id" not in values:
            values["id"] = _stable_id(number, values)
        for field, column in self._times:
            if value := get(record, column):
                values[field] = value
                if type(value) is str and "E+" in value and ROUNDED.fullmatch(value):
                    raise ValueError(f"bad {field}: {WAS_ROUNDED}")
        try:
            comment = COMMENT_VALIDATOR.validate_python(values)
            created, updated = comment.created_at, comment.updated_at
            # Digits such as 20240102100000 also read as epoch milliseconds, centuries away.
            if (
                (not created or created.year in _PLAUSIBLE_YEARS)
                and (not updated or updated.year in _PLAUSIBLE_YEARS)
                and is_text(comment.text)
            ):
                return comment
        except ValidationError:
            pass  # The slower way reads other spellings of dates, and names what is wrong.
        for field in values.keys() & _TIME_FIELDS:
            values[field] = self._time(field, values[field], position)
        return make_comment(values)

    def _time(self, field: str, value: Any, position: int) -> Any:
        if str(value).strip() in _NULL_CELLS:
            return None
        try:
            time = self._dates.read(value, position)
            return time if time is None else _validate_time(time)
        except ValueError as error:
            cause = "not a real date" if isinstance(error, ValidationError) else error
            raise ValueError(f"bad {field}: {cause} (--field {field}= does without it)") from None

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


def _name(field: str, value: Any) -> str:
    """An id as text, the same after a trip through a spreadsheet or a column of floats."""
    if value is None or value != value:  # NaN
        return ""
    if type(value) is int:
        return str(value)
    if isinstance(value, dict | list):
        raise ValueError(f"bad {field}: it is an object or a list, so name a value inside it")
    text = as_text(value.decode() if isinstance(value, bytes) else value).strip()
    is_float = type(value) is float or _WHOLE_FLOAT.fullmatch(text)
    if ("+" in text and ROUNDED.fullmatch(text)) or (is_float and may_be_rounded(float(text))):
        raise ValueError(f"bad {field}: {WAS_ROUNDED}")
    return as_id(text)


def _stable_id(number: int, values: dict[str, Any]) -> str:
    """The number tells repeated comments apart, and the contents tell files apart."""
    text = str(values["text"]).replace("\r\n", "\n")
    identity = f"{number} {values.get('author_id')} {text}".encode(errors="replace")
    return hashlib.blake2b(identity, digest_size=8).hexdigest()


def _as_json(record: dict[str, Any]) -> str:
    raw = json.dumps(record, ensure_ascii=False, default=str)
    return raw.encode(errors="backslashreplace").decode()
