"""Splits words that were run together."""

import math
from collections.abc import Collection, Sequence

# The rarest piece allowed, by its length. Rare short words would find a split in any name.
_RAREST = {2: 150, 3: 1_500}
_RAREST_LONG = 20_000
_LONGEST_PIECE = 16
_UNKNOWN_LETTER_COST = 9.0


class Splitter:
    def __init__(self, words: Sequence[str], rude: Collection[str]) -> None:
        """`words` are in order of frequency, so by Zipf's law each costs the log of its rank."""
        self._costs = {
            word: math.log(10 * (rank + 1))
            for rank, word in enumerate(words[:_RAREST_LONG])
            if word in ("a", "i", "u")
            or (len(word) > 1 and rank < _RAREST.get(len(word), _RAREST_LONG))
            or (len(word) > 2 and word in rude)
        }
        self._openings = {word[:3] for word in self._costs}

    def strictly(self, word: str) -> list[str] | None:
        """The likeliest split into known words, if there is one."""
        return self._split(word, math.inf)

    def loosely(self, word: str) -> list[str] | None:
        """The likeliest split, where a few pieces may be unknown."""
        return self._split(word, _UNKNOWN_LETTER_COST)

    def _split(self, word: str, unknown_cost: float) -> list[str] | None:
        costs, size = self._costs, len(word)
        best = [0.0] + [math.inf] * size
        piece_start = [0] * (size + 1)
        for start in range(size):
            so_far = best[start]
            if so_far == math.inf:
                continue
            if so_far + unknown_cost < best[start + 1]:
                best[start + 1], piece_start[start + 1] = so_far + unknown_cost, start
            longest = _LONGEST_PIECE if word[start : start + 3] in self._openings else 2
            for end in range(start + 1, min(start + longest, size) + 1):
                cost = costs.get(word[start:end])
                if cost is not None and so_far + cost < best[end]:
                    best[end], piece_start[end] = so_far + cost, start
        # Prose costs about 2 a letter. A hash or a foreign word can be split only into scraps.
        if best[size] > 4 * size:
            return None
        pieces: list[str] = []
        end = size
        while end:
            start = piece_start[end]
            if word[start:end] not in costs:
                while start and word[piece_start[start] : start] not in costs:
                    start = piece_start[start]
            pieces.append(word[start:end])
            end = start
        return pieces[::-1]
