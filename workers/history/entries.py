"""What a record is made of. Entries are only ever added, so adding one twice changes nothing."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import orjson

CommentKey = tuple[str, str]
"""A comment's community (empty if it has none) and id."""


class Author(NamedTuple):
    """Whose record it is. `community` is empty where records span the platform."""

    id: str
    community: str = ""


class Evidence(NamedTuple):
    action: str
    label: str
    score: float
    threshold: float


@dataclass(frozen=True)
class Strike:
    """One text of one comment, which crossed a threshold. Times are epoch seconds."""

    comment: CommentKey
    digest: str
    time: float
    edited: bool
    model: str
    evidence: tuple[Evidence, ...]

    @cached_property
    def id(self) -> str:
        return fingerprint(self.comment, self.digest)


@dataclass(frozen=True)
class Ruling:
    """A moderator's decision. Without a digest, it is about the comment as it then stood."""

    comment: CommentKey
    digest: str | None
    time: float
    decision: Literal["uphold", "pardon"]

    @cached_property
    def id(self) -> str:
        return fingerprint(self.comment, self.digest, self.time, self.decision)


Entry = Strike | Ruling


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(orjson.dumps(parts)).hexdigest()[:24]
