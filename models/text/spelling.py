"""Corrects words that are one typo from a likely one: a letter dropped, added, changed or moved.

Two words are that near if they share a key. A word's keys stand for its letters in any order
between the first and the last, for its spelling, and for its spelling less each letter but the
first. Each is a 64-bit weighted sum of the letters, so one product of matrices gives a batch's.
"""

import hashlib
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

LONGEST_WORD = 24

_WHOLE_KEYS = 2
"""The number of a word's keys that leave no letter out. They come first."""
_WORDS_AT_ONCE = 4096
_FILTER_BITS = 20


class Speller:
    def __init__(self, likely: Sequence[str]) -> None:
        """`likely` is in order of frequency."""
        self._likely = [word for word in likely if len(word) <= LONGEST_WORD + 1]
        keys, owners, kinds = _keys(self._likely)
        # A key goes to the commonest word that has it whole, or else to the commonest that has it.
        order = np.argsort(kinds >= _WHOLE_KEYS, kind="stable")
        self._keys, firsts = np.unique(keys[order], return_index=True)
        self._owners = owners[order[firsts]]
        # Few keys are shared, and this rules most out faster than a search would.
        self._filter = np.zeros(1 << _FILTER_BITS, np.bool_)
        self._filter[_slots(self._keys)] = True

    def correct(self, words: Iterable[str]) -> dict[str, str]:
        """The correction of each word that has one. All are of lower-case ASCII letters."""
        words = [word for word in words if 4 <= len(word) <= LONGEST_WORD]
        corrections: dict[str, str] = {}
        for first in range(0, len(words), _WORDS_AT_ONCE):
            for owner, kind, likely in self._shared_keys(words[first : first + _WORDS_AT_ONCE]):
                word, match = words[first + owner], self._likely[likely]
                # So short a word is one change away from too many others.
                if len(word) > 5 or kind < _WHOLE_KEYS or set(match) == set(word):
                    corrections.setdefault(word, match)
        return corrections

    def _shared_keys(self, words: Sequence[str]) -> Iterable[tuple[int, int, int]]:
        """For each: which word has it, which of that word's keys it is, and which likely word."""
        keys, owners, kinds = _keys(words)
        (sifted,) = self._filter.take(_slots(keys)).nonzero()
        keys = keys[sifted]
        places = self._keys.searchsorted(keys)
        shared = self._keys.take(places, mode="clip") == keys
        found, likely = sifted[shared], self._owners[places[shared]]
        return zip(owners[found].tolist(), kinds[found].tolist(), likely.tolist(), strict=True)


def _keys(words: Sequence[str]) -> tuple[NDArray[np.uint64], NDArray[np.int64], NDArray[np.int64]]:
    """All the words' keys, and for each which word has it and which of that word's keys it is."""
    # The last letter is repeated in front, so that it has a fixed place and there is one a key.
    letters = np.array([word[-1] + word for word in words], np.str_)[:, None].view(np.uint32)
    width, present = letters.shape[1], letters != 0
    keys = _LETTERS.take(letters, mode="clip") @ _WEIGHTS[:width, :width]
    owners, kinds = present.nonzero()
    return keys[present], owners, kinds


def _slots(keys: NDArray[np.uint64]) -> NDArray[np.int64]:
    return (keys >> 64 - _FILTER_BITS).view(np.int64)


def _random(seed: bytes, count: int) -> list[int]:
    return np.frombuffer(hashlib.shake_128(seed).digest(8 * count), np.uint64).tolist()


def _weights(longest: int) -> NDArray[np.uint64]:
    """A row for each place in a word, and a column for each key."""
    last, first, inner, *places = _random(b"places", 3 + longest)
    scrambled = [last, first, *[inner] * (longest - 1)]
    shortened = [[0, *places[:cut], 0, *places[cut:-1]] for cut in range(1, longest)]
    return np.array([scrambled, [0, *places], *shortened], np.uint64).T


_LETTERS = np.array([0, *_random(b"letters", 127)], np.uint64)
_WEIGHTS = _weights(LONGEST_WORD + 1)
