"""What each format's reader hands to the code that all formats share."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from ....models.data.records import Record


@dataclass(frozen=True)
class Reading:
    format: str
    records: Iterable[Record]
    columns: list[str] | None = None
    """The column names, where the file declares them."""
    mapping: Mapping[str, str] = field(default_factory=dict)
    """The format's own column for each field. If empty, the usual names are looked for."""
    text_format: Literal["plain", "html"] | None = None
    skip_reason: Callable[[dict[str, Any]], str | None] | None = None
    unescape: Callable[[str], str] | None = None
    """Undoes the format's escaping of a text."""
    untyped: bool = False
    """Every cell is text, perhaps as a spreadsheet rewrote it."""
    progress: Callable[[], float] | None = None
    """For a reader that does not go through the file from start to end."""
