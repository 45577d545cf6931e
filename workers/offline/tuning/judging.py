"""A replay's verdicts and escalations under any settings, without scoring again."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from ....schemas.comment import Comment
from ....schemas.settings import Settings
from ....schemas.verdict import Level
from ...core.findings import Assessment, Finding, RuleNote, strongest
from ...core.history.entries import as_datetime
from ...core.history.escalator import Escalator
from ...core.history.store import LocalStore
from ...core.policy import Policy, require_labels
from ...core.rules.effects import settle
from ..replay.output import ACTIONS, Chunk, ReplayOutput
from ..replay.scratch import scratch_database
from ..replay.timeline import Timeline

LEVELS: tuple[Level, ...] = ("none", "warn", "hold", "suspend")


class Peak(NamedTuple):
    """An author's highest escalation."""

    rank: int
    points: float
    at: str
    comments: int


class Escalations:
    def __init__(self, events: Iterable[Any] = ()) -> None:
        self.by_level = Counter[str]()
        self.peaks: dict[tuple[str, str | None], Peak] = {}
        """By author and, where records are kept by community, community."""
        for event in events:
            author, level = (event["author_id"], event["community"]), event["new_level"]
            peak = Peak(LEVELS.index(level), event["points"], event["at"], len(event["comments"]))
            self.by_level[level] += 1
            self.peaks[author] = max(peak, self.peaks.get(author, peak))


class Judgement:
    """The actions and escalations of a replay's comments, at a byte or two for each comment."""

    def __init__(self, replay: ReplayOutput) -> None:
        self.replay = replay
        self.actions: NDArray[np.int8] = np.zeros(replay.rows, np.int8)
        self.escalations = Escalations()

    def counts(self) -> dict[str, int]:
        return {name: int((self.actions == code).sum()) for code, name in enumerate(ACTIONS)}

    def findings(self, chunk: Chunk, row: int) -> Sequence[Finding]:
        return self.replay.findings(chunk.table["rules"][row].as_py())


class Rejudgement(Judgement):
    """Under other settings. Thresholds and history are applied afresh, and other findings stay."""

    def __init__(self, replay: ReplayOutput, settings: Settings) -> None:
        super().__init__(replay)
        self.settings, self.policy = settings, policy_for(replay, settings)
        self.held: NDArray[np.bool_] = np.zeros(replay.rows, np.bool_)
        """Whether its author was on hold, or suspended."""
        self._dropped = {*ACTIONS, "author", "rule"}
        if settings.unread_language == "off":
            self._dropped.add("language")

    def findings(self, chunk: Chunk, row: int) -> Sequence[Finding]:
        """Before history."""
        return settle(self._rule_note(chunk, row))

    def trusted(self, chunk: Chunk) -> NDArray[np.bool_]:
        """By row and label: whether trust would allow it even if it crossed that threshold."""
        trusted = np.zeros(chunk.scores.shape, np.bool_)
        for row in np.flatnonzero(chunk.found).tolist() if self.replay.summary.rules else ():
            note = self._rule_note(chunk, row)
            trusted[row] = [is_trusted_with(note, label) for label in self.replay.labels]
        return trusted

    def suspects(self, chunk: Chunk) -> NDArray[np.bool_]:
        """The rows that may have findings."""
        return (chunk.scores >= self.policy.lowest_thresholds).any(axis=1) | chunk.found.astype(
            bool
        )

    def assess(self, chunk: Chunk, wanted: NDArray[np.bool_]) -> list[Assessment]:
        rows = np.flatnonzero(wanted)
        times = np.fmin(chunk.times()[rows], self.replay.summary.started_at.timestamp()).tolist()
        names = ("id", "author_id", "community", "text_digest")
        columns = (chunk.table[name].take(rows).to_pylist() for name in names)
        assessments = [
            Assessment(Comment(id_, "", author, community, as_datetime(time)), digest, "", {})
            for time, id_, author, community, digest in zip(times, *columns, strict=True)
        ]
        for at in np.flatnonzero(self.suspects(chunk)[rows]).tolist():
            assessments[at].findings = self.findings(chunk, row := int(rows[at]))
            self.note(chunk.span.start + row, assessments[at].findings)
        return assessments

    def note(self, number: int, findings: Sequence[Finding]) -> None:
        self.actions[number] = ACTIONS.index(strongest(findings))
        self.held[number] = any(finding.kind == "author" for finding in findings)

    def stored_note(self, names: str | None) -> RuleNote:
        """What was found in a comment that no threshold or history is behind."""
        stored = self.replay.findings(names)
        kept = [finding for finding in stored if finding.kind not in self._dropped]
        return RuleNote(kept, [finding.match for finding in stored if finding.match])

    def _rule_note(self, chunk: Chunk, row: int) -> RuleNote:
        scores = dict(zip(self.replay.labels, chunk.scores[row].tolist(), strict=True))
        crossed = self.policy.crossed(scores, chunk.table["community"][row].as_py())
        kept, matches = self.stored_note(chunk.found[row])
        return RuleNote([*crossed, *kept], matches)


def is_trusted_with(note: RuleNote, label: str) -> bool:
    """Whether a comment would still be allowed if it crossed this label's threshold."""
    if not any(match.action == "allow" for match in note.matches):
        return False
    crossed = Finding("review", label, "review", 1, 1, label)
    return strongest(settle(RuleNote([*note.findings, crossed], note.matches))) == "allow"


def policy_for(replay: ReplayOutput, settings: Settings) -> Policy:
    model = replay.summary.model
    require_labels(settings, model.labels, model.name)
    return Policy(settings, model.labels, model.thresholds)


def judge(replay: ReplayOutput, settings: Settings) -> Rejudgement:
    judged = Rejudgement(replay, settings)
    # History changes nothing for an author who never earns points, and most never do.
    earns, earners = Escalator(LocalStore(), settings.escalation).earns, set[str | None]()
    for chunk in replay.chunks("Judging"):
        suspects = judged.assess(chunk, judged.suspects(chunk))
        earners.update(a.comment.author_id for a in suspects if earns(a))
    by_earner = np.zeros(replay.rows, np.bool_)
    with scratch_database() as database:
        timeline = Timeline(database, settings, replay.summary.started_at)
        for chunk in replay.chunks("Judging"):
            by_earner[chunk.span] = [author in earners for author in chunk.values("author_id")]
            timeline.add(judged.assess(chunk, by_earner[chunk.span]))
        timeline.judge()
        numbers = np.flatnonzero(by_earner)
        for at, findings, _ in timeline.results(0, len(numbers)):
            judged.note(numbers[at], findings)
        judged.escalations = Escalations(orjson.loads(m) for _, m in timeline.escalations())
    return judged


def as_replayed(replay: ReplayOutput) -> Judgement:
    judged = Judgement(replay)
    for chunk in replay.chunks("Reading"):
        judged.actions[chunk.span] = list(map(ACTIONS.index, chunk.values("action")))
    judged.escalations = Escalations(replay.escalations())
    return judged
