"""Takes the objects out of a JSON document one at a time, so that its size does not matter."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

from ....models.data.columns import TEXT_NAMES, plain_name
from ....models.data.records import Record, Unreadable, is_text, undecodable
from ....models.data.streams import MAX_ROW_SIZE
from ....schemas.errors import UserError

_LIST_KEYS = {"comments", "items", "data", "results", "rows", "records", "messages", "posts"}
_TEXT_KEYS = {plain_name(name) for name in TEXT_NAMES}
_NOT_SPACE = re.compile(r"[^\s\ufeff]")
_READ_AT_ONCE = 4096
_decode = json.JSONDecoder(strict=False).raw_decode


class JsonStream:
    """Reads a run of arrays, objects and pages. A page is an object that wraps a list of rows."""

    def __init__(self, text: IO[str], name: str) -> None:
        self._text, self._name = text, name
        self._buffer, self._at, self._lines_before = "", 0, 0
        self.saw_page = False

    def records(self) -> Iterator[Record]:
        return enumerate(self._documents(), 1)

    def _documents(self) -> Iterator[dict[str, Any] | Unreadable]:
        while mark := self._peek():
            if mark == "[":
                yield from self._array()
            else:
                yield from self._object()

    def _object(self) -> Iterator[dict[str, Any] | Unreadable]:
        members: dict[str, Any] = {}
        raw: list[str] = []
        is_page = False
        for _ in self._parts("{", "}"):
            key = str(self._value()[0])
            self._expect(":")
            if self._peek() == "[" and _holds_rows(key, members):
                is_page = self.saw_page = True
                yield from self._array()
            else:
                members[key], text = self._value()
                raw.append(f"{json.dumps(key)}: {text}")
        if not is_page:
            yield _record(members, f"{{{', '.join(raw)}}}")

    def _array(self) -> Iterator[dict[str, Any] | Unreadable]:
        for _ in self._parts("[", "]"):
            value, raw = self._value()
            keys = _LIST_KEYS.intersection(value) if type(value) is dict else ()
            pages = [key for key in keys if type(value[key]) is list and _holds_rows(key, value)]
            if pages:
                for row in (row for key in sorted(pages) for row in value[key]):
                    yield _record(row, json.dumps(row, ensure_ascii=False))
            else:
                yield _record(value, raw)

    def _parts(self, opening: str, closing: str) -> Iterator[None]:
        """Stops before each part of an array or object, for the caller to read it."""
        self._expect(opening)
        while self._peek() != closing:
            yield
            if self._peek() != closing:
                self._expect(",")
        self._at += 1

    def _value(self) -> tuple[Any, str]:
        self._peek()
        while True:
            try:
                value, end = _decode(self._buffer, self._at)
                # A number near the end of the buffer may go on after it.
                if (
                    type(value) not in (int, float)
                    or end + 2 < len(self._buffer)
                    or not self._read()
                ):
                    raw, self._at = self._buffer[self._at : end], end
                    return value, raw
            except json.JSONDecodeError as error:
                unfinished = error.msg.startswith("Unterm") or error.pos + 16 > len(self._buffer)
                if not (unfinished and self._read()):
                    raise self._error(error.msg, error.pos) from None
            except (RecursionError, ValueError):
                raise self._error("Too deep or too large", self._at) from None

    def _expect(self, mark: str) -> None:
        if self._peek() != mark:
            raise self._error(f"Expecting {mark!r}", self._at)
        self._at += 1

    def _peek(self) -> str:
        while not (found := _NOT_SPACE.search(self._buffer, self._at)):
            self._at = len(self._buffer)
            if not self._read():
                return ""
        self._at = found.start()
        return found[0]

    def _read(self) -> bool:
        """Doubles what is left unparsed, so that a large value is tried only a few times."""
        left = len(self._buffer) - self._at
        if left > MAX_ROW_SIZE:
            raise self._error(f"A row has over {MAX_ROW_SIZE:,} characters", self._at)
        if more := self._text.read(max(left, _READ_AT_ONCE)):
            self._lines_before += self._buffer.count("\n", 0, self._at)
            self._buffer, self._at = self._buffer[self._at :] + more, 0
        return bool(more)

    def _error(self, cause: str, at: int) -> UserError:
        line = self._lines_before + self._buffer.count("\n", 0, at) + 1
        return UserError(f"{self._name} is truncated or not valid JSON at line {line}: {cause}")


def starts_with_page(start: str) -> bool:
    stream = JsonStream(io.StringIO(start), "")
    with suppress(UserError):
        next(stream.records(), None)
    return stream.saw_page


def _holds_rows(key: str, siblings: dict[str, Any]) -> bool:
    return key in _LIST_KEYS and not any(plain_name(name) in _TEXT_KEYS for name in siblings)


def _record(value: Any, raw: str) -> dict[str, Any] | Unreadable:
    if not is_text(raw):
        return undecodable(raw)
    return value if type(value) is dict else Unreadable("not a JSON object", raw)
