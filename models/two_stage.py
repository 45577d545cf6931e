"""A small English network reads every comment, and refers its doubts to a transformer."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .folder import Model
from .logits import LogitScorer
from .scorer import HARMS
from .text.non_english import foreign_texts
from .text.windows import SENTENCE_END, chunked, passages

REFERRAL, FOREIGN = "referral", "foreign"
"""Among the weights: each label's logit from which a text is referred, and each word's evidence
of not being English."""

_SHARE, _RUDENESS_SHARE = 0.55, 0.3
"""The second stage's, in an English text. The first is the better judge of mere rudeness."""
_MOST_DILUTION = 5
_SURE, _SURENESS = 1.5, 5
_PASSAGE = 420
_FADE = 0.4
"""Referral sets in over so many logits, with no step for rounding to straddle."""
_PLAIN, _UNDER_ANY_BLOCK = 1.0, 0.38
_UNREAD = 30
_CHUNK_CHARACTERS = 1 << 20


class Stages(NamedTuple):
    first: NDArray[np.float32]
    second: NDArray[np.float32]
    shares: NDArray[np.float32]
    """The second's share in each logit: 0 if the text was not referred, and 1 if it is foreign."""

    def referred(self) -> NDArray[np.bool_]:
        return self.shares[:, 0] > 0

    def mixed(self) -> NDArray[np.float32]:
        gaps = self.first - self.second
        # A foreign word must not silence a first stage that has found plain abuse in English.
        kept = (
            (self.shares == 1)
            * (1 - _SHARE)
            * gaps.clip(0, _SURENESS * (self.first - _SURE).clip(0))
        )
        return (self.first - self.shares * gaps + kept).astype(np.float32)


class TwoStageScorer(LogitScorer):
    def __init__(self, model: Model, first: LogitScorer, second: LogitScorer) -> None:
        super().__init__(model)
        self._first, self._second = first, second
        self._rudeness = np.array([label not in HARMS for label in self.labels])
        self._vocabulary = model.vocabulary
        self._referral, self._evidence = model.weights[REFERRAL], model.weights[FOREIGN]

    def logits(self, texts: Sequence[str]) -> NDArray[np.float32]:
        parts = [self.stages(chunk).mixed() for chunk in chunked(texts, _CHUNK_CHARACTERS)]
        return np.concatenate(parts) if parts else self._first.logits(texts)

    def warm_up(self) -> None:
        self._first.warm_up()
        self._second.warm_up()

    def stages(self, texts: Sequence[str]) -> Stages:
        first = self._first.logits(texts)
        doubts, foreign = self._doubts(first), self._foreign(texts)
        english = _faded(doubts)[:, None] * np.where(self._rudeness, _RUDENESS_SHARE, _SHARE)
        shares = np.where(foreign[:, None], 1, english).astype(np.float32)
        second = first.copy()
        if len(rows := shares[:, 0].nonzero()[0]):
            referred = self._vocabulary.without_markup([texts[row] for row in rows.tolist()])
            by_passage = self._by_passage(referred, foreign[rows])
            second[rows] = np.maximum(by_passage, self._by_sentence(referred))
        return Stages(first, second, shares)

    def _by_passage(self, texts: list[str], foreign: NDArray[np.bool_]) -> NDArray[np.float32]:
        """The transformer's highest logits among each text's doubtful and foreign passages."""
        by_text = [passages(text, _PASSAGE) for text in texts]
        every, counts = list(chain.from_iterable(by_text)), list(map(len, by_text))
        if len(every) == len(texts):
            return self._second.logits(every)
        firsts = np.cumsum([0, *counts[:-1]])
        doubts = self._doubts(self._first.logits(every))
        # A text's most doubtful passage is always read.
        shortfall = (_FADE - np.maximum.reduceat(doubts, firsts)).clip(0).repeat(counts)
        shares = _faded(doubts + shortfall)
        shares[foreign.repeat(counts) & self._foreign(every)] = 1
        worst = self._read(every, shares, firsts)
        # Rudeness counts for less in a long comment. An attack does not, or padding would hide it.
        return worst - np.log(np.minimum(counts, _MOST_DILUTION))[:, None] * self._rudeness

    def _by_sentence(self, texts: list[str]) -> NDArray[np.float32]:
        """Polite sentences dilute the transformer too, so it reads some sentences alone: those
        that the first stage finds plainly harmful, and foreign ones among English."""
        by_text = [list(filter(str.strip, SENTENCE_END.split(text))) or [""] for text in texts]
        every, counts = list(chain.from_iterable(by_text)), np.array(list(map(len, by_text)))
        firsts, foreign = counts.cumsum() - counts, self._foreign(every)
        among_english = (2 * np.add.reduceat(foreign, firsts, dtype=int) <= counts).repeat(counts)
        harm = self._first.logits(every).max(axis=1, where=~self._rudeness, initial=-np.inf)
        shares = np.where(foreign, among_english, _faded(harm - _PLAIN)) * (counts > 1).repeat(
            counts
        )
        logits = self._read(every, shares, firsts)
        # Its context is unread, so a sentence earns a review and not a block.
        return np.where(self._rudeness, -_UNREAD, logits.clip(max=_UNDER_ANY_BLOCK))

    def _read(self, parts: list[str], shares: np.ndarray, firsts: np.ndarray) -> np.ndarray:
        """The highest logits among each text's parts, of those that have a share."""
        (read,) = shares.nonzero()
        logits = np.zeros((len(parts), len(self.labels)), np.float32)
        logits[read] = self._second.logits([parts[row] for row in read.tolist()])
        return np.maximum.reduceat(logits - _UNREAD * (1 - shares[:, None]), firsts)

    def _doubts(self, logits: NDArray[np.float32]) -> NDArray[np.float32]:
        return (logits - self._referral).max(axis=1)

    def _foreign(self, texts: Sequence[str]) -> NDArray[np.bool_]:
        tokens = self._vocabulary.encode(self._vocabulary.without_markup(texts))
        return foreign_texts(tokens, self._evidence)


def _faded(doubts: NDArray[np.float32]) -> NDArray[np.float32]:
    return (doubts / _FADE).clip(0, 1)
