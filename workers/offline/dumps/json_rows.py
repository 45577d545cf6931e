"""Takes the rows out of a JSON document one at a time, so that its size does not matter."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from itertools import chain
from typing import Any

import ijson

from ....models.data.columns import ID_NAMES, TEXT_NAMES, find_column, listed, plain_name
from ....models.data.records import NOT_UTF8, Unreadable, is_text, not_an_object, read_ahead
from ....models.data.streams import MAX_ROW_SIZE
from ....models.scorer import ModelError
from .mapping import USUAL_NAMES

LIST_KEYS = ("comments", "items", "data", "results", "rows", "records", "messages", "posts")
PAGE_ID = "page_id"
"""A key that rows gain: the id of the object that lists them, or else their folder's name."""

_END_ARRAY, _END_MAP = ("end_array", None), ("end_map", None)
_DEPTH = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}
_LOOKAHEAD = 100
_BAD_BYTE = "\uffff"
# Real exports hold these, which yajl, the parser behind ijson, does not take.
_ESCAPE = re.compile(r"\\(?:\\|ud[89ab]..\\ud[c-f]..|(?P<half_emoji>ud[89a-f]..))", re.IGNORECASE)
_STRING_OR_ODD_VALUE = re.compile(
    r'"(?:[^"\\]++|\\.)*+"?|NaN|Infinity|\ufeff|(?<![0-9])[0-9]{4000,}'
)
# ijson crashes on an integer of over 4,300 digits.
_STAND_INS = {"N": "null", "\ufeff": "", **dict.fromkeys("I0123456789", "1e999")}
_CONTROLS = {code: f"\\u{code:04x}" for code in range(32)}


