"""comments:analyze."""

from collections.abc import Mapping
from typing import Any

from ....schemas.comment import Comment
from ....schemas.settings import Http
from ...core.fallback import FallbackScorer
from ...core.prepare.body import without_quote_marks
from ...core.prepare.html import html_to_text
from ...observe import metrics
from ..scoring import Scoring, places_for
from .language_support import Languages, request_languages
from .messages import LABEL_OF, AnalyzeCommentRequest, read_request, refusal, unknown_attribute
from .sentences import split_sentences, whole_text

_ABUSIVE = 0.5


class Analyzer:
    def __init__(self, scoring: Scoring, scorer: FallbackScorer, settings: Http) -> None:
        self._drops_unknown = settings.drop_unsupported_attributes
        self._scoring = scoring
        self._scorer = scorer
        labels = scorer.primary.labels
        self._label_of = {name: label for name, label in LABEL_OF.items() if label in labels}

    async def analyze(self, body: bytes, _: Mapping[str, str]) -> dict[str, Any]:
        request = read_request(AnalyzeCommentRequest, body)
        text = request.checked_text()
        sentences = split_sentences(text) if request.span_annotations else [whole_text(text)]
        # A text of one sentence is scored once.
        texts = list(dict.fromkeys([text, *(sentence.text for sentence in sentences)]))
        # The answer has only scores, so a quote that was left out of them would go unseen.
        words = map(without_quote_marks, map(html_to_text, texts) if request.is_html else texts)
        comments = [Comment("perspective", part, text_format="plain") for part in words]
        with self._scoring.admit(places_for(comments)):
            assessments = await self._scoring.assess(comments)
        whole = assessments[0]
        abusive = max(whole.scores.values()) >= _ABUSIVE
        model = self._scorer.fallback if whole.degraded else self._scorer.primary
        languages = request_languages(request, whole.language, model)
        if abusive and languages.unsupported and not request.languages:
            # Or abuse padded with another language would get an error, and so be published.
            languages = languages._replace(used=[languages.read[0]])
        thresholds = self._thresholds(request, languages)
        metrics.count_outcome([whole], [])
        scores = {part: one.scores for part, one in zip(texts, assessments, strict=True)}
        attributes: dict[str, dict[str, Any]] = {}
        for name, threshold in thresholds.items():
            label = self._label_of[name]
            if scores[text][label] < threshold:
                continue
            attributes[name] = {
                "spanScores": [
                    {"begin": begin, "end": end, "score": _probability(scores[part][label])}
                    for begin, end, part in sentences
                    if scores[part][label] >= threshold
                ],
                "summaryScore": _probability(scores[text][label]),
            }
        return {
            "attributeScores": attributes,
            "languages": languages.used,
            "detectedLanguages": languages.detected,
            **request.echo(),
        }

    def _thresholds(self, request: AnalyzeCommentRequest, languages: Languages) -> dict[str, float]:
        """For each attribute that can be given, the score under which it is left out."""
        if not request.requested_attributes:
            raise refusal("NO_REQUESTED_ATTRIBUTES", "Missing requested_attributes.")
        thresholds: dict[str, float] = {}
        readable = not languages.unsupported
        for name, parameters in request.requested_attributes.items():
            known = name in self._label_of
            if known and readable:
                thresholds[name] = (parameters and parameters.score_threshold) or 0.0
            elif not (request.drop_unsupported_attributes or (self._drops_unknown and not known)):
                raise languages.refusal_for(name) if known else unknown_attribute(name)
        return thresholds


def _probability(value: float) -> dict[str, Any]:
    return {"value": value, "type": "PROBABILITY"}
