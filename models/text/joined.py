"""Splits words that were run together."""

import math
from collections import defaultdict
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
        # The lengths worth trying at a place, by the next three letters and by the next four.
        self._short = _ShortPieces(self._costs)
        lengths: defaultdict[str, set[int]] = defaultdict(set)
        for word in self._costs:
            if 4 <= len(word) <= _LONGEST_PIECE:
                lengths[word[:4]].add(len(word))
        self._long = {opening: tuple(found) for opening, found in lengths.items()}

    def split(self, word: str, loosely: bool = False) -> list[str] | None:
        """The likeliest split into known words, if any. `loosely`, a few pieces may be unknown."""
        costs, size = self._costs, len(word)
        # For each place reached: the least cost of getting there, and where that last piece starts.
        best, furthest = {0: (0.0, 0)}, 0
        for start in range(size):
            if start not in best:
                if start > furthest:
                    return None
                continue
            so_far = best[start][0]
            lengths = self._short[word[start : start + 3]]
            lengths += self._long.get(word[start : start + 4], ())
            for length in (1, *lengths) if loosely else lengths:
                end = start + length
                cost = costs.get(word[start:end], _UNKNOWN_LETTER_COST if length == 1 else 0)
                if cost and end <= size and (end not in best or so_far + cost < best[end][0]):
                    best[end] = so_far + cost, start
                    if end > furthest:
                        furthest = end
        # Prose costs about 2 a letter. A hash or a foreign word can be split only into scraps.
        if furthest < size or best[size][0] > 4 * size:
            return None
        pieces: list[str] = []
        end = size
        while end:
            start = best[end][1]
            if word[start:end] not in costs:
                while start and word[best[start][1] : start] not in costs:
                    start = best[start][1]
            pieces.append(word[start:end])
            end = start
        return pieces[::-1]


class _ShortPieces(dict[str, tuple[int, ...]]):
    """For up to three letters, the lengths of the pieces that they begin with."""

    def __init__(self, pieces: Collection[str]) -> None:
        self._pieces = pieces

    def __missing__(self, letters: str) -> tuple[int, ...]:
        ends = range(1, len(letters) + 1)
        self[letters] = lengths = tuple([end for end in ends if letters[:end] in self._pieces])
        return lengths
