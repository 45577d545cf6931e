"""The message that douse publishes when an author's level changes."""

from datetime import datetime
from typing import Literal

from typing_extensions import TypedDict

from .verdict import Level


class CountedComment(TypedDict):
    """A comment that earns its author points."""

    id: str
    community: str | None
    label: str
    points: float
    at: datetime


class Escalation(TypedDict):
    """A rise in an author's level, or a fall by a decision.

    `id` is the same on redelivery, and `sequence` orders one author's events. `community` is set
    where records are kept by community. The level falls at `lapses_at` if nothing more happens.
    """

    id: str
    author_id: str
    community: str | None
    old_level: Level
    new_level: Level
    points: float
    comments: list[CountedComment]
    cause: Literal["strike", "uphold", "pardon", "undo"]
    sequence: int
    at: datetime
    lapses_at: datetime | None
