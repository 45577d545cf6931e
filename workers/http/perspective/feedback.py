"""comments:suggestscore: moderators' labels, kept as JSON Lines that `douse train` reads."""

import os
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import partial
from io import FileIO
from pathlib import Path
from typing import Any

from ....models.scorer import Scorer
from ....models.text.language import detect
from ....schemas.errors import UserError
from ....schemas.wire import encode
from ...core.prepare.html import html_to_text
from ..batcher import Batcher
from ..scoring import Scoring
from .language import request_languages
from .messages import LABEL_OF, SuggestCommentScoreRequest, read_request, refusal, unknown_attribute

_CORALS_STATUSES = {"APPROVED": False, "HIGHLIGHTED": False, "DELETED": True}
"""Coral names the moderator's decision where an attribute would be. True is toxic."""


class Feedback:
    """Without a file, feedback is checked, acknowledged and dropped."""

    def __init__(self, scoring: Scoring, model: Scorer, path: Path | None) -> None:
        self._scoring = scoring
        self._model = model
        self._writer: Batcher[bytes, None] | None = None
        if path:
            append = partial(_append, path.expanduser())
            append([])  # A path that cannot be written stops start-up.
            self._writer = Batcher("feedback", append)

    async def suggest(self, body: bytes, _: Mapping[str, str]) -> dict[str, Any]:
        request = read_request(SuggestCommentScoreRequest, body)
        text = request.checked_text()
        if not request.attribute_scores:
            raise refusal("NO_REQUESTED_ATTRIBUTES", "Missing attribute_scores.")
        text = html_to_text(text) if request.is_html else text
        languages = request_languages(request, detect(text).language, self._model)
        row: dict[str, Any] = {"comment_text": text}
        for name, scores in request.attribute_scores.items():
            value = scores.summary_score.value
            if name in _CORALS_STATUSES:
                label, value = "toxic", value if _CORALS_STATUSES[name] else 1 - value
            elif not (label := LABEL_OF.get(name)):
                raise unknown_attribute(name)
            if languages.unsupported:
                raise languages.refusal_for(name)
            row[label] = value
        row |= {"community": request.community_id, "received_at": datetime.now(UTC)}
        if self._writer:
            with self._scoring.admit(1):
                await self._writer.submit(encode(row) + b"\n")
        return {
            "requestedLanguages": request.languages or [],
            "detectedLanguages": languages.detected,
            **request.echo(),
        }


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
