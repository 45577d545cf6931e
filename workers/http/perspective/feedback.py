"""comments:suggestscore: moderators' labels, kept as JSON Lines that `douse train` reads."""

import os
from collections import defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import partial
from io import FileIO
from pathlib import Path
from typing import Any

from ....models.scorer import Scorer
from ....models.text.language import detect
from ....schemas.errors import UserError
from ....schemas.settings import Http
from ....schemas.wire import encode
from ...core.prepare.html import html_to_text
from ..batcher import Batcher
from ..scoring import Scoring
from .language_support import request_languages
from .messages import (
    LABEL_OF,
    AttributeScores,
    SuggestCommentScoreRequest,
    read_request,
    refusal,
    unknown_attribute,
)
from .sentences import span_text

_CORALS_STATUSES = {"APPROVED": False, "HIGHLIGHTED": False, "DELETED": True}
"""Coral names the moderator's decision where an attribute would be. True is toxic."""
_MOST_OVERLAP = 3


class Feedback:
    """Without a file, feedback is checked, acknowledged and dropped."""

    def __init__(self, scoring: Scoring, model: Scorer, settings: Http) -> None:
        self._drops_unknown = settings.drop_unsupported_attributes
        self._scoring = scoring
        self._model = model
        self._writer: Batcher[bytes, None] | None = None
        if path := settings.feedback_file:
            append = partial(_append, path.expanduser())
            append([])  # A path that cannot be written stops start-up.
            self._writer = Batcher("feedback", append)

    async def suggest(self, body: bytes, _: Mapping[str, str]) -> dict[str, Any]:
        request = read_request(SuggestCommentScoreRequest, body)
        text = request.checked_text()
        if not request.attribute_scores:
            raise refusal("NO_REQUESTED_ATTRIBUTES", "Missing attribute_scores.")
        seen = html_to_text if request.is_html else str
        languages = request_languages(request, detect(seen(text)).language, self._model)
        rows: dict[str, dict[str, float]] = defaultdict(dict)
        for name, scores in request.attribute_scores.items():
            if not (label := "toxic" if name in _CORALS_STATUSES else LABEL_OF.get(name)):
                if self._drops_unknown:
                    continue
                raise unknown_attribute(name)
            if languages.unsupported:
                raise languages.refusal_for(name)
            for part, value in _scored_parts(text, name, scores):
                rows[part][label] = value if _CORALS_STATUSES.get(name, True) else 1 - value
        source = {"community": request.community_id, "received_at": datetime.now(UTC)}
        if self._writer and rows:
            lines = [encode({"comment_text": seen(t), **row, **source}) for t, row in rows.items()]
            with self._scoring.admit(len(lines)):
                await self._writer.submit(b"\n".join(lines) + b"\n")
        return {
            "requestedLanguages": request.languages or [],
            "detectedLanguages": languages.detected,
            **request.echo(),
        }


def _scored_parts(text: str, name: str, scores: AttributeScores) -> list[tuple[str, float]]:
    """The whole text by its summary score or, without one, each span by its own."""
    if scores.summary_score:
        return [(text, scores.summary_score.value)]
    spans = scores.span_scores or []
    parts = [(span_text(text, span.begin or 0, span.end), span.score.value) for span in spans]
    if not (parts and all(part for part, _ in parts)):
        raise refusal("INVALID_REQUEST", f"{name} needs a summary score, or spans within the text.")
    # Each is a line in the file, so a small request could otherwise write gigabytes.
    if sum(len(part) for part, _ in parts) > _MOST_OVERLAP * len(text):
        raise refusal("INVALID_REQUEST", f"{name}'s spans cover the text too many times over.")
    return parts


def _append(path: Path, lines: list[bytes]) -> list[None]:
    """The file is opened each time, so that it can be moved away while the server runs."""
    try:
        with FileIO(path, "a", opener=partial(os.open, mode=0o600)) as file:
            content = b"".join(lines)
            if (written := file.write(content)) < len(content):
                # Half a line would make the whole file unreadable to training.
                file.truncate(file.tell() - written)
                raise OSError(0, "No space left")
            os.fsync(file.fileno())
    except OSError as error:
        raise UserError(f"DOUSE_HTTP__FEEDBACK_FILE cannot be written: {error.strerror}") from None
    return [None] * len(lines)
