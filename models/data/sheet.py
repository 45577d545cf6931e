"""A whole CSV, TSV or JSON Lines file in memory, by column. Any bad row is an error."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from ..scorer import LABELS, ModelError
from .columns import ID_NAMES, TEXT_NAMES, find_column, listed, plain_name
from .kaggle import impermium_text, is_impermium
from .records import Unreadable, is_text, json_lines, whole_characters
from .streams import Source
from .tables import Table

T = TypeVar("T")

_LABEL_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0, "1": 1.0, "0": 0.0}
_UNKNOWN = {"", "-", "\\n", "<na>", "na", "n/a", "#n/a", "nan", "null", "none"}
_REMOVED = re.compile("removed?|deleted?|(reject|block)(ed)?|hidden|spam|trash|uph[eo]ld")
_KEPT = re.compile("kept|keep|approved?|accepted|published|(allow|pardon)(ed)?|visible|ok")
_ASKS_IF_KEPT = re.compile(
    "(?<!un)(?<!dis)(?<!not)(?<!in)(approv|accept|allow|keep|kept|publish|visible)"
)


@dataclass
class Sheet:
    name: str
    lines: list[int]
    columns: dict[str, list[Any]]

    def find(self, *names: str) -> str | None:
        return find_column(self.columns, names)

    def parsed(self, name: str, parse: Callable[[Any], T]) -> list[T]:
        """A column's cells, empty if it is absent. `parse`'s ValueError says what was expected."""
        values: list[T] = []
        cells = self.columns[column] if (column := self.find(name)) else [None] * len(self.lines)
        try:
            values.extend(map(parse, cells))
        except ValueError as error:
            line, found = self.lines[len(values)], str(cells[len(values)])[:40]
            raise ModelError(
                f"{self.name}, line {line}: {name} is {found!r}, but {error}"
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


def read_sheet(path: Path) -> Sheet:
    lines: list[int] = []
    rows: list[dict[str, Any]] = []
    with Source(path) as source:
        if source.start().startswith("{"):
            records, names = json_lines(source.lines()), None
        else:
            records = Table(source, (*TEXT_NAMES, *ID_NAMES, *LABELS))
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
    word = as_text(cell).strip().casefold()
    if word in _LABEL_WORDS or word in _UNKNOWN:
        return _LABEL_WORDS.get(word, math.nan)
    with suppress(ValueError):
        value = float(word.replace(",", "."))
        if 0 <= value <= 1 or value == -1:
            return math.nan if value == -1 else value
    raise ValueError("it must be from 0 to 1, or empty or -1 for unknown")


def parser_for(label: str, column: str) -> Callable[[Any], float]:
    """How to read a label's cells. A `decision` is 1 for removed and 0 for kept."""
    true_means_kept = _ASKS_IF_KEPT.search(plain_name(column))

    def parse_decision(cell: Any) -> float:
        word = as_text(cell).strip().casefold()
        if _REMOVED.fullmatch(word) or _KEPT.fullmatch(word):
            return 0.0 if _KEPT.fullmatch(word) else 1.0
        with suppress(ValueError):
            value = parse_label("" if word in ("pending", "unreviewed", "post-trashed") else word)
            return 1 - value if true_means_kept else value
        raise ValueError("it must be removed or kept, true or false, or 1 or 0")

    return parse_decision if label == "decision" else parse_label


def _comment_text(cell: Any) -> str:
    if cell is None or isinstance(cell, dict | list):
        raise ValueError("it must be text")
    return str(cell) if is_text(str(cell)) else whole_characters(cell)
