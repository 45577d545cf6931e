"""A replay's verdicts and escalations under any settings, without scoring again."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from ....schemas.settings import Settings
from ....schemas.verdict import Level
from ...core.findings import strongest
from ...core.policy import Policy, require_labels
from ...core.prepare.body import MAX_TEXT_LENGTH
from ..replay.columns import pc
from ..replay.ledger import Ledger, Line, pack_reasons
from ..replay.scratch import scratch_database
from ..replay.stored import ACTIONS, Batch, Stored

LEVELS: tuple[Level, ...] = ("none", "warn", "hold", "suspend")


class Peak(NamedTuple):
    """An author's highest escalation."""

    rank: int
    points: float
    at: str
    comments: int


@dataclass
class Escalations:
    by_level: Counter[str] = field(default_factory=Counter)
    peaks: dict[tuple[str, str | None], Peak] = field(default_factory=dict)
    """By author and, where records are kept by community, community."""

    @classmethod
    def of(cls, events: Iterable[Any]) -> "Escalations":
        tally = cls()
        for event in events:
            tally.by_level[event["new_level"]] += 1
            author = event["author_id"], event["community"]
            rank = LEVELS.index(event["new_level"])
            peak = Peak(rank, event["points"], event["at"], len(event["comments"]))
            tally.peaks[author] = max(peak, tally.peaks.get(author, peak))
        return tally


@dataclass
class Outcome:
    """It costs a byte or two for each comment, so the stored rows are read again when needed."""

    stored: Stored
    actions: NDArray[np.int8]
    escalations: Escalations

    def counts(self) -> dict[str, int]:
        return {name: int((self.actions == code).sum()) for code, name in enumerate(ACTIONS)}


@dataclass
class Judged(Outcome):
    settings: Settings
    policy: Policy
    held: NDArray[np.bool_]
    """At least `review` whatever its scores: for a hold, its length or its language."""


def policy_for(stored: Stored, settings: Settings) -> Policy:
    model = stored.summary.model
    require_labels(settings, model.labels, model.name)
    return Policy(settings, model.labels, model.thresholds)


def judge(stored: Stored, settings: Settings) -> Judged:
    policy = policy_for(stored, settings)
    actions, held = np.zeros(stored.rows, np.int8), np.zeros(stored.rows, np.bool_)
    with scratch_database() as database:
        ledger = Ledger(database, settings.escalation, stored.summary.started_at)
        for batch in stored.batches("Judging"):
            held[batch.span] = _unread(batch, settings)
            reasons = _judge_texts(batch, stored.labels, policy, held[batch.span], actions)
            ledger.add(batch.span.start, _lines(batch, actions[batch.span], reasons))
        ledger.settle()
        for change in ledger.changes():
            if change.level in ("hold", "suspend"):
                actions[change.number], held[change.number] = ACTIONS.index(change.action), True
        escalations = Escalations.of(orjson.loads(message) for _, message in ledger.escalations())
    return Judged(stored, actions, escalations, settings, policy, held)


def as_replayed(stored: Stored) -> Outcome:
    actions = np.zeros(stored.rows, np.int8)
    for batch in stored.batches("Reading"):
        actions[batch.span] = batch.actions
    return Outcome(stored, actions, Escalations.of(stored.escalations()))


def _unread(batch: Batch, settings: Settings) -> NDArray[np.bool_]:
    """The comments that were too long for the model, or in a language that it does not read."""
    if settings.unread_language != "review":
        return batch.too_long()
    found = pc.match_substring_regex(batch.table["rules"], "(^| )language( |$)")
    return batch.too_long() | found.fill_null(False).to_numpy()


def _judge_texts(
    batch: Batch,
    labels: list[str],
    policy: Policy,
    unread: NDArray[np.bool_],
    actions: NDArray[np.int8],
) -> list[str]:
    """Fills in the batch's part of `actions`, and returns each row's packed reasons."""
    packed = [""] * len(batch)
    communities = batch.values("community")
    suspects = (batch.scores >= policy.lowest_thresholds).any(axis=1) | unread
    for row in np.flatnonzero(suspects).tolist():
        scores = dict(zip(labels, batch.scores[row].tolist(), strict=True))
        # The two reasons have the same effect, so `too_long` stands for both.
        length = MAX_TEXT_LENGTH + 1 if unread[row] else 0
        findings = policy.crossed(scores, communities[row]) + policy.unread(length, 0)
        action, reasons = strongest(findings), [finding.as_reason() for finding in findings]
        actions[batch.span.start + row], packed[row] = ACTIONS.index(action), pack_reasons(reasons)
    return packed


def _lines(batch: Batch, actions: NDArray[np.int8], reasons: list[str]) -> Iterator[Line]:
    names = [batch.values(c).tolist() for c in ("author_id", "community", "id", "text_digest")]
    lines: Any = zip(
        range(len(batch)),
        *names,
        batch.times().tolist(),  # SQLite takes NaN for NULL.
        np.take(np.array(ACTIONS, object), actions).tolist(),
        reasons,
        strict=True,
    )
    return (line for line in lines if line[1] is not None)
