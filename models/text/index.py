"""Looks up all the words of a batch at once."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .characters import PADDING, Folded

# A word's key is its first 16 bytes, padded with zeros, as two 64-bit numbers.
_KEY = np.dtype(f"V{PADDING}")
_MASKS = (np.tri(PADDING + 1, PADDING, -1, np.uint8) * 255).view(np.uint64)
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


class WordIndex:
    """A hash table of one probe. It lacks long words, and those whose slot a commoner one took."""

    def __init__(self, words: Sequence[str]) -> None:
        spelled = "\n".join(words).encode("latin-1", "replace").split(b"\n")
        letters = np.array(spelled, f"S{PADDING}").view(np.uint8).reshape(-1, PADDING)
        # Leave out a word that fills its key, or it would match every longer word with that prefix.
        letters[letters[:, -1] != 0] = ord(" ")
        self._keys = letters.view(np.uint64)
        self._bits = len(words).bit_length() + 2
        self._id_in_slot = np.full(1 << self._bits, len(letters) - 1, np.int32)
        ids = np.arange(len(letters), dtype=np.int32)
        np.minimum.at(self._id_in_slot, self._slots(self._keys), ids)

    def find(self, folded: Folded) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
        """An id for each word, and the places where it is wrong because the word is not here."""
        at_each_byte = np.ndarray(len(folded.text) - PADDING + 1, _KEY, folded.text, strides=1)
        keys = at_each_byte[folded.starts].view(np.uint64).reshape(-1, 2)
        keys &= _MASKS.take(folded.lengths, axis=0, mode="clip")
        ids = self._id_in_slot.take(self._slots(keys))
        halves_differ = self._keys.take(ids, axis=0) != keys
        return ids, (halves_differ.view(np.uint16).ravel() != 0).nonzero()[0]

    def _slots(self, keys: NDArray[np.uint64]) -> NDArray[np.int64]:
        return slots(keys[:, 0] + keys[:, 1], self._bits)


def slots(keys: NDArray[np.uint64], bits: int) -> NDArray[np.int64]:
    """Places for the keys in a hash table of 2**bits. Stored models rely on this very hash."""
    return (keys * _GOLDEN_RATIO >> 64 - bits).view(np.int64)
