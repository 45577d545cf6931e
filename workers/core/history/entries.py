"""What a record is made of. Entries are only ever added, so adding one twice changes nothing."""

import hashlib
from datetime import UTC, datetime
from typing import NamedTuple

import orjson

from ....schemas.decision import DecisionKind

CommentKey = tuple[str, str]
"""A comment's community (empty if it has none) and id."""


class Evidence(NamedTuple):
    """A finding that made a comment a strike."""

    action: str
    label: str
    score: float
    threshold: float
    points: float | None = None
    """In place of the label's own."""


class Author(NamedTuple):
    """Whose record it is. `community` is empty where records span the platform."""

    id: str
    community: str = ""


class Strike(NamedTuple):
    """One text of one comment, which crossed a threshold. Times are epoch seconds."""

    comment: CommentKey
    digest: str
    time: float
    edited: bool
    model: str
    evidence: tuple[Evidence, ...]

    @property
    def id(self) -> str:
        return fingerprint(self.comment, self.digest)


class Ruling(NamedTuple):
    """A moderator's decision. Without a digest, it is about the comment as it then stood."""

    comment: CommentKey
    digest: str | None
    time: float
    decision: DecisionKind
    label: str | None = None
    moderator: str | None = None

    @property
    def id(self) -> str:
        label = [self.label] if self.label else []
        return fingerprint(self.comment, self.digest, self.time, self.decision, *label)


Entry = Strike | Ruling


def may_be_same_comment(one: Entry, other: Entry) -> bool:
    """An entry that names no community may be about a comment in any."""
    (community, comment_id), (other_community, other_id) = one.comment, other.comment
    return comment_id == other_id and (
        community == other_community or not (community and other_community)
    )


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(orjson.dumps(parts)).hexdigest()[:24]


def as_datetime(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
