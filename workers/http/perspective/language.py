"""The models read English. A score for another language would be an invented one."""

from typing import NamedTuple

import pycld2

from ...markup import html_to_text
from ..errors import Refusal
from .messages import CommentRequest, refusal

# The detector takes some English slang for Scots.
_ENGLISH = {"en", "sco"}


class Languages(NamedTuple):
    used: list[str]
    """Those that the request names, or else those detected."""
    detected: list[str]

    @property
    def unsupported(self) -> list[str]:
        return [tag for tag in self.used if tag.lower().replace("_", "-").split("-")[0] != "en"]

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


def languages_of(request: CommentRequest, text: str) -> Languages:
    detected = [_detect(html_to_text(text) if request.is_html else text)]
    return Languages(request.languages or detected, detected)


def _detect(text: str) -> str:
    """English when in doubt, since most clients publish a comment whose check was refused."""
    try:
        reliable, _, found = pycld2.detect(text, isPlainText=True, hintLanguage="en")
    except pycld2.error:  # It does not read control characters.
        return "en"
    codes = [code for _, code, _, _ in found]
    return codes[0] if reliable and _ENGLISH.isdisjoint(codes) else "en"
