"""Tells a file's format from its contents, and reads its rows."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from ....models.data.columns import TEXT_NAMES, listed
from ....models.data.delimited import Table
from ....models.data.records import Record, Unreadable, json_lines
from ....models.data.streams import Source
from ....models.scorer import ModelError
from ....schemas.wire import parse_json
from .exports import EXPORTS, Export
from .json_rows import LIST_KEYS, PAGE_ID, JsonRows
from .mapping import known_names
from .parquet import ParquetRows
from .workbook import Worksheet
from .xml_rows import root_tag, xml_rows

_JSON_START = re.compile(r'\[\s*[\[\]{]|\{\s*["}]|(?://|```).*\s*[\[{]')
_LISTS = (*LIST_KEYS, *chain(*(export.lists for export in EXPORTS)))
_EXPORTS_COLUMNS = ("text_format", *chain(*(export.reads for export in EXPORTS)))
_JSON_FILE = re.compile(r"\.(json|jsonl|ndjson)(\.(gz|bz2|xz|zst))?$", re.IGNORECASE)
_TABLE_FILE = re.compile(r"\.(csv|tsv|xml|parquet|xlsx)(\.\w+)?$", re.IGNORECASE)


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
    notes: Sequence[str] = ()


def read_contents(source: Source, fields: Mapping[str, str], more: Sequence[str] = ()) -> Contents:
    """`more` are columns that the caller wants, besides the fields'."""
    text, rows_at = fields.get("text"), fields.get("rows")
    known, texts = [*known_names(fields), *more], [text] if text else TEXT_NAMES
    if "xl/workbook.xml" in source.files and source.head:
        sheet = Worksheet(source, rows_at, known, texts)
        others = f"The sheets {listed(sheet.other_sheets)} were not read: name one with --rows"
        notes = [others] if sheet.other_sheets else []
        return Contents("Excel", sheet, sheet.progress, sheet.columns, untyped=True, notes=notes)
    if source.files:
        return _read_files(source, fields, more)
    if source.head.startswith(b"PAR1"):
        rows = ParquetRows(source, [*known, *_EXPORTS_COLUMNS])
        return Contents("Parquet", enumerate(rows, 1), rows.progress, rows.columns)
    if (start := source.start()).startswith("<"):
        return _read_xml(source)
    # Whether each of the first lines is one object. The very first may be broken, or too long.
    lines = [line.rstrip() for line in re.findall(r"[^\r\n]+", start) if line.strip()][:3]
    objects = [line.startswith("{") and (line.endswith("}") or len(lines) == 1) for line in lines]
    if _JSON_START.match(start) or objects[1:] == [True, True]:
        how = ([rows_at], None) if rows_at else (_LISTS, text or "")
        by_lines = any(objects) and start[0] != "[" and not rows_at
        if by_lines and not JsonRows(lines[:1], source.name, *how).starts_with_page():
            return Contents("JSON Lines", json_lines(source.lines(), parse_json), source.progress)
        rows = JsonRows(source.pieces(), source.name, *how)
        return Contents("JSON", enumerate(rows, 1), source.progress)
    table = Table(source, known, texts)
    name = "TSV" if table.delimiter == "\t" else "CSV"
    return Contents(name, table, source.progress, table.columns, untyped=True)


def _read_files(source: Source, fields: Mapping[str, str], more: Sequence[str]) -> Contents:
    """A known export's files, or else JSON files, as one run of rows."""
    data = [name for name in source.files if _JSON_FILE.search(name) or _TABLE_FILE.search(name)]
    patterns = (re.compile(export.files) for export in EXPORTS if export.files)
    matches = ([name for name in data if each.fullmatch(Path(name).name)] for each in patterns)
    names, done = next(filter(None, matches), data), 0
    is_office = "mimetype" in source.files or "[Content_Types].xml" in source.files
    if is_office or not names or (len(names) > 1 and not all(map(_JSON_FILE.search, names))):
        what = f"holds {len(source.files)} files ({listed(source.files)}): name those to read"
        what = "is an office document: save it as .xlsx or CSV" if is_office else what
        raise ModelError(f"{source.name} {what}")

    def opened(name: str) -> Source:
        path, encoding = Path(source.name, name), fields.get("encoding")
        return Source(path, encoding, several=name.endswith(".xlsx"), opener=source.files[name])

    def contents(file: Source) -> Contents:
        # A download may be empty, `null` or an error's text, none of which is a CSV header.
        if len(names) > 1 and not file.start().startswith(("{", "[")):
            return Contents("JSON", json_lines(file.lines(), parse_json), file.progress)
        return read_contents(file, fields, more)

    def rows() -> Iterator[dict[str, Any] | Unreadable]:
        nonlocal done
        for name in names:
            with opened(name) as file:
                for position, row in contents(file).records:
                    if isinstance(row, Unreadable):
                        yield row._replace(cause=f"{row.cause} ({name}, at {position})")
                    else:
                        row.setdefault(PAGE_ID, Path(name).parent.name or None)
                        yield row
            done += 1

    with opened(names[0]) as file:
        first = contents(file)
    unread = sorted(set(data) - set(names))
    notes = [f"These files were not read: {listed(unread)}"] if unread else []
    notes += first.notes
    return first._replace(
        records=enumerate(rows(), 1), progress=lambda: done / len(names), notes=notes
    )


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
