"""Runs a slow pattern only on the words that a quick one points to."""

import re
from collections.abc import Callable, Iterator


def find_in_words(
    hint: re.Pattern[str], pattern: re.Pattern[str], text: str
) -> Iterator[re.Match[str]]:
    """As `pattern.finditer`, where a match has no space and holds a match of `hint`."""
    end = 0
    while found := hint.search(text, end):
        start = text.rfind(" ", 0, found.start()) + 1
        if (end := text.find(" ", found.end())) < 0:
            end = len(text)
        yield from pattern.finditer(text, start, end)


def sub_in_words(
    hint: re.Pattern[str],
    pattern: re.Pattern[str],
    replace: Callable[[re.Match[str]], str],
    text: str,
) -> str:
    """As `pattern.sub`, on the terms of `find_in_words`."""
    parts: list[str] = []
    copied = 0
    for match in find_in_words(hint, pattern, text):
        parts += text[copied : match.start()], replace(match)
        copied = match.end()
    return "".join([*parts, text[copied:]])
