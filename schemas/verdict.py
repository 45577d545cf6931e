"""The message that douse publishes for each comment.

Outgoing messages are typed dicts: building a model for each would cost a fifth of scoring it.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NotRequired

from typing_extensions import TypedDict

Label = Literal["toxic", "severe_toxic", "obscene", "threat", "insult", "identity_hate", "attack"]
Action = Literal["allow", "review", "block"]
RuleAction = Literal["allow", "review", "block", "hide"]
Harm = Literal["threat", "identity_hate"]
Level = Literal["none", "warn", "hold", "suspend"]


class Reason(TypedDict):
    """A rule that applied: `block.LABEL`, `review.LABEL`, `quote.LABEL`, `too_long`, `language`,
    `author.hold`, `author.suspend` or `rule.NAME`, each with the value that reached its threshold.

    Only `rule.NAME` has `action` and `matched`: by condition, the entry of the rules file that
    matched. `quoted` marks a match that is only in a quote.
    """

    rule: str
    value: float
    threshold: float
    action: NotRequired[RuleAction]
    matched: NotRequired[dict[str, str]]
    quoted: NotRequired[bool]


class Standing(TypedDict):
    """The author's record as of this comment, its own strike included."""

    points: float
    level: Level


class Span(TypedDict):
    """Characters `start` up to `end` of the text, counted in code points, drove the score."""

    start: int
    end: int
    weight: float


class Verdict(TypedDict):
    """What to do with one comment, and why."""

    id: str
    author_id: str | None
    community: str | None
    created_at: datetime | None
    updated_at: NotRequired[datetime]
    language: str | None
    scores: dict[str, float]
    action: Action
    reasons: Sequence[Reason]
    author: Standing | None
    text_digest: str
    model: str
    degraded: Sequence[Literal["model", "history"]]
    shadow: NotRequired[list[Reason]]
    text: NotRequired[str]
    spans: NotRequired[list[Span]]
