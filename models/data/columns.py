"""Finds a column by the names that people usually give it."""

import re
from collections.abc import Iterable

from ..scorer import LABELS

TEXT_NAMES = (
    "comment_text",
    "text",
    "body",
    "comment_body",
    "comment_content",
    "content",
    "message",
    "comment",
)
ID_NAMES = ("comment_id", "id", "message_id")
LABEL_NAMES: dict[str, tuple[str, ...]] = {label: (label, f"is {label}") for label in LABELS}
LABEL_NAMES["identity_hate"] += ("is hate speech",)

_SEPARATORS = re.compile(r"[\W_]+")


def plain_name(name: str) -> str:
    """The same for `Comment Text`, `commentText` and `comment_text`."""
    return _SEPARATORS.sub("", name).casefold()


def find_column(columns: Iterable[str], names: Iterable[str]) -> str | None:
    """The column that has the earliest of `names`, in any letter case and spacing."""
    columns = list(columns)
    by_plain_name = {plain_name(column): column for column in reversed(columns)}
    for name in names:
        if name in columns:
            return name
        if column := by_plain_name.get(plain_name(name)):
            return column
    return None


def listed(columns: Iterable[str]) -> str:
    """Names of columns or files, for a one-line message."""
    names = [repr(column[:40]) for column in columns]
    return ", ".join(names[:20]) + (" and more" if len(names) > 20 else "")
