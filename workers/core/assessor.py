"""Judges comments on their text: reads, scores, and applies the rules that need no history."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import repeat
from typing import Any, Literal

import numpy as np

from ...models.explain import explain_all
from ...models.scorer import Scorer
from ...models.text.digest import text_digest
from ...models.text.language import detect
from ...schemas.comment import Comment
from ...schemas.settings import Settings
from ..observe import metrics
from .fallback import FallbackScorer
from .findings import Assessment, Finding, RuleNote
from .policy import Policy, require_labels
from .prepare.body import MAX_TEXT_LENGTH, Body, read_body
from .rules.effects import settle
from .rules.ruleset import Hidden, RuleSet
from .rules.watcher import RulesWatcher


class Assessor:
    """One thread calls it at a time."""

    def __init__(self, settings: Settings, scorer: FallbackScorer) -> None:
        require_labels(settings, scorer.primary.labels, settings.model)
        self._settings = settings
        self._scorer = scorer
        self._policies: dict[str, Policy] = {}
        self.watcher = settings.rules and RulesWatcher(settings.rules, scorer.primary.labels)
        """None without DOUSE_RULES."""

    def assess(self, comments: Sequence[Comment], *, shed: bool = False) -> list[Assessment]:
        if not comments:
            return []
        usual = "html" if self._settings.html else "plain"
        bodies = [read_body(c.text, html=(c.text_format or usual) == "html") for c in comments]
        rules = self.watcher and self.watcher.current()
        texts, hidden = _texts_to_score(comments, bodies, rules)
        with metrics.STAGE_SECONDS.labels("score").time():
            values, scorer, degraded = self._scorer.score_batch(texts, shed=shed)
        # Rules apply to the scores as published, so that stored scores reproduce every verdict.
        values = values.astype(np.float64).round(6)
        labels, policy = self._scorer.primary.labels, self.policy(scorer)
        metrics.BATCH_SIZE.observe(len(comments))
        metrics.SCORES.observe(values[: len(bodies)], labels)
        suspects: Any = (values >= policy.lowest_thresholds).any(axis=1).tolist()
        rows = [*map(dict, map(zip, repeat(labels), values.tolist()))]
        further_rows = iter(rows[len(bodies) :])
        read = frozenset(scorer.languages)
        parts: tuple[Literal["model"], ...] = ("model",) if degraded else ()
        assessments: list[Assessment] = []
        for comment, body, scores, suspect in zip(comments, bodies, rows, suspects, strict=False):
            findings = policy.crossed(scores, comment.community) if suspect else []
            if body.quoted:
                findings += policy.quoted(next(further_rows), comment.community)
            language, clear = detect(body.own)
            unread = len(clear - read) if read else 0
            if unread or len(body.text) > MAX_TEXT_LENGTH:
                findings += policy.unread(len(body.text), unread)
            digest = text_digest(body.text)
            assessments.append(
                Assessment(comment, digest, scorer.name, scores, findings, language, parts, body)
            )
        if rules:
            with metrics.STAGE_SECONDS.labels("rules").time():
                _apply_rules(rules, assessments, hidden, further_rows, policy)
        if self._settings.output.spans:
            self.explain(assessments, scorer if degraded else None)
        return assessments

    def policy(self, scorer: Scorer) -> Policy:
        """Each model is judged by its own measured defaults."""
        if scorer.name not in self._policies:
            labels = self._scorer.primary.labels
            self._policies[scorer.name] = Policy(self._settings, labels, scorer.thresholds)
        return self._policies[scorer.name]

    def explain(self, assessments: Sequence[Assessment], stand_in: Scorer | None = None) -> None:
        """Gives each flagged comment the spans that drove its score, or else met a house rule.

        `stand_in` is the model that scored them, where the chosen one did not.
        """
        rules = self.watcher and self.watcher.rules
        flagged: list[Assessment] = []
        texts: list[str] = []
        labels: list[str] = []
        for assessment in assessments:
            scored = (f for f in assessment.findings if f.kind in ("block", "review", "quote"))
            if (finding := next(scored, None)) and assessment.body:
                flagged.append(assessment)
                text = assessment.body.only(quoted=finding.kind == "quote")
                hidden = rules and rules.hide(assessment.comment, text)
                texts.append(hidden.text if hidden else text)
                labels.append(finding.subject)
            elif rules and assessment.findings:
                assessment.spans = rules.locate(assessment)
        explained = explain_all(stand_in or self._scorer, texts, labels)
        for assessment, spans in zip(flagged, explained, strict=True):
            assessment.spans = [
                {"start": span.start, "end": span.end, "weight": round(span.weight, 4)}
                for span in spans
            ]


def _texts_to_score(
    comments: Sequence[Comment], bodies: Sequence[Body], rules: RuleSet | None
) -> tuple[list[str], dict[int, Hidden]]:
    """Each comment's own words, then the quotes, then one text for each `hide` rule that matched.

    With them comes what those rules hid of each comment's own words, by its index.
    """
    texts = [body.own for body in bodies] + [body.quoted for body in bodies if body.quoted]
    hidden: dict[int, Hidden] = {}
    if rules and rules.hides:
        owners = [*comments, *(c for c, b in zip(comments, bodies, strict=True) if b.quoted)]
        for index, (comment, text) in enumerate(zip(owners, texts, strict=True)):
            if found := rules.hide(comment, text):
                texts[index] = found.text
                if index < len(bodies):
                    hidden[index] = found
        texts += [text for found in hidden.values() for _, text in found.matches]
    return texts, hidden


def _apply_rules(
    rules: RuleSet,
    assessments: Sequence[Assessment],
    hidden: Mapping[int, Hidden],
    switched: Iterator[dict[str, float]],
    policy: Policy,
) -> None:
    """`switched` has the scores of each text in `hidden`'s matches, in order."""
    matches = rules.match(assessments)
    for index, found in hidden.items():
        assessment = assessments[index]
        rest: list[Finding] = [f for f in assessment.findings if f.kind not in ("block", "review")]
        for match, _ in found.matches:
            otherwise = policy.crossed(next(switched), assessment.comment.community) + rest
            matches.setdefault(index, []).append(match._replace(otherwise=otherwise))
    for index, own in matches.items():
        assessment = assessments[index]
        assessment.rule_note = RuleNote(assessment.findings, own)
        assessment.findings = settle(assessment.rule_note)
