"""What every reader yields, and the reader of JSON Lines."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")

NOT_UTF8 = "not UTF-8 text: save the file as UTF-8, or pass --encoding"
_MOST_READ_AHEAD = 1 << 22
_SURROGATE = re.compile("[\ud800-\udfff]")


class Unreadable(NamedTuple):
    cause: str
    raw: str


Record = tuple[int, dict[str, Any] | Unreadable]
"""A row, or why it cannot be read, with its position in the file (counted from 1)."""


def is_text(line: str) -> bool:
    """False if the line holds bytes that could not be decoded."""
    return line.isascii() or not _SURROGATE.search(line)


def whole_characters(text: str) -> str:
    """Joins surrogate pairs, and turns half an emoji into U+FFFD."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def undecodable(line: str) -> Unreadable:
    """Shows each bad byte, which was decoded as U+DC80 and up, as an escape such as `\\xe9`."""
    raw = line.encode(errors="backslashreplace").decode().replace("\\udc", "\\x")
    return Unreadable(NOT_UTF8, raw.rstrip("\r\n"))


def json_lines(
    lines: Iterable[str], parse: Callable[[bytes], Any] = json.loads
) -> Iterator[Record]:
    for number, line in enumerate(lines, 1):
        try:
            record = parse(line.encode())
        except UnicodeEncodeError:
            yield number, undecodable(line)
        except (ValueError, RecursionError) as error:
            if line.strip():
                cause = str(error).removeprefix("broken JSON: ").partition(": line")[0]
                yield number, Unreadable(f"not valid JSON: {cause}", line.rstrip("\r\n"))
        else:
            yield number, record if type(record) is dict else not_an_object(line)


def not_an_object(raw: str) -> Unreadable:
    return Unreadable("not a JSON object", raw.rstrip("\r\n"))


def read_ahead(items: Iterable[T], count: int) -> tuple[list[T], Iterable[T]]:
    """The first items, fewer if they are large, and the rest, which is falsy if they ran out.

    An error after the first item is raised by the rest.
    """
    first: list[T] = []
    rest, size = iter(items), 0
    try:
        for item in rest:
            first.append(item)
            if len(first) == count or (size := size + len(str(item))) > _MOST_READ_AHEAD:
                return first, rest
    except Exception as error:
        if not first:
            raise
        return first, map(_raise, [error])
    return first, ()


def _raise(error: Exception) -> Any:
    raise error
