"""CSV and TSV as people save them: any usual delimiter, titles above the header, empty rows."""

import csv
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain

from ..scorer import ModelError
from .columns import TEXT_NAMES, find_column, listed, plain_name
from .records import NOT_UTF8, Record, Unreadable, is_text, read_ahead, undecodable
from .streams import MAX_ROW_SIZE, Source

_DELIMITERS = ",\t;|"
_NO_DELIMITER = "\x1f"
HEADER_SEARCH_LINES = 30

csv.field_size_limit(MAX_ROW_SIZE)


class Table:
    """The rows under the header, which is the first line that has a text column among others.

    Failing that, it is the line near the top that has the most of `known_names`.
    """

    def __init__(
        self, source: Source, known_names: Iterable[str], text_names: Collection[str] = TEXT_NAMES
    ) -> None:
        top, lines = read_ahead(source.lines(), HEADER_SEARCH_LINES)
        if not any(line.strip() for line in top):
            raise ModelError(f"{source.name} is empty")
        if "\0" in top[0]:
            raise ModelError(f"{source.name} is not a text file, or is packed in an unknown way")
        known = {plain_name(name) for name in known_names} - {""}
        self._header_line, self.delimiter, self.columns = _find_header(top, known, text_names)
        if not is_text(top[self._header_line - 1]):
            raise ModelError(f"{source.name} is {NOT_UTF8}")
        refuse_repeats(source.name, self.columns, known)
        self._header = top[self._header_line - 1].rstrip("\r\n")
        self._lines = chain(top[self._header_line :], lines)

    def __iter__(self) -> Iterator[Record]:
        columns, width, header = self.columns, len(self.columns), self._header
        padded = ", " in header and self.delimiter == ","
        held: list[str] = []  # the lines of the row being parsed
        again: deque[str] = deque()  # lines that a stray quote swallowed

        def feed() -> Iterator[str]:
            while again:
                held.append(again.popleft())
                yield held[-1]
            for line in self._lines:
                held.append(line)
                yield line

        number, reread_to = self._header_line + 1, 0
        while True:
            reader = csv.reader(
                feed(), delimiter=self.delimiter, strict=True, skipinitialspace=padded
            )
            try:
                for cells in reader:
                    raw = held[0] if len(held) == 1 else "".join(held)
                    if len(cells) == width and is_text(raw) and header not in raw:
                        if cells[0].strip() or "".join(cells).strip():
                            yield number, dict(zip(columns, cells, strict=False))
                    elif record := self._irregular(cells, raw):
                        yield number, record
                    number += len(held)
                    held.clear()
                return
            except csv.Error:
                # A line is read again at most once, which keeps the time linear.
                if number > reread_to:
                    reread_to = number + len(held) - 2
                    again.extendleft(reversed(held[1:]))
                    del held[1:]
                if record := self._misquoted(held):
                    yield number, record
                number += len(held)
                held.clear()

    def _irregular(self, cells: list[str], raw: str) -> dict[str, str] | Unreadable | None:
        if not is_text(raw):
            return undecodable(raw)
        raw = raw.rstrip("\r\n")
        # Files joined by `cat` repeat their header.
        if not "".join(cells).strip("\x1a \t") or raw.lstrip("\ufeff") == self._header:
            return None
        width = len(self.columns)
        if len(cells) < width or "".join(cells[width:]).strip():
            found = "1 cell" if len(cells) == 1 else f"{len(cells)} cells"
            return Unreadable(f"{found} where the header has {width}", raw)
        return dict(zip(self.columns, cells, strict=False))

    def _misquoted(self, lines: list[str]) -> dict[str, str] | Unreadable | None:
        """Many files never quote a cell, so a text may start with a quotation of its own."""
        raw = "".join(lines).rstrip("\r\n")
        cells = raw.split(self.delimiter)
        if len(lines) == 1 and len(cells) == len(self.columns):
            paired = all(cell.count('"') % 2 == 0 for cell in cells)
            if paired or self.delimiter == "\t":
                return self._irregular(cells, raw)
        if not is_text(raw):
            return undecodable(raw)
        return Unreadable("a quote is not closed or not doubled", raw)


def refuse_repeats(name: str, columns: list[str], known: Collection[str]) -> None:
    counts = Counter(column for column in columns if plain_name(column) in known)
    if repeated := [column for column, count in counts.items() if count > 1]:
        raise ModelError(f"{name} has more than one column named {listed(repeated)}")


def _find_header(
    lines: list[str], known: Collection[str], text_names: Collection[str]
) -> tuple[int, str, list[str]]:
    """The header's line number, delimiter and column names."""
    best, best_rank = (1, ",", []), (-1, False, -1)
    for number, line in enumerate(lines, 1):
        for delimiter in _DELIMITERS:
            with suppress(csv.Error):
                row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
                cells = [cell.strip() for cell in row]
                while cells and not cells[-1]:
                    cells.pop()
                matches = sum(plain_name(cell) in known for cell in cells)
                rank = (matches, bool(cells), len(cells) if best[0] == number else 0)
                if rank > best_rank:
                    best = (number, delimiter if len(row) > 1 else _NO_DELIMITER, cells)
                    best_rank = (matches, bool(cells), len(cells))
        # A row further down may hold more of the names, as values such as `user` and `message`.
        if len(best[2]) > 1 and find_column(best[2], text_names):
            break
    return best
