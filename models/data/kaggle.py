"""The quirks of the two Kaggle competitions' files."""

import re
from collections.abc import Collection
from pathlib import Path

from .records import whole_characters

_ESCAPE = re.compile(r"\\(x[0-9a-f]{2}|u[0-9a-f]{4}|U00(?:0[0-9a-f]|10)[0-9a-f]{4}|[nrt'\\])")
_ESCAPED_LETTERS = {"n": "\n", "r": "\r", "t": "\t", "'": "'", "\\": "\\"}
_UTF8_AS_LATIN1 = re.compile(
    "[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}"
)


def is_impermium(columns: Collection[str]) -> bool:
    return "Date" in columns and "Comment" in columns and ("Insult" in columns or "id" in columns)


def impermium_text(cell: str) -> str:
    """Undoes the second pair of quotes and the Python escapes, up to three layers of them."""
    if len(cell) < 2 or cell[0] != '"' or cell[-1] != '"' or not cell.isascii():
        return cell
    text = once = _ESCAPE.sub(_unescape, cell[1:-1])
    for _ in range(2):
        text = _ESCAPE.sub(_unescape, text)
    if text != once:  # The inner layers escaped bytes, not characters.
        text = _UTF8_AS_LATIN1.sub(_decode, text)
    return whole_characters(text)


def labels_file(path: Path) -> Path | None:
    """Jigsaw's `test_labels.csv` beside its `test.csv`, compressed or not."""
    stem = path.name.partition(".")[0]
    beside = path.parent.glob("*_labels.*")
    return min((file for file in beside if file.name.startswith(f"{stem}_labels.")), default=None)


def _unescape(match: re.Match[str]) -> str:
    return _ESCAPED_LETTERS.get(match[1]) or chr(int(match[1][1:], 16))


def _decode(match: re.Match[str]) -> str:
    return match[0].encode("latin-1").decode(errors="replace")
