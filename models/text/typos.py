"""Corrects words that are one typo from a likely one: a letter dropped, added, changed or moved.

Two words are that near if they share a key. A word's keys stand for its letters in any order
between the first and the last, for its spelling, and for its spelling less each letter but the
first.
"""

from collections.abc import Sequence

LONGEST_WORD = 24
_MOST_MISSPELT = 40_000
"""Rarer words, which only a long list of banned ones adds, are not corrected for a letter that
is dropped or changed. Those keys take 600 bytes a word."""


class Speller:
    def __init__(self, likely: Sequence[str]) -> None:
        """`likely` is in order of frequency."""
        rarest_first = [word for word in reversed(likely) if len(word) <= LONGEST_WORD + 1]
        misspelt = rarest_first[-_MOST_MISSPELT:]
        # A key goes to the commonest word that has it whole, or else to the commonest that has it.
        self._owners = {key: word for word in misspelt for key in _shortened(word)}
        self._owners |= {key: word for word in rarest_first for key in (_scrambled(word), word)}

    def correct(self, word: str) -> str | None:
        if not 4 <= len(word) <= LONGEST_WORD:
            return None
        if match := self._owners.get(_scrambled(word)) or self._owners.get(word):
            return match
        for match in filter(None, map(self._owners.get, _shortened(word))):
            # So short a word is one change away from too many others.
            if len(word) > 5 or set(match) == set(word):
                return match
        return None


def _scrambled(word: str) -> str:
    return f"{word[0]}{word[-1]} {''.join(sorted(word))}"


def _shortened(word: str) -> list[str]:
    """The word less each letter but the first."""
    copies = bytearray(f"{word} " * (len(word) - 1), "latin-1")
    del copies[1 :: len(word) + 2]  # One letter from each copy, one place later each time.
    return copies.decode("latin-1").split()
