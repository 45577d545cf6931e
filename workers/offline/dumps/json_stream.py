"""Takes the objects out of a JSON document one at a time, so that its size does not matter."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

from ....models.data.columns import ID_NAMES, TEXT_NAMES, find_column, plain_name
from ....models.data.records import Record, Unreadable, is_text, undecodable
from ....models.data.streams import HEAD_BYTES, MAX_ROW_SIZE
from ....models.scorer import ModelError
from ....schemas.errors import UserError

Rows = Iterator[dict[str, Any] | Unreadable]

LIST_KEYS = ("comments", "items", "data", "results", "rows", "records", "messages", "posts")
_NOT_SPACE = re.compile(r"[^\s\ufeff]")
_encode = json.JSONEncoder(ensure_ascii=False).encode
_decode = json.JSONDecoder(strict=False).raw_decode


class JsonStream:
    """Reads a run of arrays, objects and pages. A page is an object that wraps a list of rows."""

    def __init__(self, pieces: Iterator[str], name: str, text_path: str) -> None:
        """`text_path` or a usual name for the text tells a comment from a page."""
        self._pieces, self._name = pieces, name
        self._text_keys = {plain_name(key) for key in (*TEXT_NAMES, text_path.partition(".")[0])}
        self._buffer, self._at, self._lines_before = "", 0, 0
        self._damage: ModelError | None = None
        self.saw_page = False

    def records(self) -> Iterator[Record]:
        return enumerate(self._documents(), 1)

    def _documents(self) -> Rows:
        while mark := self._peek():
            yield from self._array() if mark == "[" else self._object()
        if self._damage:
            raise self._damage

    def _object(self) -> Rows:
        if len(self._buffer) - self._at < HEAD_BYTES:
            self._read()
        try:
            value, end = _decode(self._buffer, self._at)
        except (RecursionError, ValueError):
            yield from self._large_object()
        else:
            raw, self._at = self._buffer[self._at : end], end
            yield from self._rows_in(value, raw)

    def _large_object(self) -> Rows:
        members: dict[str, Any] = {}
        is_page, texts = False, []
        for _ in self._parts("{", "}"):
            key = str(self._value()[0])
            self._expect(":")
            if self._peek() == "[" and key in LIST_KEYS and not self._is_comment(members):
                is_page = self.saw_page = True
                yield from self._array()
            else:
                members[key], raw = self._value()
                texts.append(raw)
        if not is_page or self._is_comment(members):
            yield _record(members, ", ".join(texts))

    def _array(self) -> Rows:
        for _ in self._parts("[", "]"):
            yield from self._rows_in(*self._value())

    def _rows_in(self, value: Any, raw: str) -> Rows:
        keys = [key for key in LIST_KEYS if key in value] if type(value) is dict else []
        lists = [value[key] for key in keys if type(value[key]) is list]
        # A page's own "message" is a status, if it has no id and its rows have texts.
        if lists and (
            not self._has_text(value)
            or (not self._is_comment(value) and any(map(self._has_text, chain(*lists))))
        ):
            self.saw_page = True
            sound = is_text(raw)
            for row in chain(*lists):
                yield row if sound and type(row) is dict else _record(row, _encode(row))
        else:
            yield _record(value, raw)

    def _is_comment(self, members: dict[str, Any]) -> bool:
        return self._has_text(members) and bool(find_column(members, ID_NAMES))

    def _has_text(self, members: Any) -> bool:
        return type(members) is dict and any(
            plain_name(key) in self._text_keys and type(value) is not list
            for key, value in members.items()
        )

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
        more = ""
        try:
            while len(more) <= left and (piece := next(self._pieces, "")):
                more += piece
        except ModelError as error:
            self._damage = error  # It is raised once the rows before it are out.
        if more:
            self._lines_before += self._buffer.count("\n", 0, self._at)
            self._buffer, self._at = self._buffer[self._at :] + more, 0
        return bool(more)

    def _error(self, cause: str, at: int) -> Exception:
        line = self._lines_before + self._buffer.count("\n", 0, at) + 1
        message = f"{self._name} is truncated or not valid JSON at line {line}: {cause}"
        return self._damage or UserError(message)


def starts_with_page(start: str, text_path: str) -> bool:
    stream = JsonStream(iter([start]), "", text_path)
    with suppress(UserError):
        next(stream.records(), None)
    return stream.saw_page


def _record(value: Any, raw: str) -> dict[str, Any] | Unreadable:
    if not is_text(raw):
        return undecodable(raw)
    return value if type(value) is dict else Unreadable("not a JSON object", raw)
