"""Texts in, token ids out."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .characters import EMOJI, FOREIGN, START, characters, folded_words
from .context import Context
from .identifiers import without_identifiers
from .index import WordIndex
from .lexicon import GUESS, NUMBER, UNKNOWN, Lexicon
from .markup import without_markup

MARKS = (UNKNOWN, START, NUMBER, GUESS, FOREIGN, EMOJI)
"""The first entries of every vocabulary of words."""
UNKNOWN_ID = 0

_START_ID = MARKS.index(START)
_ABSENT = -1
_ID_BYTES = 4
_CACHED_WORDS = 100_000
_LONGEST_CACHED = 40
_WORDS_AT_ONCE = 1000


class Tokens(NamedTuple):
    """Spans of one array of ids. No span is empty, as every text opens with START."""

    ids: NDArray[np.int32]
    starts: NDArray[np.int64]
    lengths: NDArray[np.int64]

    def windows(self, size: int, overlap: int) -> "tuple[Tokens, NDArray[np.int64]]":
        """Overlapping spans of at most `size` that cover each span, and the first one of each."""
        if len(self.ids) <= size or self.lengths.max() <= size:
            return self, np.arange(len(self.starts))
        counts = np.maximum(1, -((overlap - self.lengths) // (size - overlap)))
        # A span's windows are equally long, so that none is a scrap read out of context.
        sizes = -((-self.lengths - (counts - 1) * overlap) // counts)
        firsts = counts.cumsum() - counts
        owner = np.repeat(np.arange(len(counts)), counts)
        place = np.arange(len(owner)) - firsts[owner]
        offsets = np.minimum(place * (sizes - overlap)[owner], (self.lengths - sizes)[owner])
        return Tokens(self.ids, self.starts[owner] + offsets, sizes[owner]), firsts

    def ends(self, length: int, tail: int) -> "Tokens":
        """Each span's first tokens and its last `tail`, `length` in all."""
        kept = np.minimum(self.lengths, length)
        tails = np.minimum(kept, tail)
        starts = np.stack([self.starts, self.starts + self.lengths - tails], axis=1)
        ends = Tokens(self.ids, starts.ravel(), np.stack([kept - tails, tails], axis=1).ravel())
        return Tokens(ends.flat(), kept.cumsum() - kept, kept)

    def take(self, rows: NDArray[np.int64] | slice) -> "Tokens":
        return Tokens(self.ids, self.starts[rows], self.lengths[rows])

    def flat(self) -> NDArray[np.int32]:
        """Each span's ids, one span after another."""
        ends = self.lengths.cumsum()
        shifts = (self.starts - (ends - self.lengths)).repeat(self.lengths)
        return self.ids.take(shifts + np.arange(len(shifts)))


class Vocabulary:
    """Words in order of frequency, after MARKS. With no words, it reads characters instead."""

    def __init__(self, words: Sequence[str] = (), rude: Sequence[str] = ()) -> None:
        self.words = list(words)
        self.rude = list(rude)
        self._index = WordIndex(self.words)
        self._lexicon = Lexicon(self.words, self.rude)
        self.rank = self._lexicon.rank
        self._read_cached = lru_cache(_CACHED_WORDS)(self._lexicon.read)

    def __len__(self) -> int:
        return len(self.words) or 256

    def encode(self, texts: Sequence[str], context: Context | None = None) -> Tokens:
        if self.words:
            ids = self._word_ids(texts, context)
            (starts,) = (ids == _START_ID).nonzero()
        else:
            ids = np.frombuffer(characters(texts), np.uint8).astype(np.int32)
            (starts,) = (ids == ord(START)).nonzero()
        lengths = np.concatenate([starts[1:], [len(ids)]]) - starts
        return Tokens(ids, starts, lengths)

    def read(self, words: Sequence[str]) -> Iterator[list[str]]:
        """The entries that stand for each word."""
        for first in range(0, len(words), _WORDS_AT_ONCE):
            ids, starts, lengths = self.encode(words[first : first + _WORDS_AT_ONCE])
            entries = [self.words[id_] for id_ in ids.tolist()]
            for start, length in zip(starts, lengths, strict=True):
                yield entries[start + 1 : start + length]

    def without_markup(self, texts: Sequence[str]) -> list[str]:
        """With placeholders for links, handles and ids, and no markup inside words."""
        rank, lexicon = self.rank, self._lexicon
        return [without_identifiers(without_markup(text, rank), lexicon) for text in texts]

    def _word_ids(self, texts: Sequence[str], context: Context | None) -> NDArray[np.int32]:
        folded = folded_words(texts)
        ids, absent = self._index.find(folded)
        if not len(absent):
            return context(ids, folded.text, folded.starts) if context else ids
        text = folded.text.decode("latin-1")
        spans = zip(folded.starts[absent].tolist(), folded.lengths[absent].tolist(), strict=True)
        # Reading a word is slow, so all but long ones are cached.
        cached, uncached = self._read_cached, self._lexicon.read
        readings = [
            (cached if length <= _LONGEST_CACHED else uncached)(text[start : start + length])
            for start, length in spans
        ]
        counts = np.ones(len(ids), np.intp)
        counts[absent] = [len(reading) // _ID_BYTES for reading in readings]
        ids[absent] = _ABSENT
        ids = ids.repeat(counts)
        ids[ids == _ABSENT] = np.frombuffer(b"".join(readings), np.int32)
        return context(ids, folded.text, folded.starts.repeat(counts)) if context else ids
