"""What each house rule changed in a replay."""

import random
from collections.abc import Iterator, Sequence

from ....schemas.rules import Rule
from ...core.findings import Finding, RuleNote
from ...core.rules.effects import effects
from .summary_file import EXCERPT, RuleExample, RuleMove, RuleSummary

_EXAMPLES = 3


class RuleEffects:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self.summaries = {
            r.name: RuleSummary(name=r.name, action=r.action, shadow=r.shadow, points=r.points)
            for r in rules
        }
        self._random = random.Random(0)

    def add(self, comment_id: str, note: RuleNote, text: str | None) -> None:
        matches = {match.rule: match for match in note.matches}
        for name, _, before, after in effects(note):
            rule, match = self.summaries[name], matches[name]
            rule.matched += 1
            rule.harms = list(match.harms)
            if before == after:
                continue
            move = next((m for m in rule.moves if (m.before, m.after) == (before, after)), None)
            if move is None:
                rule.moves.append(move := RuleMove(before=before, after=after))
            move.comments += 1
            # Reservoir sampling, so that the examples are not all from the dump's first raid.
            place = move.comments - 1
            if place < _EXAMPLES or (place := self._random.randrange(place + 1)) < _EXAMPLES:
                excerpt = text[:EXCERPT] + "…" if text and len(text) > EXCERPT else text
                example = RuleExample(id=comment_id, matched=match.matched, text=excerpt)
                move.examples[place : place + 1] = [example]


def names_before_trust(note: RuleNote) -> list[str]:
    """All that was found, so that `tune` can settle it again. Empty if no live rule matched."""
    found = [match.as_finding() for match in note.matches if match.is_met and not match.shadow]
    return [stored_name(finding) for finding in (*note.findings, *found)] if found else []


def stored_name(finding: Finding) -> str:
    return f"{finding.name}.quoted" if finding.match and finding.match.quoted else finding.name


def describe(rules: Sequence[RuleSummary]) -> Iterator[str]:
    """Lines for a terminal."""
    for rule in rules:
        mode, verb = (" (shadow)", "would change") if rule.shadow else ("", "changed")
        yield f"Rule {rule.name}{mode}: matched {rule.matched:,}, {verb} {rule.changed:,}"
        for move in rule.moves:
            yield f"  {move.before} to {move.after}: {move.comments:,}, such as"
            for example in move.examples:
                yield f"    {example.id} {' '.join((example.text or '').split())}"[:120].rstrip()
