"""Finds the words and the patterns of all rules in a batch of texts."""

from collections.abc import Sequence

from ....schemas.rules import Rule
from .patterns import PatternSet
from .words import Hits, WordLists

_SHOWN = 60
"""A verdict has this many characters of a pattern."""


class Search:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self._words = WordLists(rules)
        owned = [(n, pattern) for n, rule in enumerate(rules) for pattern in rule.patterns]
        self._owners = [(n, p if len(p) <= _SHOWN else p[:_SHOWN] + "…") for n, p in owned]
        # The clues go last, and share the patterns' pass over each text.
        patterns = [pattern for _, pattern in owned] + self._words.clues
        self._patterns = PatternSet(patterns) if patterns else None

    def find(self, texts: Sequence[str]) -> tuple[Hits, Hits]:
        """The words, and the patterns."""
        found = self._patterns.find(texts) if self._patterns else {}
        count = len(self._owners)
        patterns = {
            index: dict(self._owners[n] for n in reversed(numbers) if n < count)
            for index, numbers in found.items()
        }
        clued = [index for index, numbers in found.items() if numbers[-1] >= count]
        return self._words.find(texts, clued), patterns
