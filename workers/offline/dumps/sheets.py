"""Any dump as a table of texts and labels, for training and evaluation."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ....models.data.columns import LABEL_NAMES
from ....models.data.labelled import GROUP_COLUMNS
from ....models.data.sheet import Sheet, whole_rows
from ....schemas.comment import BadMessage
from ....schemas.errors import UserError
from ....schemas.wire import dig
from ...core.prepare.body import read_body
from ...terminal import say
from .convert import Converter
from .mapping import choose_columns, leaves
from .opened import OpenedDump

_OTHER_COLUMNS = (*GROUP_COLUMNS, "weight", "sample_weight", "text_digest", "spans")


def read_dump_sheet(path: Path, fields: Mapping[str, str], more: Sequence[str] = ()) -> Sheet:
    """Finds the columns as `read_dump` does, but a file of labels alone needs no text."""
    with OpenedDump(path, fields, [*_OTHER_COLUMNS, *more]) as file:
        lines, rows = whole_rows(file.name, file)
    for note in file.contents.notes:
        say(f"{file.name}: {note}")
    # A label that few rows have may first come after the rows that were sampled.
    late = () if file.contents.columns else (name for row in rows for name, _ in leaves(row))
    columns = file.columns | {name: {} for name in late if name not in file.columns}
    mapping = choose_columns(file.name, columns, file.fields, file.export.fields)
    cells: dict[str, list[Any]] = {}
    if "text" in mapping:
        converter = Converter(file.export, untyped=False, html=False)
        converter.use(mapping)
        try:
            read = zip(lines, map(converter.read, rows), strict=True)
            kept = [(line, *found) for line, found in read if not isinstance(found, str)]
        except BadMessage as error:
            raise UserError(f"{file.name}: {error}") from None
        lines, rows = [line for line, _, _ in kept], [row for _, _, row in kept]
        cells["comment_text"] = [_text(values, "decision" in mapping) for _, values, _ in kept]
        file.refuse_empty_texts(mapping["text"], cells["comment_text"])
    elif file.lists_of_rows():
        file.refuse_without_text()
    if fields.get("community"):
        cells["community"] = [dig(row, mapping["community"]) for row in rows]
    cells = {name: [dig(row, name) for row in rows] for name in columns} | cells
    named = {field: mapping.get(field, "") for field in ("id", "decision", *LABEL_NAMES)}
    named = {field: column if column in cells else "" for field, column in named.items()}
    return Sheet(file.name, lines, cells, named, header=tuple(columns))


def _text(values: dict[str, Any], is_decided: bool) -> Any:
    """Markup is no word, and a moderator rules on the author's own words, not on those quoted."""
    text, html = values.get("text"), values["text_format"] == "html"
    return read_body(text, html=html).own if type(text) is str and (html or is_decided) else text
