"""Runs a slow pattern only on the words that a quick one points to."""

import re
from collections.abc import Callable


def sub_in_words(
    hint: re.Pattern[str],
    pattern: re.Pattern[str],
    replace: Callable[[re.Match[str]], str],
    text: str,
) -> str:
    """As `pattern.sub`, for a pattern whose matches have no space and hold a match of `hint`."""
    parts: list[str] = []
    copied = end = 0
    while found := hint.search(text, end):
        start = text.rfind(" ", 0, found.start()) + 1
        if (end := text.find(" ", found.end())) < 0:
            end = len(text)
        for match in pattern.finditer(text, start, end):
            parts += text[copied : match.start()], replace(match)
            copied = match.end()
    return "".join([*parts, text[copied:]])
