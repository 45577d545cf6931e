"""A score for a language that the model does not read would be an invented one."""

import re
from typing import NamedTuple

from ....models.scorer import Scorer
from ..refusals import Refusal
from .messages import CommentRequest, refusal


class Languages(NamedTuple):
    used: list[str]
    """Those that the request names, or else those detected."""
    detected: list[str]
    read: tuple[str, ...]

    @property
    def unsupported(self) -> list[str]:
        return [tag for tag in self.used if re.split("[-_]", tag.lower())[0] not in self.read]

    def refusal_for(self, attribute: str) -> Refusal:
        listed = ", ".join(self.unsupported)
        return refusal(
            "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE",
            f"Attribute {attribute} does not support request languages: {listed}",
            languageNotSupportedByAttributeError={
                "attribute": attribute,
                "requestedLanguages": self.used,
                "detectedLanguages": self.detected,
            },
        )


def request_languages(request: CommentRequest, detected: str | None, model: Scorer) -> Languages:
    """A text that is too short to tell is taken as read, since most clients publish a comment
    whose check was refused."""
    read = tuple(sorted(model.languages or ["en"], key=lambda language: language != "en"))
    found = [detected or read[0]]
    return Languages(request.languages or found, found, read)
