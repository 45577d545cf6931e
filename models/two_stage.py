"""A small English network reads every comment, and refers the suspect ones to a transformer."""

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
"""The second stage's weight in an English text. The first is the better judge of mere rudeness."""
_MAX_DILUTION = 5
_CONFIDENT, _CONFIDENCE_SLOPE = 1.5, 5
PASSAGE_LENGTH = 420
"""In characters. Training cuts its texts to the same length."""
_ENGLISH_PASSAGE_LENGTH = 160
"""The first stage can tell where the doubt lies, and the rest of the text adds little."""
_RAMP = 0.4
"""Referral rises from 0 to 1 over this many logits, so that a rounding error cannot flip it."""
_PLAINLY_HARMFUL, _UNDER_ANY_BLOCK = 1.0, 0.38
_SKIPPED = 30
"""Subtracted from the logits of a part that the second stage does not read."""
_CHUNK_CHARACTERS = 1 << 20


class Stages(NamedTuple):
    first: NDArray[np.float32]
    second: NDArray[np.float32]
    shares: NDArray[np.float32]
    """The second's share in each logit: 0 if the text was not referred, and 1 if it is foreign."""

    def mixed(self) -> NDArray[np.float32]:
        gaps = self.first - self.second
        # A foreign word must not silence a first stage that has found plain abuse in English.
        kept = (
            (self.shares == 1)
            * (1 - _SHARE)
            * gaps.clip(0, _CONFIDENCE_SLOPE * (self.first - _CONFIDENT).clip(0))
        )
        return (self.first - self.shares * gaps + kept).astype(np.float32)


class TwoStageScorer(LogitScorer):
    def __init__(self, model: Model, first: LogitScorer, second: LogitScorer) -> None:
        super().__init__(model)
        self._first, self._second = first, second
        self.first_stage = first
        """A scorer in its own right, to which an overloaded worker sheds."""
        self._rudeness = np.array([label not in HARMS for label in self.labels])
        self._referral, self._evidence = model.weights[REFERRAL], model.weights[FOREIGN]

    def plain_logits(self, texts: Sequence[str]) -> NDArray[np.float32]:
        chunks = chunked(texts, _CHUNK_CHARACTERS)
        return np.concatenate([self.stages(chunk).mixed() for chunk in chunks])

    def warm_up(self) -> None:
        super().warm_up()
        self._first.warm_up()
        self._second.warm_up()

    def stages(self, texts: Sequence[str]) -> Stages:
        """For texts whose markup has been removed."""
        first, foreign = self._first.plain_logits(texts), self._foreign(texts)
        weights = np.where(self._rudeness, _RUDENESS_SHARE, _SHARE)
        english = _ramp(self._margins(first))[:, None] * weights
        shares = np.where(foreign[:, None], 1, english).astype(np.float32)
        second = first.copy()
        if len(rows := shares[:, 0].nonzero()[0]):
            referred = [texts[row] for row in rows.tolist()]
            by_passage = self._by_passage(referred, foreign[rows])
            second[rows] = np.maximum(by_passage, self._by_sentence(referred))
        return Stages(first, second, shares)

    def _by_passage(self, texts: list[str], foreign: NDArray[np.bool_]) -> NDArray[np.float32]:
        """The transformer's highest logits among each text's suspect and foreign passages."""
        lengths = np.where(foreign, PASSAGE_LENGTH, _ENGLISH_PASSAGE_LENGTH).tolist()
        parts, counts, firsts = _flattened(list(map(passages, texts, lengths)))
        shares = np.ones(len(parts), np.float32)
        if len(long := (counts > 1).repeat(counts).nonzero()[0]):
            cut, margins = [parts[row] for row in long], np.zeros_like(shares)
            margins[long] = self._margins(self._first.plain_logits(cut))
            # A text's most suspect passage is always read.
            shortfall = (_RAMP - np.maximum.reduceat(margins, firsts)).clip(0).repeat(counts)
            shares[long] = _ramp(margins + shortfall)[long]
            if len(mixed := long[foreign.repeat(counts)[long]]):
                shares[mixed[self._foreign([parts[row] for row in mixed])]] = 1
        worst = self._highest(parts, shares, firsts)
        # Rudeness counts for less in a long comment. An attack does not, or padding would hide it.
        return worst - np.log(np.minimum(counts, _MAX_DILUTION))[:, None] * self._rudeness

    def _by_sentence(self, texts: list[str]) -> NDArray[np.float32]:
        """Polite sentences dilute the transformer too, so it reads some sentences alone: those
        that the first stage finds plainly harmful, and foreign ones among English."""
        logits = np.full((len(texts), len(self.labels)), -_SKIPPED, np.float32)
        by_text = [list(filter(str.strip, SENTENCE_END.split(text))) for text in texts]
        if not (rows := [row for row, sentences in enumerate(by_text) if len(sentences) > 1]):
            return logits
        parts, counts, firsts = _flattened([by_text[row] for row in rows])
        foreign = self._foreign(parts)
        among_english = (2 * np.add.reduceat(foreign, firsts, dtype=int) <= counts).repeat(counts)
        harm = self._first.plain_logits(parts).max(axis=1, where=~self._rudeness, initial=-np.inf)
        shares = np.where(foreign, among_english, _ramp(harm - _PLAINLY_HARMFUL))
        # Without its context, a sentence should cause a review and not a block.
        logits[rows] = self._highest(parts, shares, firsts).clip(max=_UNDER_ANY_BLOCK)
        return np.where(self._rudeness, -_SKIPPED, logits)

    def _highest(self, parts: list[str], shares: np.ndarray, firsts: np.ndarray) -> np.ndarray:
        """The second stage's highest logits among each text's parts that have a share."""
        logits = np.zeros((len(parts), len(self.labels)), np.float32)
        if len(read := shares.nonzero()[0]):
            logits[read] = self._second.plain_logits([parts[row] for row in read.tolist()])
        return np.maximum.reduceat(logits - _SKIPPED * (1 - shares[:, None]), firsts)

    def _margins(self, logits: NDArray[np.float32]) -> NDArray[np.float32]:
        """How far each row is above the nearest referral threshold."""
        return (logits - self._referral).max(axis=1)

    def _foreign(self, texts: Sequence[str]) -> NDArray[np.bool_]:
        # The first stage's ids will not do: its vocabulary lacks other languages' words.
        return foreign_texts(self._vocabulary.encode(texts), self._evidence)


def _flattened(by_text: list[list[str]]) -> tuple[list[str], np.ndarray, np.ndarray]:
    """All the parts, how many each text has, and the index of each text's first."""
    counts = np.array(list(map(len, by_text)))
    return list(chain.from_iterable(by_text)), counts, counts.cumsum() - counts


def _ramp(margins: NDArray[np.float32]) -> NDArray[np.float32]:
    return (margins / _RAMP).clip(0, 1)
