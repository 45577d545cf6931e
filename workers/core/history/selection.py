"""Finds in the records what an operator's command is about."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from ....schemas.decision import Decision, DecisionKind
from ....schemas.settings import Escalating
from ....schemas.verdict import Label
from .entries import Author, CommentKey, Strike
from .record import AuthorRecord
from .store import EntryLog

Records = Iterable[tuple[Author, EntryLog]]


class Target(NamedTuple):
    """One text of one comment."""

    author_id: str
    comment: CommentKey
    digest: str | None

    def decision(self, kind: DecisionKind, label: Label | None = None) -> Decision:
        community, comment_id = self.comment
        names = {"id": comment_id, "community": community or None, "author_id": self.author_id}
        fields = {"decision": kind, "text_digest": self.digest, "label": label}
        return Decision.model_validate(names | fields)


class StrikeFilter(NamedTuple):
    model: str | None
    community: str | None
    since: float
    until: float

    def matches(self, strike: Strike) -> bool:
        return (
            self.since <= strike.time < self.until
            and self.community in (None, strike.comment[0])
            and self.model in (None, strike.model, strike.model.partition("@")[0])
        )


def texts_of(records: Records, settings: Escalating, comment_id: str) -> list[Target]:
    """A comment's strikes and the upholds that earn without one, or else what was ruled on."""
    found: list[Target] = []
    for author, log in records:
        entries = [entry for _, entry in log.entries if entry.comment[1] == comment_id]
        earning = [entry for entry, _ in AuthorRecord(settings, entries).earnings()]
        found += [Target(author.id, entry.comment, entry.digest) for entry in earning or entries]
    return [*dict.fromkeys(found)]


def strikes_to_pardon(
    records: Records, settings: Escalating, wanted: StrikeFilter
) -> tuple[list[Target], Counter[str]]:
    """The matching strikes, and counts of those among them that a bulk pardon must leave.

    It leaves what is `upheld` and, if it blames a model, what earns a `rule`'s points.
    """
    targets: list[Target] = []
    left = Counter[str]()
    for author, log in records:
        record = AuthorRecord(settings, (entry for _, entry in log.entries))
        for _, strike in log.strikes.values():
            if not wanted.matches(strike):
                continue
            if record.decision_on(strike) == "uphold":
                left["upheld"] += 1
            elif wanted.model and any(item.points for item in strike.evidence):
                left["rule"] += 1
            else:
                targets.append(Target(author.id, strike.comment, strike.digest))
    return targets, left
