"""A whole CSV, TSV or JSON Lines file in memory, by column. Any bad row is an error."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from ..scorer import LABELS, ModelError
from .columns import ID_NAMES, TEXT_NAMES, find_column, listed
from .kaggle import impermium_text, is_impermium
from .records import Unreadable, is_text, json_lines, whole_characters
from .streams import Source
from .tables import Table

T = TypeVar("T")

_LABEL_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_UNKNOWN_WORDS = {"", "-", "\\n", "<na>", "na", "n/a", "#n/a", "nan", "null", "none"}


@dataclass
class Sheet:
    name: str
    lines: list[int]
    columns: dict[str, list[Any]]

    def find(self, *names: str) -> str | None:
        return find_column(self.columns, names)

    def parsed(self, column: str, parse: Callable[[Any], T]) -> list[T]:
        """A column's values through `parse`, whose ValueError says what was expected."""
        values: list[T] = []
        try:
            values.extend(map(parse, self.columns[column]))
        except ValueError as error:
            found = str(self.columns[column][len(values)])[:40]
            raise ModelError(
                f"{self.name}, line {self.lines[len(values)]}: {column} is {found!r}, but {error}"
            ) from None
        return values

    def ids(self) -> list[str] | None:
        column = self.find(*ID_NAMES)
        return list(map(as_id, self.columns[column])) if column else None

    def texts(self) -> list[str]:
        column = self.find(*TEXT_NAMES)
        if column is None:
            raise ModelError(
                f"{self.name} has no comment_text column; its columns are {listed(self.columns)}"
            )
        texts = self.parsed(column, _comment_text)
        return [impermium_text(text) for text in texts] if is_impermium(self.columns) else texts

    def label_columns(self) -> dict[str, str]:
        return {label: column for label in LABELS if (column := self.find(label))}


def read_sheet(path: Path, other_names: Iterable[str] = ()) -> Sheet:
    lines: list[int] = []
    rows: list[dict[str, Any]] = []
    with Source(path) as source:
        if source.start().startswith("{"):
            records, names = json_lines(source.lines()), None
        else:
            records = Table(source, (*TEXT_NAMES, *ID_NAMES, *LABELS, *other_names))
            names = records.columns
        for line, row in records:
            if isinstance(row, Unreadable):
                raise ModelError(f"{source.name}, line {line}: {row.cause}")
            lines.append(line)
            rows.append(row)
    if not rows:
        raise ModelError(f"{source.name} has no rows")
    names = names or dict.fromkeys(name for row in rows for name in row)
    return Sheet(source.name, lines, {name: [row.get(name) for row in rows] for name in names})


def as_text(cell: Any) -> str:
    return "" if cell is None else str(cell)


def as_id(cell: Any) -> str:
    """The same for 7, " 7" and the 7.0 that a column of floats makes of it."""
    text = as_text(cell).strip()
    return text[:-2] if text.endswith(".0") and text[:-2].isdigit() else text


def parse_label(cell: Any) -> float:
    """A label from 0 to 1 (a share of raters, or a score), or NaN where it is unknown."""
    return _parse_label(as_text(cell))


@lru_cache(maxsize=256)
def _parse_label(cell: str) -> float:
    word = cell.strip().casefold()
    if word in _UNKNOWN_WORDS:
        return math.nan
    if word in _LABEL_WORDS:
        return _LABEL_WORDS[word]
    try:
        value = float(word.replace(",", "."))
    except ValueError:
        value = math.inf
    if value == -1:
        return math.nan
    if not 0 <= value <= 1:
        raise ValueError("it must be from 0 to 1, or empty or -1 for unknown")
    return value


def _comment_text(cell: Any) -> str:
    if cell is None or isinstance(cell, dict | list):
        raise ValueError("it must be text")
    return str(cell) if is_text(str(cell)) else whole_characters(cell)
