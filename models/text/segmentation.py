"""Splits words that were run together."""

import math
from collections.abc import Collection, Sequence
from operator import itemgetter

from ahocorasick import Automaton

# The rarest piece allowed, by its length. Rare short words would find a split in any name.
_RAREST = {2: 150, 3: 1_500}
_RAREST_LONG = 20_000
_LONGEST_PIECE = 16
_UNKNOWN_LETTER = 1, 9.0  # as every piece is stored: its length and its cost


class Splitter:
    def __init__(self, words: Sequence[str], rude: Collection[str]) -> None:
        """`words` are in order of frequency, so by Zipf's law each costs the log of its rank."""
        self._pieces = Automaton()
        for rank, word in enumerate(words[:_RAREST_LONG]):
            if len(word) <= _LONGEST_PIECE and (
                word in ("a", "i", "u")
                or (len(word) > 1 and rank < _RAREST.get(len(word), _RAREST_LONG))
                or (len(word) > 2 and word in rude)
            ):
                self._pieces.add_word(word, (len(word), math.log(10 * (rank + 1))))
        self._pieces.add_word(" ", _UNKNOWN_LETTER)  # An empty automaton refuses to search.
        self._pieces.make_automaton()

    def split(self, word: str, loosely: bool = False) -> list[str] | None:
        """The likeliest split into known words, if any. `loosely`, a few pieces may be unknown."""
        known, size = self._pieces, len(word)
        found = known.iter(word)  # Each piece in the word, by its last letter and longest first.
        if loosely:
            letters = ((at, _UNKNOWN_LETTER) for at in range(size) if word[at] not in known)
            found = sorted([*found, *letters], key=itemgetter(0))
        # For each place reached: the least cost of getting there, and where that last piece starts.
        best = {0: (0.0, 0)}
        for last, (length, cost) in found:
            end = last + 1
            if (start := end - length) in best:
                cost += best[start][0]
                if end not in best or cost < best[end][0]:
                    best[end] = cost, start
        # Prose costs about 2 a letter. A hash or a foreign word can be split only into scraps.
        if size not in best or best[size][0] > 4 * size:
            return None
        pieces: list[str] = []
        end = size
        while end:
            start = best[end][1]
            if word[start:end] not in known:
                while start and word[best[start][1] : start] not in known:
                    start = best[start][1]
            pieces.append(word[start:end])
            end = start
        return pieces[::-1]
