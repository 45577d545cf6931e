"""Verdicts as lines of JSON. Scoring processes write them, and the few that change are amended."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import orjson

from ....schemas.comment import Comment
from ....schemas.verdict import Verdict
from ....schemas.wire import encode
from ...core.findings import Assessment
from .rule_effects import RuleEffects, names_before_trust
from .timeline import Amendment

Labels = dict[str, float]

_FROM_FINDINGS = ("action", "reasons", "shadow")


def as_lines(verdicts: Sequence[Verdict], labels: Sequence[Labels]) -> Iterator[bytes]:
    for verdict, own in zip(verdicts, labels, strict=True):
        yield encode({**verdict, "labels": own} if own else verdict) + b"\n"


def amend(
    lines: list[bytes],
    amendments: Mapping[int, Amendment],
    actions: dict[str, int],
    effects: RuleEffects,
) -> None:
    """Changes the lines at these indexes, and keeps the counts of actions and effects in step."""
    for index, (findings, standing, note) in amendments.items():
        verdict: dict[str, Any] = orjson.loads(lines[index])
        actions[verdict["action"]] -= 1
        judged = Assessment(Comment("", ""), "", "", {}, findings, rule_note=note).as_verdict()
        verdict |= {key: value for key, value in judged.items() if key in _FROM_FINDINGS}
        verdict["author"] = standing or verdict["author"]
        actions[verdict["action"]] += 1
        if note:
            effects.add(verdict["id"], note, verdict.get("text"))
            if names := names_before_trust(note):
                verdict["before_trust"] = names
        lines[index] = encode(verdict) + b"\n"
