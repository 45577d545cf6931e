"""Takes the rows out of a JSON document one at a time, so that its size does not matter."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from itertools import chain
from typing import Any

import ijson

from ....models.data.columns import ID_NAMES, TEXT_NAMES, find_column, plain_name
from ....models.data.records import NOT_UTF8, Unreadable, not_an_object, read_ahead
from ....models.data.streams import MAX_ROW_SIZE
from ....models.scorer import ModelError

LIST_KEYS = ("comments", "items", "data", "results", "rows", "records", "messages", "posts")

_END_ARRAY, _END_MAP = ("end_array", None), ("end_map", None)
_DEPTH = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}
_LOOKAHEAD = 100
_BAD_BYTE = "\uffff"
# What real exports hold and yajl, the parser behind ijson, does not take.
_REPAIRS = [
    (re.compile(r'"(?<=\w")\s*:\s*NaN'), '":null'),
    (re.compile("\ufeff(?=[\\[{])"), ""),
    # An escape means the same in a string. In a number it is an error, not a crash of ijson's.
    (re.compile("([0-9]{99})([0-9])"), r"\1\\u003\2"),
    (
        re.compile(r"\\(?:\\|ud[89ab]..\\ud[c-f]..|(ud[89a-f]..))", re.IGNORECASE),
        lambda escape: "\ufffd" if escape[1] else escape[0],  # half an emoji
    ),
]


class JsonRows:
    """Reads a run of arrays, objects and pages. A page is an object that wraps a list of rows."""

    def __init__(self, pieces: Iterable[str], name: str, text: str, lists: Collection[str]) -> None:
        """`lists` are the keys under which a page may have rows, and `text` is a row's text."""
        chunks = ijson.from_iter(self._chunks(pieces))
        self._events = ijson.basic_parse(chunks, multiple_values=True)
        self._name, self._lists = name, lists
        self._text_keys = {plain_name(key) for key in (*TEXT_NAMES, text.partition(".")[0])}
        self._saw_bad_bytes = self._in_page = False

    def __iter__(self) -> Iterator[dict[str, Any] | Unreadable]:
        count = 0
        try:
            for row in chain.from_iterable(self._rows(*event) for event in self._events):
                count += 1
                if self._saw_bad_bytes and _BAD_BYTE in (
                    raw := json.dumps(row, ensure_ascii=False)
                ):
                    yield Unreadable(NOT_UTF8, raw.replace(_BAD_BYTE, "?"))
                else:
                    yield row if type(row) is dict else not_an_object(json.dumps(row))
        except (ijson.JSONError, RecursionError, ArithmeticError) as error:
            cause = "too deep" if type(error) is RecursionError else str(error).partition("\n")[0]
            raise ModelError(
                f"{self._name} is truncated or not valid JSON, after {count:,} rows: {cause}"
            ) from None

    def starts_with_page(self) -> bool:
        with suppress(ModelError):
            list(self)
        return self._in_page

    def _rows(self, event: str, value: Any) -> Iterator[Any]:
        if event == "start_array":
            for item in iter(self._events.__next__, _END_ARRAY):
                yield from self._rows(*item)
        elif event == "start_map":
            yield from self._comment_or_page()
        else:
            yield self._value(event, value)

    def _comment_or_page(self) -> Iterator[Any]:
        members: dict[str, Any] = {}
        is_page, undecided = False, []
        for _, key in iter(self._events.__next__, _END_MAP):
            event, value = next(self._events)
            if event == "start_array" and key in self._lists and not self._is_comment(members):
                items = (self._value(*item) for item in iter(self._events.__next__, _END_ARRAY))
                first, rest = read_ahead(items, _LOOKAHEAD)
                if len(first) == _LOOKAHEAD or any(map(self._has_text, first)):
                    is_page = self._in_page = True
                    yield from chain(first, rest)
                else:  # Rows, unless this object turns out to have a text of its own.
                    members[key] = [*first, *rest]
                    undecided.append(members[key])
            else:
                members[key] = self._value(event, value)
        if undecided and not self._has_text(members):
            is_page = True
            yield from chain(*undecided)
        # A page's own "message" is a status, if it has no id.
        self._in_page = is_page and not self._is_comment(members)
        if not self._in_page:
            yield members

    def _value(self, event: str, value: Any) -> Any:
        if event not in _DEPTH:
            return float(value) if type(value) is Decimal else value
        builder, depth, size = ijson.ObjectBuilder(), 0, 0
        for kind, part in chain([(event, value)], self._events):
            builder.event(kind, float(part) if type(part) is Decimal else part)
            if (size := size + (len(part) + 8 if type(part) is str else 8)) > MAX_ROW_SIZE:
                raise self._too_large()
            if not (depth := depth + _DEPTH.get(kind, 0)):
                break
        return builder.value

    def _is_comment(self, members: dict[str, Any]) -> bool:
        return self._has_text(members) and bool(find_column(members, ID_NAMES))

    def _has_text(self, members: Any) -> bool:
        return type(members) is dict and any(
            plain_name(key) in self._text_keys and type(value) is not list
            for key, value in members.items()
        )

    def _chunks(self, pieces: Iterable[str]) -> Iterator[bytes]:
        """Each ends where an object may, so that no repair is cut in two."""
        held, size = [], 0
        for piece in pieces:
            whole, brace, rest = piece.rpartition("}")
            if brace:
                yield self._repaired("".join([*held, whole, brace]))
                held, size = [], 0
            held.append(rest)
            if (size := size + len(rest)) > MAX_ROW_SIZE:
                raise self._too_large()
        yield self._repaired("".join(held))

    def _repaired(self, text: str) -> bytes:
        text, bad_bytes = re.subn("[\udc80-\udcff]", _BAD_BYTE, text)
        self._saw_bad_bytes |= bool(bad_bytes)
        for pattern, replacement in _REPAIRS:
            text = pattern.sub(replacement, text)
        return text.encode()

    def _too_large(self) -> ModelError:
        return ModelError(f"{self._name} has a row of over {MAX_ROW_SIZE:,} characters")
