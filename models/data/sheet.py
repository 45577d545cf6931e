"""A whole file in memory, by column. Any bad row is an error."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ..scorer import AIMED, LABELS, ModelError
from .cells import as_id, parse_label, parser_for
from .columns import ID_NAMES, LABEL_NAMES, TEXT_NAMES, find_column, listed
from .delimited import Table
from .kaggle import impermium_text, is_impermium
from .records import Record, Unreadable, is_text, json_lines, whole_characters
from .streams import Source

T = TypeVar("T")

_USUAL_NAMES = {"id": ID_NAMES, "decision": ("decision",), **LABEL_NAMES}


@dataclass
class Sheet:
    name: str
    lines: list[int]
    columns: dict[str, list[Any]]
    fields: dict[str, str] = field(default_factory=dict)
    """The columns of the id, labels and decision that do not go by usual names. "" is none."""
    header: tuple[str, ...] = ()
    """The file's own columns, for messages. `columns` may have more, which were worked out."""

    def column_of(self, name: str) -> str | None:
        return self.fields[name] if name in self.fields else self.find(*_USUAL_NAMES[name])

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
        column = self.column_of("id")
        return list(map(as_id, self.columns[column])) if column else None

    def texts(self) -> list[str]:
        column = self.find(*TEXT_NAMES)
        if column is None:
            raise ModelError(
                f"{self.name} has no comment_text column; its columns are {listed(self.header)}"
            )
        texts = self.parsed(column, _comment_text)
        escaped = column == "Comment" and is_impermium(self.columns)
        return list(map(impermium_text, texts)) if escaped else texts

    def label_columns(self) -> dict[str, str]:
        return {label: column for label in LABELS if (column := self.column_of(label))}

    def decisions_as(self, about: str) -> "Sheet":
        """With the moderators' decisions as the label `about`, where a row lacks that label."""
        if not (column := self.column_of("decision")):
            return self
        removed = np.array(self.parsed(column, parser_for("decision", column)))
        sheet = replace(self, columns=dict(self.columns), fields=self.fields | {"decision": ""})
        for label, column in ({about: ""} | self.label_columns()).items():
            # What was kept is no threat, insult or hate, though it may be swearing.
            implied = np.where((removed == 0) & (label in AIMED), 0.0, np.nan)
            given = np.array(self.parsed(column, parse_label))
            values = np.where(np.isnan(given), removed if label == about else implied, given)
            sheet.columns[label] = values.tolist()
            # A label that moderators gave only to what they removed has no negative examples.
            sheet.fields[label] = label if label == about or (values < 0.5).any() else ""
        return sheet


def decision_label(*label_sets: Collection[str]) -> str:
    """What a moderator's decision is about, for models that have these labels."""
    nearest = ("attack", "toxic", "insult")
    return next((n for n in nearest if all(n in labels for labels in label_sets)), "attack")


def read_sheet(path: Path) -> Sheet:
    """Reads CSV, TSV or JSON Lines."""
    with Source(path) as source:
        if source.start().startswith("{"):
            lines, rows = whole_rows(source.name, json_lines(source.lines()))
        else:
            table = Table(source, chain(TEXT_NAMES, *_USUAL_NAMES.values()))
            lines, rows = whole_rows(source.name, table)
    names = dict.fromkeys(chain.from_iterable(rows))
    columns = {name: [row.get(name) for row in rows] for name in names}
    return Sheet(source.name, lines, columns, header=tuple(names))


def whole_rows(name: str, records: Iterable[Record]) -> tuple[list[int], list[dict[str, Any]]]:
    """The rows' positions, and the rows."""
    lines, rows = [], []
    for line, row in records:
        if isinstance(row, Unreadable):
            raise ModelError(f"{name}, line {line}: {row.cause}")
        lines.append(line)
        rows.append(row)
    if not rows:
        raise ModelError(f"{name} has no rows")
    return lines, rows


def _comment_text(cell: Any) -> str:
    if cell is None or isinstance(cell, dict | list):
        raise ValueError("it must be text")
    return str(cell) if is_text(str(cell)) else whole_characters(cell)
