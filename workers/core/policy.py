"""From scores to findings. Pure: no clock, store or model."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property

from ...schemas.environment import variable_name
from ...schemas.errors import UserError
from ...schemas.settings import Settings, Thresholds
from .findings import Finding
from .prepare.body import MAX_TEXT_LENGTH

_ACTIONS = ("block", "review")

Rules = dict[str, dict[str, float]]
"""Thresholds by action and label. A rule that is off is absent."""


class Policy:
    """One model's default thresholds, under the user's settings."""

    def __init__(
        self, settings: Settings, labels: Sequence[str], defaults: Mapping[str, Mapping[str, float]]
    ) -> None:
        self._labels = labels
        self._reviews_unread = settings.unread_language == "review"
        self._platform = self._override(defaults, settings)
        self._communities = {
            name: self._override(self._platform, thresholds)
            for name, thresholds in settings.communities.items()
        }
        self._loosely_named = {loose_name(name): rules for name, rules in self._communities.items()}

    def rules(self, community: str | None = None) -> Rules:
        if community is None or not self._communities:
            return self._platform
        return self._communities.get(community) or self._loosely_named.get(
            loose_name(community), self._platform
        )

    @cached_property
    def lowest_thresholds(self) -> list[float]:
        """For each label, the score under which no rule of any community applies."""
        every = [
            rules[action]
            for rules in (self._platform, *self._communities.values())
            for action in _ACTIONS
        ]
        return [min(rule.get(label, float("inf")) for rule in every) for label in self._labels]

    def crossed(self, scores: Mapping[str, float], community: str | None) -> list[Finding]:
        """Each label's strongest threshold that its score has reached, blocks first."""
        findings: dict[str, Finding] = {}
        rules = self.rules(community)
        for action in _ACTIONS:
            for label, threshold in rules[action].items():
                if (score := scores[label]) >= threshold and label not in findings:
                    findings[label] = Finding(action, label, action, score, threshold, label)
        return list(findings.values())

    def quoted(self, scores: Mapping[str, float], community: str | None) -> list[Finding]:
        """A quote is no strike, but one that would be blocked is no hiding place either.

        Where no rule blocks, that holds for one that would be reviewed.
        """
        strongest = "block" if self.rules(community)["block"] else "review"
        return [
            Finding("quote", finding.subject, "review", finding.value, finding.threshold)
            for finding in self.crossed(scores, community)
            if finding.action == strongest
        ]

    def unread(self, length: int, languages: int) -> list[Finding]:
        """For a text of `length` characters, in so many languages that the model does not read."""
        findings = []
        if length > MAX_TEXT_LENGTH:
            findings.append(Finding("too_long", "", "review", length, MAX_TEXT_LENGTH))
        if languages and self._reviews_unread:
            findings.append(Finding("language", "", "review", languages, 1))
        return findings

    def _override(self, rules: Mapping[str, Mapping[str, float]], overrides: Thresholds) -> Rules:
        merged: Rules = {}
        for action in _ACTIONS:
            chosen = {**rules.get(action, {}), **getattr(overrides, action)}
            merged[action] = {
                label: chosen[label] for label in self._labels if chosen.get(label) is not None
            }
        return merged


def require_labels(settings: Settings, labels: Sequence[str], model: str) -> None:
    """Refuses a rule that could never apply."""
    scopes: dict[tuple[str, ...], Thresholds] = {(): settings}
    scopes |= {("communities", name): rules for name, rules in settings.communities.items()}
    for scope, thresholds in scopes.items():
        for action in _ACTIONS:
            for label, threshold in getattr(thresholds, action).items():
                if threshold is not None and label not in labels:
                    raise UserError(
                        f"{variable_name((*scope, action, label))} is set, but the model {model} "
                        f"scores only {', '.join(labels)}"
                    )


def loose_name(community: str) -> str:
    """A shell cannot spell `sports-talk` in a variable's name, so SPORTS_TALK stands for it."""
    return re.sub(r"\W", "_", community).casefold()
