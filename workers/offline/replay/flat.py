"""Verdicts as a flat table, which is how CSV and Parquet hold them and how they are read back."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet

from ....models.data.columns import find_column
from ....models.data.delimited import Table
from ....models.data.records import Unreadable
from ....models.data.streams import Source
from ...core.prepare.fields import WAS_ROUNDED
from ..dumps.convert import ROUNDED
from .files import Files
from .summary_file import ReplaySummary

pc: Any = pyarrow.compute  # Its functions are made at run time, where pyright cannot see them.

_CHUNK_BYTES = 1 << 23
_CHUNK_ROWS = 10_000
_TIME = pa.timestamp("us", "UTC")
_NAMES = ("id", "author_id", "community")
_USERS_TEXT = (*_NAMES, "model", "text")
# A spreadsheet runs a cell that starts like this. Marking an apostrophe too makes it reversible.
_FORMULA = r"^([\s\p{Z}]*[=+\-@＝＋－＠]|['\t\r])"
_ALL_ROUNDED = f"^{ROUNDED.pattern}$"


class FlatFormat:
    """The columns for one replay's scores and labels."""

    def __init__(self, summary: ReplaySummary) -> None:
        self._scores, self._labels = summary.model.labels, summary.labels
        self._has_rules = bool(summary.rules)
        fields = {
            **dict.fromkeys(_NAMES, pa.string()),
            **dict.fromkeys(["created_at", "updated_at"], _TIME),
            **dict.fromkeys(["action", "text_digest", "model", "text", "language"], pa.string()),
            **dict.fromkeys(["reasons", "shadow"], pa.list_(pa.struct({"rule": pa.string()}))),
            "before_trust": pa.list_(pa.string()),
            "scores": pa.struct(dict.fromkeys(self._scores, pa.float64())),
            "labels": pa.struct(dict.fromkeys(self._labels or ["decision"], pa.float64())),
            "author": pa.struct({"points": pa.float64(), "level": pa.string()}),
        }
        self._nested = pa.schema(fields)
        self.schema = self._flatten(self._nested.empty_table()).schema

    def write(self, files: Files, json_lines: Iterable[bytes]) -> None:
        tables = map(self._from_json, filter(None, json_lines))
        if files.format == "csv":
            writer = pyarrow.csv.CSVWriter(files.verdicts, self.schema)
            tables = (_with_texts(table, _mark) for table in tables)
        else:
            writer = pyarrow.parquet.ParquetWriter(files.verdicts, self.schema, compression="zstd")
        with writer:
            for table in _gathered(tables):
                writer.write_table(table)

    def read(self, files: Files) -> Iterator[pa.Table]:
        if files.format == "jsonl":
            with files.verdicts.open("rb") as file:
                while chunk := file.read(_CHUNK_BYTES) + file.readline():
                    yield self._from_json(chunk)
        elif files.format == "csv":
            for rows in _csv_rows(files.verdicts, self.schema.names):
                yield _with_texts(self._from_cells(rows), _unmark)
        else:
            with pyarrow.parquet.ParquetFile(files.verdicts, pre_buffer=False) as file:
                for table in map(file.read_row_group, range(file.num_row_groups)):
                    if "language" not in table.column_names:  # An older replay has none.
                        table = table.append_column("language", pa.nulls(len(table)))
                    yield table.select(self.schema.names).cast(self.schema)

    def _from_cells(self, rows: list[dict[str, str]]) -> pa.Table:
        cells = pa.array(rows, pa.struct(dict.fromkeys(self.schema.names, pa.string())))
        columns = []
        for field in self.schema:
            try:
                columns.append(_typed(cells.field(field.name), field))
            except ValueError as error:
                raise ValueError(f"{field.name}: {error}") from None
        return pa.table(columns, schema=self.schema)

    def _from_json(self, lines: bytes) -> pa.Table:
        table = pyarrow.json.read_json(
            pa.BufferReader(lines),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(lines) + 1),
            pyarrow.json.ParseOptions(self._nested, unexpected_field_behavior="ignore"),
        )
        return self._flatten(table)

    def _flatten(self, nested: pa.Table) -> pa.Table:
        table = nested.flatten()
        of_rules = {}
        if self._has_rules:
            before_trust = pc.binary_join(table["before_trust"], " ").fill_null("")
            of_rules = {"shadow": _rule_names(table["shadow"]), "before_trust": before_trust}
        first = (*_NAMES, "created_at", "updated_at", "action")
        return pa.table(
            {
                **{name: table[name] for name in first},
                "rules": _rule_names(table["reasons"]),
                **{f"score_{label}": table[f"scores.{label}"] for label in self._scores},
                "author_points": table["author.points"],
                "author_level": table["author.level"],
                **{f"label_{label}": table[f"labels.{label}"] for label in self._labels},
                **{name: table[name] for name in ("text_digest", "model", "text", "language")},
                **of_rules,
            }
        )


def _rule_names(column: Any) -> Any:
    reasons = column.combine_chunks()
    rules = pa.ListArray.from_arrays(reasons.offsets, reasons.values.field("rule"))
    return pc.binary_join(rules, " ")


def _csv_rows(path: Path, names: list[str]) -> Iterator[list[dict[str, str]]]:
    """By the reader of dumps, since a spreadsheet may have saved the file again."""
    with Source(path) as source:
        table, rows, characters = Table(source, names), [], 0
        table.columns = [find_column(names, [column]) or column for column in table.columns]
        # An older replay has no `language`.
        if missing := [name for name in names if name not in (*table.columns, "language")]:
            raise ValueError(f"it has no column {missing[0]}")
        for line, row in table:
            if isinstance(row, Unreadable):
                raise ValueError(f"line {line}: {row.cause}")
            rows.append(row)
            characters += len(row["text"])
            if len(rows) == _CHUNK_ROWS or characters > _CHUNK_BYTES:
                yield rows
                rows, characters = [], 0
        yield rows


def _typed(cells: Any, field: pa.Field) -> Any:
    if field.name in _NAMES and pc.any(pc.match_substring_regex(cells, _ALL_ROUNDED)).as_py():
        raise ValueError(WAS_ROUNDED)
    if field.type == pa.float64():
        cells = pc.replace_substring(cells, ",", ".")
    if field.name not in _USERS_TEXT:
        cells = pc.utf8_trim_whitespace(cells)
    if field.name not in ("rules", "shadow", "before_trust"):
        cells = pc.if_else(pc.equal(cells, ""), None, cells)
    return cells.cast(field.type)


def _gathered(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Parquet keeps a note in memory for each table written, so they must not be small."""
    gathered: list[pa.Table] = []
    for table in tables:
        gathered.append(table)
        if sum(each.nbytes for each in gathered) >= _CHUNK_BYTES:
            yield pa.concat_tables(gathered)
            gathered = []
    if gathered:
        yield pa.concat_tables(gathered)


def _with_texts(table: pa.Table, change: Callable[[Any], Any]) -> pa.Table:
    for name in _USERS_TEXT:
        table = table.set_column(table.schema.get_field_index(name), name, change(table[name]))
    return table


def _mark(cells: Any) -> Any:
    marked = pc.binary_join_element_wise("'", cells, "")
    return pc.if_else(pc.match_substring_regex(cells, _FORMULA), marked, cells)


def _unmark(cells: Any) -> Any:
    return pc.if_else(pc.starts_with(cells, "'"), pc.binary_replace_slice(cells, 0, 1, ""), cells)
