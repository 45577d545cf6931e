"""All that decides a comment's verdict apart from its scores, the sliders and its author."""

from typing import Any

from ...core.findings import RuleNote, strongest
from ...core.rules.effects import settle
from ..replay.output import ACTIONS
from ..tuning.choosing import communities_own
from ..tuning.judging import Rejudgement, is_trusted_with


class Profiles:
    """Many comments share one, so the page holds each once."""

    def __init__(self, judged: Rejudgement) -> None:
        self._judged = judged
        self._policy = communities_own(judged.settings, judged.replay.labels)
        self._numbers: dict[tuple[int, str], int] = {}
        self.table: list[dict[str, Any]] = []

    def number(self, community: str | None, found: str) -> int:
        """Its place in `table`. `found` names the findings that the replay stored."""
        thresholds, note = self._policy.rules(community), self._judged.stored_note(found)
        key = id(thresholds), repr(note)
        if key not in self._numbers:
            self._numbers[key] = len(self.table)
            self.table.append({"thresholds": thresholds, **self._effects(note)})
        return self._numbers[key]

    def _effects(self, note: RuleNote) -> dict[str, Any]:
        untrusted = settle(
            RuleNote(note.findings, [m for m in note.matches if m.action != "allow"])
        )
        return {
            # The labels whose thresholds trust sets aside. Crossing any other ends the trust.
            "trusted": [x for x in self._judged.replay.labels if is_trusted_with(note, x)],
            # What the comment gets whatever its scores, unless it is trusted.
            "action": ACTIONS.index(strongest(untrusted)),
            "points": max((f.points or 0 for f in untrusted if f.label), default=0),
            "reason": min((f.kind for f in untrusted), key=lambda k: k == "quote", default=None),
            "is_trusted": strongest(settle(note)) == "allow",
        }
