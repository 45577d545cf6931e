"""Blanks the words that the model should not see."""

import re
from collections.abc import Iterable

from ....schemas.rules import Rule
from .spelling import UNSPACED

_LETTER = rf"[^\W_{UNSPACED}]"
_IS_LETTER = re.compile(_LETTER).match


class Hider:
    """Only as they are listed, in any case: whoever disguises a word means something by it."""

    def __init__(self, rule: Rule) -> None:
        self._entries = [(_compiled([entry]), entry) for entry in rule.words]
        self._words = _compiled(rule.words)
        self._exceptions = _compiled(rule.except_words) if rule.except_words else None

    def hide(self, text: str) -> tuple[str, str] | None:
        """The text at the same length, and the first entry that it held."""
        found = [*self._words.finditer(text)]
        if found and self._exceptions:
            kept = self._exceptions.sub(lambda words: "\0" * len(words[0]), text)
            found = [words for words in found if "\0" not in kept[words.start() : words.end()]]
        if not found:
            return None
        characters = list(text)
        for words in found:
            characters[words.start() : words.end()] = " " * len(words[0])
        entry = next(entry for pattern, entry in self._entries if pattern.fullmatch(found[0][0]))
        return "".join(characters), entry


def _compiled(entries: Iterable[str]) -> re.Pattern[str]:
    longest_first = sorted(map(str.strip, entries), key=len, reverse=True)
    return re.compile("|".join(map(_pattern, longest_first)), re.IGNORECASE)


def _pattern(entry: str) -> str:
    core = entry.strip("*")
    pattern = r"[\s_-]{1,3}".join(map(re.escape, core.split()))
    if entry[0] == "*":
        pattern = f"(?<!{_LETTER}){_LETTER}{{0,30}}{pattern}"
    elif _IS_LETTER(core[0]):
        pattern = f"(?<!{_LETTER}){pattern}"
    if entry[-1] == "*":
        return f"{pattern}{_LETTER}{{0,30}}"
    return f"{pattern}(?!{_LETTER})" if _IS_LETTER(core[-1]) else pattern
