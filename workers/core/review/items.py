"""A flagged comment as the queue stores it, and where it is filed."""

from datetime import datetime
from typing import Any

import orjson

from ....schemas.comment import Comment
from ....schemas.settings import LabelPoints
from ....schemas.wire import encode
from ..findings import Assessment, Finding, Match
from ..history.entries import fingerprint
from ..prepare.body import MAX_TEXT_LENGTH, Body

SCORED = ("block", "review", "quote")
"""The kinds of finding whose subject is a label, and whose value is a score."""
_FORMAT = 1
_CHARACTERS_A_PLACE = 2000


def item_key(community: str | None, comment_id: str) -> str:
    return fingerprint(comment_id)[:16] + (fingerprint(community)[:12] if community else "")


def author_key(author_id: str | None) -> str:
    return fingerprint(author_id) if author_id else ""


def address(community: str | None, comment_id: str, author_id: str | None = None) -> dict[str, str]:
    key = item_key(community, comment_id)
    return {"key": key, "bare": key[:16], "author": author_key(author_id)}


def _acting(assessment: Assessment) -> list[Finding]:
    return [finding for finding in assessment.findings if finding.action != "allow"]


def pack(assessment: Assessment) -> str:
    comment, body = assessment.comment, assessment.body or Body("", "")
    item = {
        "format": _FORMAT,
        "comment": [comment.id, comment.author_id, comment.community],
        "written_at": [comment.created_at, comment.updated_at],
        "text": body.text[:MAX_TEXT_LENGTH],
        "quotes": [quote for quote in body.quotes if quote[0] < MAX_TEXT_LENGTH],
        "links": [(start, target[:200]) for start, target in body.hrefs[:20]],
        "digest": assessment.text_digest,
        "model": assessment.model,
        "language": assessment.language,
        "scores": assessment.scores,
        "findings": [(*f[:6], f.match and f.match[:7]) for f in _acting(assessment)],
    }
    return encode(item).decode()


def unpack(packed: bytes) -> Assessment:
    item = orjson.loads(packed)
    comment_id, author_id, community = item["comment"]
    created, updated = [time and datetime.fromisoformat(time) for time in item["written_at"]]
    return Assessment(
        Comment(comment_id, item["text"], author_id, community, created, updated),
        item["digest"],
        item["model"],
        item["scores"],
        [Finding(*f)._replace(match=m and Match(*m)) for *f, m in item["findings"]],
        item["language"],
        body=Body(item["text"], "", "", [*map(tuple, item["quotes"])], item["links"]),
    )


def filing(assessment: Assessment, points: LabelPoints) -> dict[str, Any]:
    """The list and filters that it comes under, its tier there, and what a ruling on it judges."""
    findings = _acting(assessment)
    labels = {f.subject if f.kind in SCORED else f.label or f.name for f in findings}
    scored = any(finding.kind in SCORED for finding in findings)
    length = min(len(assessment.body.text), MAX_TEXT_LENGTH) if assessment.body else 0
    return {
        "list": assessment.action,
        "labels": sorted(labels),
        "language": assessment.language or "",
        "community": assessment.comment.community or "",
        "tier": _tier(findings, points),
        "places": 1 + length // _CHARACTERS_A_PLACE,
        "sources": [f"rule|{name}" for name in sorted({f.name for f in findings})]
        + [f"model|{assessment.model}"] * scored,
    }


def _tier(findings: list[Finding], points: LabelPoints) -> int:
    """From 0, which is shown first, to 99. To review: the worst. Blocked: the least certain."""

    def certainty(finding: Finding) -> float:
        return finding.value if finding.kind in SCORED else 1.0

    def worth(finding: Finding) -> float:
        own = finding.points
        return getattr(points, finding.label or "", 1.0) if own is None else own

    if blocks := [certainty(finding) for finding in findings if finding.action == "block"]:
        return round(99 * max(blocks))
    return max(0, 99 - round(10 * max(worth(f) * certainty(f) for f in findings)))
