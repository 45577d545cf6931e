"""The one path from comments to verdicts, behind every door."""

import os
from collections.abc import Sequence
from functools import partial
from hashlib import sha256
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ...models.explain import explain_all
from ...models.loading import load_scorer
from ...models.scorer import Scorer
from ...models.text.language import detect
from ...schemas.comment import Comment
from ...schemas.decision import Decision
from ...schemas.escalation import Escalation
from ...schemas.settings import Settings
from ...schemas.verdict import Verdict
from ..observe import metrics
from .fallback import FallbackScorer
from .history.escalator import Escalator, Work
from .history.store import Store
from .policy import MAX_TEXT_LENGTH, Policy, require_labels


class Outcome(NamedTuple):
    verdicts: list[Verdict]
    escalations: list[Escalation]


class Moderator:
    """One thread at a time scores, and one keeps history. With no store, scores alone decide."""

    def __init__(self, settings: Settings, scorer: FallbackScorer, store: Store | None) -> None:
        require_labels(settings, scorer.primary.labels, settings.model)
        self.settings = settings
        self.scorer = scorer
        self._escalator = Escalator(store, settings.escalation) if store else None
        self._policies: dict[str, Policy] = {}

    @classmethod
    def from_settings(cls, settings: Settings, store: Store | None = None) -> Self:
        os.environ["OMP_NUM_THREADS"] = str(settings.threads)  # torch reads it on import.
        # It keeps a kernel for each shape of batch. Its own limit lets them creep up for minutes.
        os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "256")
        scorer = FallbackScorer(
            partial(load_scorer, settings.model, settings.device),
            partial(load_scorer, "linear", "cpu"),
            settings.fallback,
        )
        return cls(settings, scorer, store)

    def moderate(self, comments: Sequence[Comment], *, write: bool = True) -> Outcome:
        """`score`, then `remember`. Doors that retry or reorder call the two themselves."""
        verdicts = self.score(comments)
        return Outcome(verdicts, self.remember(verdicts, write=write))

    def score(self, comments: Sequence[Comment], *, shed: bool = False) -> list[Verdict]:
        """A verdict for each comment, in order, on its text alone."""
        if not comments:
            return []
        texts = [comment.text[:MAX_TEXT_LENGTH] for comment in comments]
        with metrics.STAGE_SECONDS.labels("score").time():
            values, scorer, degraded = self.scorer.score(texts, shed=shed)
        # Rules apply to the scores as published, so that stored scores reproduce every verdict.
        values = values.astype(np.float64).round(6)
        labels, policy = self.scorer.primary.labels, self.policy(scorer)
        metrics.SCORES.observe(values, labels)
        suspects: Any = (values >= policy.lowest_thresholds).any(axis=1).tolist()
        allowed = _allowed_by(scorer.name, degraded=degraded)
        verdicts: list[Verdict] = []
        read = frozenset(scorer.languages)
        for comment, scores, suspect, detected in zip(
            comments, _by_label(values, labels), suspects, map(detect, texts), strict=True
        ):
            text = comment.text
            verdict = allowed.copy()
            verdict["id"] = comment.id
            verdict["author_id"] = comment.author_id
            verdict["community"] = comment.community
            verdict["created_at"] = comment.created_at
            verdict["language"] = detected.language
            verdict["scores"] = scores
            verdict["text_digest"] = sha256(text.encode()).hexdigest()[:16]
            unread = len(detected.clear - read) if read else 0
            if suspect or unread or len(text) > MAX_TEXT_LENGTH:
                verdict["action"], verdict["reasons"] = policy.judge(
                    scores, comment.community, len(text), unread
                )
            if comment.updated_at:
                verdict["updated_at"] = comment.updated_at
            verdicts.append(verdict)
        if self.settings.output.text:
            for verdict, text in zip(verdicts, texts, strict=True):
                verdict["text"] = text
        if self.settings.output.spans:
            self._add_spans(verdicts, texts, _Probing(self.scorer, shed=degraded))
        return verdicts

    def remember(self, verdicts: Sequence[Verdict], *, write: bool = True) -> list[Escalation]:
        """Completes verdicts from history. On HistoryUnavailable they are left as they were."""
        if self._escalator is None:
            return []
        with metrics.STAGE_SECONDS.labels("history").time():
            return self._escalator.apply(verdicts, write=write)

    def decide(self, decisions: Sequence[Decision]) -> list[Escalation]:
        return self._escalator.decide(decisions) if self._escalator else []

    def defer_pruning(self, work: Work) -> None:
        if self._escalator:
            self._escalator.defer_pruning(work)

    def policy(self, scorer: Scorer) -> Policy:
        """Each model is judged by its own measured defaults."""
        if scorer.name not in self._policies:
            labels = self.scorer.primary.labels
            self._policies[scorer.name] = Policy(self.settings, labels, scorer.thresholds)
        return self._policies[scorer.name]

    def _add_spans(self, verdicts: Sequence[Verdict], texts: Sequence[str], scorer: Scorer) -> None:
        flagged = [
            (verdict, text, label)
            for verdict, text in zip(verdicts, texts, strict=True)
            if verdict["reasons"] and (label := verdict["reasons"][0]["rule"].partition(".")[2])
        ]
        explained = explain_all(scorer, [f[1] for f in flagged], [f[2] for f in flagged])
        for (verdict, _, _), spans in zip(flagged, explained, strict=True):
            verdict["spans"] = [
                {"start": span.start, "end": span.end, "weight": round(span.weight, 4)}
                for span in spans
            ]


def _allowed_by(model: str, *, degraded: bool) -> Verdict:
    """What a batch's verdicts start from, with the keys in the order that is published."""
    return {
        "id": "",
        "author_id": None,
        "community": None,
        "created_at": None,
        "language": None,
        "scores": {},
        "action": "allow",
        "reasons": [],
        "author": None,
        "text_digest": "",
        "model": model,
        "degraded": ["model"] if degraded else [],
    }


def _by_label(values: NDArray[np.float64], labels: Sequence[str]) -> list[dict[str, float]]:
    """A dict for each row. Filling copies by column takes half as long as `dict(zip())`."""
    blank = dict.fromkeys(labels, 0.0)
    rows = [blank.copy() for _ in range(len(values))]
    for label, column in zip(labels, values.T.tolist(), strict=True):
        for row, value in zip(rows, column, strict=True):
            row[label] = value
    return rows


class _Probing:
    """The guarded model as a plain Scorer, so that explaining has the fallback too."""

    def __init__(self, guarded: FallbackScorer, *, shed: bool) -> None:
        self.name = guarded.primary.name
        self.labels = guarded.primary.labels
        self.languages = guarded.primary.languages
        self.thresholds = guarded.primary.thresholds
        self._score = partial(guarded.score, shed=shed)

    def score(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return self._score(texts).values


def mark_without_history(verdicts: Sequence[Verdict]) -> None:
    """For a door that goes on while the store is down."""
    for verdict in verdicts:
        if verdict["author_id"] is not None:
            verdict["degraded"] = [*verdict["degraded"], "history"]
