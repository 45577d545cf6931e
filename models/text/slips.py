"""Corrects a word that is one slip from a likely one: a letter dropped, added, changed or moved."""

import math
from collections.abc import Sequence

LONGEST_WORD = 24

# By length, the places of the letters that each cut leaves. With a word as the table, one call of
# `translate` turns these into all its shortened spellings.
_CUTS = [
    b"\xff".join(bytes([*range(cut), *range(cut + 1, size)]) for cut in range(1, size))
    for size in range(LONGEST_WORD + 2)
]
_PRIMES = [n for n in range(2, 102) if all(n % divisor for divisor in range(2, n))]
_PRIME_OF = bytes.maketrans(b"etaoinsrhldcumfpgwybvkxjqz", bytes(_PRIMES))


class Speller:
    def __init__(self, likely: Sequence[str]) -> None:
        """`likely` is in order of frequency."""
        self._likely: dict[str, list[str]] = {}
        for word in likely:
            if len(word) <= LONGEST_WORD + 1:
                self._likely.setdefault(word[0], []).append(word)
        self._near: dict[str, dict[bytes | int, str]] = {}

    def correct(self, word: str) -> str | None:
        """`word` is of lower-case ASCII letters."""
        if not 4 <= len(word) <= LONGEST_WORD:
            return None
        near, letters = self._near.get(word[0]) or self._index(word[0]), word.encode()
        if match := near.get(_scrambled(letters)) or near.get(letters):
            return match
        for match in filter(None, map(near.get, _shortened(letters))):
            # So short a word is one change away from too many others.
            if len(word) > 5 or set(match) == set(word):
                return match
        return None

    def _index(self, initial: str) -> dict[bytes | int, str]:
        """No slip is in the first letter, so the work of indexing is done a letter at a time."""
        likely = [(word.encode(), word) for word in reversed(self._likely.get(initial, ()))]
        near: dict[bytes | int, str]
        near = {key: word for letters, word in likely for key in _shortened(letters)}
        near |= {key: word for letters, word in likely for key in (letters, _scrambled(letters))}
        self._near[initial] = near
        return near


def _shortened(letters: bytes) -> list[bytes]:
    return _CUTS[len(letters)].translate(letters.ljust(256)).split()


def _scrambled(letters: bytes) -> int:
    """The same whatever the order of the letters before the last, as each has its own prime."""
    return math.prod(letters.translate(_PRIME_OF)) << 8 | letters[-1]
