"""A small English network reads every comment, and refers its doubts to a transformer."""

from collections.abc import Sequence
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .folder import Model
from .logits import LogitScorer
from .text.foreign import foreign_texts
from .text.windows import chunked, passages

REFERRAL, FOREIGN = "referral", "foreign"
"""Among the weights: each label's logit from which a text is referred, and each word's evidence
of not being English."""

_SECOND_SHARE = 0.6
"""Of an English text's logits. The two stages' mean is more accurate than either."""
_SURENESS = 3
_PASSAGE = 320
_FADE = 0.4
"""Referral sets in over so many logits, with no step for rounding to straddle."""
_UNREAD = 30
_CHUNK_CHARACTERS = 1 << 20


class Stages(NamedTuple):
    first: NDArray[np.float32]
    second: NDArray[np.float32]
    shares: NDArray[np.float32]
    """The second's share in each text's logits: 0 if it was not referred."""

    def mixed(self) -> NDArray[np.float32]:
        gaps = self.first - self.second
        # A foreign word must not silence a first stage that has found plain abuse in English.
        kept = (1 - _SECOND_SHARE) * gaps.clip(0, _SURENESS * self.first.clip(0))
        mixed = self.first - self.shares[:, None] * gaps
        return np.where(self.shares[:, None] == 1, mixed + kept, mixed)


class TwoStageScorer(LogitScorer):
    def __init__(self, model: Model, first: LogitScorer, second: LogitScorer) -> None:
        super().__init__(model)
        self._first, self._second = first, second
        self._vocabulary = model.vocabulary
        self._referral, self._evidence = model.weights[REFERRAL], model.weights[FOREIGN]

    def logits(self, texts: Sequence[str]) -> NDArray[np.float32]:
        parts = [self.stages(chunk).mixed() for chunk in chunked(texts, _CHUNK_CHARACTERS)]
        return np.concatenate(parts) if parts else self._first.logits(texts)

    def rehearse(self) -> None:
        self._first.rehearse()
        self._second.rehearse()

    def stages(self, texts: Sequence[str]) -> Stages:
        first = self._first.logits(texts)
        doubts, foreign = self._doubts(first), self._foreign(texts)
        shares = np.where(foreign, 1, _SECOND_SHARE * _faded(doubts)).astype(np.float32)
        second = first.copy()
        if len(rows := shares.nonzero()[0]):
            second[rows] = self._read_closely([texts[row] for row in rows], foreign[rows])
        return Stages(first, second, shares)

    def _read_closely(self, texts: list[str], foreign: NDArray[np.bool_]) -> NDArray[np.float32]:
        """The transformer's highest logits among each text's doubtful and foreign passages."""
        by_text = [passages(text, _PASSAGE) for text in self._vocabulary.without_markup(texts)]
        every, counts = list(chain.from_iterable(by_text)), list(map(len, by_text))
        if len(every) == len(texts):
            return self._second.logits(every)
        firsts = [0, *accumulate(counts[:-1])]
        doubts = self._doubts(self._first.logits(every))
        # A text's most doubtful passage is always read.
        shortfall = (_FADE - np.maximum.reduceat(doubts, firsts)).clip(0).repeat(counts)
        shares = _faded(doubts + shortfall)
        shares[foreign.repeat(counts) & self._foreign(every)] = 1
        (read,) = shares.nonzero()
        logits = np.zeros((len(every), len(self.labels)), np.float32)
        logits[read] = self._second.logits([every[row] for row in read])
        return np.maximum.reduceat(logits - _UNREAD * (1 - shares[:, None]), firsts)

    def _doubts(self, logits: NDArray[np.float32]) -> NDArray[np.float32]:
        return (logits - self._referral).max(axis=1)

    def _foreign(self, texts: Sequence[str]) -> NDArray[np.bool_]:
        tokens = self._vocabulary.encode(self._vocabulary.without_markup(texts))
        return foreign_texts(tokens, self._evidence)


def _faded(doubts: NDArray[np.float32]) -> NDArray[np.float32]:
    return (doubts / _FADE).clip(0, 1)
