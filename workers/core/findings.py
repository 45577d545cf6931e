"""What the core knows of a comment on its way to a verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from ...schemas.comment import Comment
from ...schemas.verdict import Action, Reason, Span, Standing, Verdict
from .prepare.body import Body


class Finding(NamedTuple):
    """What one rule found. It is published as a reason, whose name nothing parses."""

    kind: str
    """`block` or `review` for a threshold, `quote`, `too_long`, `language` or `author`."""
    subject: str
    """The label or level that it is about, if any."""
    action: Action
    value: float
    threshold: float
    label: str | None = None
    """What the comment is a strike for. Without one, the finding makes no strike."""
    points: float | None = None
    """In place of the label's own."""

    @property
    def name(self) -> str:
        return f"{self.kind}.{self.subject}" if self.subject else self.kind

    def as_reason(self) -> Reason:
        return {"rule": self.name, "value": self.value, "threshold": self.threshold}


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

    @property
    def action(self) -> Action:
        return strongest(self.findings) if self.findings else "allow"

    @property
    def written_at(self) -> datetime | None:
        return self.comment.updated_at or self.comment.created_at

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
        if text is not None:
            verdict["text"] = text
        if self.spans is not None:
            verdict["spans"] = self.spans
        return verdict
