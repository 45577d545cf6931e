"""Tells a file's format from its contents, and reads its rows."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from ....models.data.columns import TEXT_NAMES
from ....models.data.records import Record, json_lines
from ....models.data.streams import Source
from ....models.data.tables import Table
from ....models.scorer import ModelError
from ....schemas.wire import parse_json
from .exports import EXPORTS, Export
from .json_rows import LIST_KEYS, JsonRows
from .mapping import known_names
from .parquet import ParquetRows
from .xml_rows import root_tag, xml_rows

_JSON_START = re.compile(r'\[\s*[\[\]{]|\{\s*["}]|(?://|```).*\s*[\[{]')


class Contents(NamedTuple):
    format: str
    records: Iterable[Record]
    progress: Callable[[], float | None]
    columns: list[str] | None = None
    """The column names, where the file declares them."""
    export: Export | None = None
    """Where the file says whose it is."""
    untyped: bool = False
    """Every cell is text, perhaps as a spreadsheet rewrote it."""


def read_contents(source: Source, fields: Mapping[str, str]) -> Contents:
    if source.head.startswith(b"PAR1"):
        rows = ParquetRows(source, [*known_names(fields), "__op", "__deleted"])
        return Contents("Parquet", enumerate(rows, 1), rows.progress, rows.columns)
    start, text = source.start(), fields.get("text")
    if start.startswith("<"):
        return _read_xml(source)
    # Whether each of the first lines is one object. The very first may be broken, or too long.
    lines = [line.rstrip() for line in re.findall(r"[^\r\n]+", start) if line.strip()][:3]
    objects = [line.startswith("{") and (line.endswith("}") or len(lines) == 1) for line in lines]
    if _JSON_START.match(start) or objects[1:] == [True, True]:
        first_line = JsonRows(lines[:1], source.name, text or "", LIST_KEYS)
        if any(objects) and start[0] != "[" and not first_line.starts_with_page():
            return Contents("JSON Lines", json_lines(source.lines(), parse_json), source.progress)
        rows = JsonRows(source.pieces(), source.name, text or "", LIST_KEYS)
        return Contents("JSON", enumerate(rows, 1), source.progress)
    table = Table(source, known_names(fields), [text] if text else TEXT_NAMES)
    name = "TSV" if table.delimiter == "\t" else "CSV"
    return Contents(name, table, source.progress, table.columns, untyped=True)


def _read_xml(source: Source) -> Contents:
    root = root_tag(source.start())
    is_feed = root == "rss" and "wordpress.org/export" not in source.start()
    for export in EXPORTS:
        if export.xml and export.xml[0] == root and not is_feed:
            rows = enumerate(xml_rows(source, export.xml[1]), 1)
            return Contents("XML", rows, source.progress, export=export)
    raise ModelError(
        f"{source.name} starts with <{root}>, so it is not a Disqus or WordPress export "
        "or Stack Exchange's Comments.xml"
    )
