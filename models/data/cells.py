"""Reads a table's cells: ids, labels and moderators' decisions."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from .columns import plain_name

_LABEL_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_UNKNOWN = {"", "-", "\\n", "<na>", "na", "n/a", "#n/a", "nan", "null", "none"}
_REMOVED = re.compile("removed?|deleted?|(reject|block)(ed)?|hidden|spam|trash|uph[eo]ld")
_KEPT = re.compile("kept|keep|approved?|accepted|published|(allow|pardon)(ed)?|visible|ok")
_ASKS_IF_KEPT = re.compile(
    "(?<!un)(?<!dis)(?<!not)(?<!in)(approv|accept|allow|keep|kept|publish|visible)"
)


def as_text(cell: Any) -> str:
    return "" if cell is None else str(cell)


def as_id(cell: Any) -> str:
    """The same for 7, " 7" and the 7.0 that a column of floats makes of it."""
    text = as_text(cell).strip()
    return text[:-2] if text.endswith(".0") and text[:-2].isdigit() else text


def parse_label(cell: Any) -> float:
    """A label from 0 to 1 (a share of raters, or a score), or NaN where it is unknown."""
    if cell in ("0", "1"):  # Nearly all are.
        return float(cell)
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
