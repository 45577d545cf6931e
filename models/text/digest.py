"""The short hash by which verdicts, strikes and labels name a text."""

from hashlib import sha256


def text_digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:16]
