"""Texts in, token ids out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .characters import EMOJI, FOREIGN, START, characters, words
from .lexicon import GUESS, NUMBER, UNKNOWN, Lexicon

MARKS = (UNKNOWN, START, NUMBER, GUESS, FOREIGN, EMOJI)
"""The first entries of every vocabulary of words."""
UNKNOWN_ID = 0

_CACHED_WORDS = 100_000
_LONGEST_CACHED = 40


class Tokens(NamedTuple):
    """Spans of one array of ids. No span is empty, as every text opens with START."""

    ids: NDArray[np.int32]
    starts: NDArray[np.int64]
    lengths: NDArray[np.int64]

    def windows(self, size: int, overlap: int) -> "tuple[Tokens, NDArray[np.int64]]":
        """Overlapping spans of at most `size` that cover each span, and the first one of each."""
        if self.lengths.max() <= size:
            return self, np.arange(len(self.starts))
        counts = np.maximum(1, -((overlap - self.lengths) // (size - overlap)))
        # A span's windows are equally long, so that none is a scrap read out of context.
        sizes = -((-self.lengths - (counts - 1) * overlap) // counts)
        firsts = counts.cumsum() - counts
        owner = np.repeat(np.arange(len(counts)), counts)
        place = np.arange(len(owner)) - firsts[owner]
        offsets = np.minimum(place * (sizes - overlap)[owner], (self.lengths - sizes)[owner])
        return Tokens(self.ids, self.starts[owner] + offsets, sizes[owner]), firsts

    def take(self, rows: NDArray[np.int64]) -> "Tokens":
        return Tokens(self.ids, self.starts[rows], self.lengths[rows])

    def flat(self) -> NDArray[np.int32]:
        """Each span's ids, one span after another."""
        ends = self.lengths.cumsum()
        shifts = np.repeat(self.starts - (ends - self.lengths), self.lengths)
        return self.ids[shifts + np.arange(len(shifts))]


class Vocabulary:
    """Words in order of frequency, after MARKS. With no words, it reads characters instead."""

    def __init__(self, words: Sequence[str] = (), rude: Sequence[str] = ()) -> None:
        self.words = list(words)
        self.rude = list(rude)
        self._packed = _PackedIds(self.words, self.rude)

    def __len__(self) -> int:
        return len(self.words) or 256

    def encode(self, texts: Sequence[str]) -> Tokens:
        if self.words:
            ids = np.frombuffer(b"".join(map(self._packed.__getitem__, words(texts))), np.int32)
            starts = np.flatnonzero(ids == MARKS.index(START))
        else:
            ids = np.frombuffer(characters(texts), np.uint8).astype(np.int32)
            starts = np.flatnonzero(ids == ord(START))
        lengths = np.concatenate([starts[1:], [len(ids)]]) - starts
        return Tokens(ids, starts, lengths)


class _PackedIds(dict[str, bytes]):
    """Each word's ids as bytes, so that a batch is looked up and joined without a Python loop."""

    def __init__(self, words: Sequence[str], rude: Sequence[str]) -> None:
        packed = np.arange(len(words), dtype=np.int32).view("V4").tolist()
        super().__init__(zip(words, packed, strict=True))
        self._permanent = len(self)
        self._lexicon = Lexicon(words, rude)

    def __missing__(self, word: str) -> bytes:
        ids = b"".join(map(self.__getitem__, self._lexicon.read(word)))
        if len(word) <= _LONGEST_CACHED:
            if len(self) >= self._permanent + _CACHED_WORDS:
                # The newest go first, which leaves the commonest: they were met early.
                for _ in range(_CACHED_WORDS // 2):
                    self.popitem()
            self[word] = ids
        return ids
