"""What the matches of house rules do to a verdict. Pure, and needs no rules file."""

from collections.abc import Sequence
from typing import NamedTuple, get_args

from ....schemas.verdict import Action, Harm
from ..findings import Finding, Match, RuleNote, strongest

_HARMS = frozenset(get_args(Harm))


class Effect(NamedTuple):
    """The verdict without one rule and with it, the others being as they are, before history."""

    rule: str
    shadow: bool
    before: Action
    after: Action


def settle(note: RuleNote) -> list[Finding]:
    """`allow` wins over `block` and `block` over `review`, but a threat or hate over `allow`."""
    live = [match for match in note.matches if match.is_met and not match.shadow]
    return _settle(note.findings, live) if live else [*note.findings]


def effects(note: RuleNote) -> list[Effect]:
    """One for each rule that matched, in shadow or not."""
    met = [match for match in note.matches if match.is_met]
    live = [match for match in met if not match.shadow]
    actual = strongest(_settle(note.findings, live))
    found = []
    for match in met:
        others = [*live, match] if match.shadow else [m for m in live if m is not match]
        findings = match.otherwise if match.action == "hide" else note.findings
        other = strongest(_settle(findings, others))
        before, after = (actual, other) if match.shadow else (other, actual)
        found.append(Effect(match.rule, match.shadow, before, after))
    return found


def _settle(findings: Sequence[Finding], matches: Sequence[Match]) -> list[Finding]:
    trusting = [match for match in matches if match.action == "allow"]
    if trusting:
        harms = {f.subject for f in findings if f.subject in _HARMS}
        harms.update(harm for m in matches if m.action != "allow" for harm in m.harms)
        if harms.issubset(harm for match in trusting for harm in match.harms):
            # What was not read may be a threat.
            unread = [finding for finding in findings if finding.kind == "too_long"]
            return [*unread, *(match.as_finding() for match in trusting)]
    return [*findings, *(match.as_finding() for match in matches if match.action != "allow")]
