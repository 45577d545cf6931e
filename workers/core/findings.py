"""What the core knows of a comment on its way to a verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from ...schemas.comment import Comment
from ...schemas.verdict import Action, Harm, Reason, RuleAction, Span, Standing, Verdict
from .prepare.body import Body


class Finding(NamedTuple):
    """What one rule found. It is published as a reason, whose name nothing parses."""

    kind: str
    """`block` or `review` for a threshold, `quote`, `too_long`, `language`, `author` or `rule`."""
    subject: str
    """The label, level or house rule that it is about, if any."""
    action: Action
    value: float
    threshold: float
    label: str | None = None
    """What the comment is a strike for. Without one, the finding makes no strike."""
    points: float | None = None
    """In place of the label's own."""
    match: "Match | None" = None
    """Where a house rule found it."""

    @property
    def name(self) -> str:
        return f"{self.kind}.{self.subject}" if self.subject else self.kind

    def as_reason(self) -> Reason:
        reason: Reason = {"rule": self.name, "value": self.value, "threshold": self.threshold}
        if match := self.match:
            reason["action"], reason["matched"] = match.action, dict(match.matched)
            if match.quoted:
                reason["quoted"] = True
        return reason


class Tally(NamedTuple):
    """What a comment adds to a count over time. It holds only hashes."""

    keys: Sequence[str]
    """The counters that it goes into. The highest of them is its count."""
    comment: str
    unit: str
    """What is counted once: the comment, or its author."""
    time: float | None
    at_least: int
    within: float


class Match(NamedTuple):
    """A house rule whose conditions a comment meets, but perhaps for a count."""

    rule: str
    action: RuleAction
    matched: dict[str, str]
    value: float = 1
    threshold: float = 1
    points: float = 0
    shadow: bool = False
    quoted: bool = False
    harms: Sequence[Harm] = ()
    """Those that the rule is about or, if it allows, those that it lets through."""
    tally: Tally | None = None
    """Until this count is made and met, `value` is 0."""
    otherwise: Sequence[Finding] = ()
    """For `hide`: the model's findings with these words put back or, in shadow, taken out."""

    @property
    def is_met(self) -> bool:
        return self.value >= self.threshold

    def as_finding(self) -> Finding:
        action = "allow" if self.action == "hide" else self.action
        # Even a strike of no points is recorded, so that a moderator can pardon it.
        label = None if action == "allow" or self.quoted else f"rule.{self.rule}"
        return Finding(
            "rule", self.rule, action, self.value, self.threshold, label, self.points, self
        )


class RuleNote(NamedTuple):
    """All that it takes to finish the house rules later or elsewhere. It holds no comment text."""

    findings: Sequence[Finding]
    """Before any house rule's effect."""
    matches: Sequence[Match]


def strongest(findings: Sequence[Finding]) -> Action:
    actions = {finding.action for finding in findings}
    return "block" if "block" in actions else "review" if "review" in actions else "allow"


@dataclass(slots=True)
class Assessment:
    """One text of one comment, and all that has been found about it so far."""

    comment: Comment
    text_digest: str
    model: str
    scores: dict[str, float]
    findings: Sequence[Finding] = ()
    language: str | None = None
    degraded: Sequence[Literal["model", "history"]] = ()
    body: Body | None = None
    """None where stored scores are judged again."""
    spans: list[Span] | None = None
    standing: Standing | None = None
    rule_note: RuleNote | None = None
    """None unless a house rule matched, or has a count to make."""

    @property
    def action(self) -> Action:
        return strongest(self.findings) if self.findings else "allow"

    @property
    def written_at(self) -> datetime | None:
        return self.comment.updated_at or self.comment.created_at

    @property
    def shadow(self) -> list[Finding]:
        """What the rules in shadow mode found."""
        matches = self.rule_note.matches if self.rule_note else ()
        return [match.as_finding() for match in matches if match.shadow and match.is_met]

    def as_verdict(self, *, text: str | None = None) -> Verdict:
        comment, findings = self.comment, self.findings
        verdict: Verdict = {
            "id": comment.id,
            "author_id": comment.author_id,
            "community": comment.community,
            "created_at": comment.created_at,
            "language": self.language,
            "scores": self.scores,
            "action": strongest(findings) if findings else "allow",
            "reasons": [finding.as_reason() for finding in findings] if findings else [],
            "author": self.standing and self.standing.copy(),
            "text_digest": self.text_digest,
            "model": self.model,
            "degraded": [*self.degraded],
        }
        if comment.updated_at:
            verdict["updated_at"] = comment.updated_at
        if self.rule_note and (shadow := self.shadow):
            verdict["shadow"] = [finding.as_reason() for finding in shadow]
        if text is not None:
            verdict["text"] = text
        if self.spans is not None:
            verdict["spans"] = self.spans
        return verdict
