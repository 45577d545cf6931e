"""What a dump yields: one of these for each of its rows.

A `position` counts from 1. It is the line that the row starts on in CSV, TSV and JSON Lines, and
the row's number in other formats.
"""

from typing import NamedTuple

from ....schemas.comment import Comment


class Row(NamedTuple):
    position: int
    comment: Comment
    labels: dict[str, float]
    """Any of the labels that the row has a value for, and `decision` (1 removed, 0 kept)."""


class Skipped(NamedTuple):
    """A sound row that holds no comment to judge."""

    position: int
    reason: str


class Rejected(NamedTuple):
    position: int
    cause: str
    raw: str
    """The row as it stands in the file or, once it was split into fields, those as JSON."""