class JsonRows:
    """Reads a run of arrays, objects and pages. A page is an object that wraps a list of rows."""

    def __init__(
        self, pieces: Iterable[str], name: str, lists: Collection[str], text: str | None
    ) -> None:
        """`lists` are the dotted paths at which a page may have rows.

        `text` or a usual name for the text tells a comment from a page. With None, all are pages.
        """
        chunks = ijson.from_iter(self._chunks(pieces))
        self._events = ijson.basic_parse(chunks, multiple_values=True)
        self._name, self._lists = name, lists
        self._above_lists = {
            path[: dot.start()] for path in lists for dot in re.finditer(r"\.", path)
        }
        names = () if text is None else (*TEXT_NAMES, text.partition(".")[0])
        self._text_keys = set(map(plain_name, names))
        self._saw_bad_bytes = self._in_string = self._saw_list = self._in_page = False

    def __iter__(self) -> Iterator[dict[str, Any] | Unreadable]:
        count = 0
        try:
            for row in chain.from_iterable(self._rows(*event) for event in self._events):
                count += 1
                raw = json.dumps(row, ensure_ascii=False) if self._saw_bad_bytes else ""
                if _BAD_BYTE in raw:
                    yield Unreadable(NOT_UTF8, raw.replace(_BAD_BYTE, "?"))
                else:
                    yield row if type(row) is dict else not_an_object(json.dumps(row))
        except (ijson.JSONError, RecursionError, ArithmeticError) as error:
            cause = "too deep" if type(error) is RecursionError else str(error).partition("\n")[0]
            raise ModelError(
                f"{self._name} is truncated or not valid JSON, after {count:,} rows: {cause}"
            ) from None
        if not (self._text_keys or self._saw_list):
            raise ModelError(f"{self._name} has no list at {listed(self._lists)}")

    def starts_with_page(self) -> bool:
        with suppress(ModelError):
            list(self)
        return self._in_page

    def _rows(self, event: str, value: Any, prefix: str = "") -> Iterator[Any]:
        if event == "start_array":
            for kind, part in iter(self._events.__next__, _END_ARRAY):
                yield from self._rows(kind, part, prefix)
        elif event == "start_map":
            yield from self._comment_or_page(prefix)
        elif not prefix:
            yield self._value(event, value)

    def _comment_or_page(self, prefix: str) -> Iterator[Any]:
        members: dict[str, Any] = {}
        is_page, undecided = bool(prefix), []
        for _, key in iter(self._events.__next__, _END_MAP):
            (event, value), path = next(self._events), prefix + key
            if event not in _DEPTH:
                members[key] = float(value) if type(value) is Decimal else value
            elif path in self._above_lists and (prefix or not self._is_comment(members)):
                for row in self._rows(event, value, f"{path}."):
                    is_page = True
                    yield row
            elif path in self._lists and event == "start_array" and not self._is_comment(members):
                items = (self._value(*item) for item in iter(self._events.__next__, _END_ARRAY))
                self._saw_list = self._in_page = True  # Until the object's end shows otherwise.
                first, rest = read_ahead(items, _LOOKAHEAD)
                if rest or any(map(self._has_text, first)):
                    is_page = True
                    yield from _on_page(members, chain(first, rest))
                else:  # Rows, unless this object turns out to have a text of its own.
                    members[key] = first
                    undecided.append(first)
            else:
                members[key] = self._value(event, value, needed=not is_page)
        if undecided and not self._has_text(members):
            is_page = True
            yield from _on_page(members, chain(*undecided))
        # A page's own "message" is a status, if it has no id and no author.
        self._in_page = is_page and not self._is_comment(members, USUAL_NAMES["author_id"])
        if self._text_keys and not (self._in_page or prefix):
            yield members

    def _value(self, event: str, value: Any, *, needed: bool = True) -> Any:
        """One that is too large but not `needed`, such as Twitch's images, is cut short."""
        if event not in _DEPTH:
            return float(value) if type(value) is Decimal else value
        builder, depth, size = ijson.ObjectBuilder(), 0, 0
        for kind, part in chain([(event, value)], self._events):
            if (size := size + (len(part) + 8 if type(part) is str else 8)) <= MAX_ROW_SIZE:
                builder.event(kind, float(part) if type(part) is Decimal else part)
            elif needed:
                raise self._too_large()
            if not (depth := depth + _DEPTH.get(kind, 0)):
                break
        return builder.value

    def _is_comment(self, members: dict[str, Any], marks: Iterable[str] = ()) -> bool:
        return self._has_text(members) and bool(find_column(members, [*ID_NAMES, *marks]))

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
        if not is_text(text):
            text, self._saw_bad_bytes = re.sub("[\ud800-\udfff]", _BAD_BYTE, text), True
        text = _ESCAPE.sub(lambda found: "\ufffd" if found["half_emoji"] else found[0], text)
        parts = text.replace("\\\\", "").replace('\\"', "").split('"')
        strings = "".join(parts[not self._in_string :: 2]).encode()
        has_control = len(strings.translate(None, bytes(_CONTROLS))) < len(strings)
        may_be_odd = has_control or any(word in text for word in ("NaN", "Infinity", "\ufeff"))
        # Every 400th character is enough to show a run of 4,000 digits.
        if may_be_odd or re.search("[0-9]{10}", text[::400]):
            opening = '"' * self._in_string
            text = _STRING_OR_ODD_VALUE.sub(_stand_in, opening + text)[len(opening) :]
        self._in_string ^= len(parts) % 2 == 0
        return text.encode()

    def _too_large(self) -> ModelError:
        return ModelError(
            f"{self._name} has a row of over {MAX_ROW_SIZE:,} characters. "
            "If that is the list of rows, name it with --rows"
        )


def _stand_in(found: re.Match[str]) -> str:
    return found[0].translate(_CONTROLS) if found[0][0] == '"' else _STAND_INS[found[0][0]]


def _on_page(page: dict[str, Any], rows: Iterable[Any]) -> Iterator[Any]:
    for row in rows:
        if type(row) is dict and "id" in page:
            row.setdefault(PAGE_ID, page["id"])
        yield row
