"""Backs a word off to the longest of its prefixes that the vocabulary has."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray


class Stems:
    def __init__(self, ids: Mapping[str, int], unknown: int) -> None:
        """`ids` are those of prefixes of up to seven letters. `unknown` is for any other word."""
        prefixes = sorted(ids, key=len)  # A longer one overwrites a part of a shorter one's span.
        # Words with the same prefix lie together in alphabetical order, between these bounds.
        firsts, ends = _in_order(prefixes), _in_order([prefix + "~" for prefix in prefixes])
        self._bounds = np.sort(np.concatenate([firsts, ends]))
        self._ids = np.full(len(self._bounds) + 1, unknown, np.int32)
        spans = zip(self._places(firsts).tolist(), self._places(ends).tolist(), strict=True)
        for prefix, (first, end) in zip(prefixes, spans, strict=True):
            self._ids[first:end] = ids[prefix]

    def find(self, words: Sequence[str]) -> NDArray[np.int32]:
        return self._ids[self._places(_in_order(words))]

    def _places(self, numbers: NDArray[np.uint64]) -> NDArray[np.intp]:
        return self._bounds.searchsorted(numbers, "right")


def _in_order(words: Sequence[str]) -> NDArray[np.uint64]:
    """Numbers that sort as the words' first eight letters do."""
    return np.array(words, "S8").view(">u8").astype(np.uint64)
