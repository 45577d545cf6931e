"""Linear models over words and word pairs. scikit-learn fits them; numpy alone serves them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .architecture import Architecture
from .folder import Model
from .text.vocabulary import Tokens
from .windowed import WindowedScorer

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


class SparseRows(NamedTuple):
    """A matrix in compressed sparse row form."""

    values: NDArray[np.float32]
    columns: NDArray[np.int64]
    row_starts: NDArray[np.int64]


def pair_keys(terms: NDArray[np.int32]) -> NDArray[np.uint64]:
    """One number for each term together with the next."""
    wide = terms.astype(np.uint64)
    return wide[:-1] << np.uint64(32) | wide[1:]


class Features:
    """The columns are the known pairs of terms, then the terms."""

    def __init__(self, architecture: Architecture, weights: dict[str, np.ndarray]) -> None:
        self._weighting, self._smoothing = architecture.weighting, architecture.smoothing
        self._terms = weights["terms"]
        self._idf = weights["idf"]
        self._pairs = pairs = weights["pairs"]
        # One probe a pair. Of two that share a slot, which few do, the commoner keeps it.
        bits = len(pairs).bit_length() + 3
        self._shift = np.uint64(64 - bits)
        slots, commonest = np.unique(self._slot(pairs), return_index=True)
        self._pair_in_slot = np.zeros(1 << bits, np.int32)
        self._pair_in_slot[slots] = commonest

    def __call__(self, tokens: Tokens) -> SparseRows:
        terms = self._terms.take(tokens.flat())
        rows = np.repeat(np.arange(len(tokens.lengths)) << 32, tokens.lengths)
        cells = rows + terms + len(self._pairs)
        if len(self._pairs):
            keys = pair_keys(terms)
            pairs = self._pair_in_slot.take(self._slot(keys))
            known = (self._pairs.take(pairs) == keys) & (rows[:-1] == rows[1:])
            cells = np.concatenate([cells, (rows[1:] + pairs).compress(known)])
        cells.sort()
        edges = np.flatnonzero(np.concatenate([[True], cells[1:] != cells[:-1], [True]]))
        values = (edges[1:] - edges[:-1]).astype(np.float32)
        cells = cells.take(edges[:-1])
        columns = cells & 0xFFFFFFFF
        row_starts = cells.searchsorted(np.arange(len(tokens.lengths) + 1) << 32)
        sizes = row_starts[1:] - row_starts[:-1]
        if self._weighting == "tfidf":
            values = (1 + np.log(values)) * self._idf.take(columns)
            squares = np.add.reduceat(values * values, row_starts[:-1])
            values /= np.sqrt(squares + self._smoothing**2).repeat(sizes)
        elif self._weighting == "mean":
            values /= tokens.lengths.astype(np.float32).repeat(sizes)
        return SparseRows(values, columns, row_starts)

    def _slot(self, keys: NDArray[np.uint64]) -> NDArray[np.int64]:
        return (keys * _GOLDEN_RATIO >> self._shift).view(np.int64)


class LinearScorer(WindowedScorer):
    chunk_characters = 1 << 17  # every array stays in the processor's cache

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._features = Features(model.architecture, model.weights)
        self._table = model.weights["table"]
        self._bias = model.weights["output.bias"]
        self._phrase = model.architecture.phrase
        self._phrase_penalty = model.weights["phrase_penalty"]

    def _window_logits(self, chunks: Iterator[Tokens]) -> NDArray[np.float32]:
        return np.concatenate([self._chunk_logits(windows) for windows in chunks]) + self._bias

    def _chunk_logits(self, windows: Tokens) -> NDArray[np.float32]:
        logits = self._sums(windows)
        # Polite words around abuse dilute it, so a long text also answers for its worst phrase.
        if self._phrase and len(long := np.flatnonzero(windows.lengths > 2 * self._phrase)):
            phrases, firsts = windows.take(long).windows(self._phrase, self._phrase // 3)
            worst = np.maximum.reduceat(self._sums(phrases), firsts) - self._phrase_penalty
            logits[long] = np.maximum(logits[long], worst)
        return logits

    def _sums(self, spans: Tokens) -> NDArray[np.float32]:
        values, columns, row_starts = self._features(spans)
        products = np.multiply(self._table.take(columns, axis=0).T, values, order="C")
        return np.add.reduceat(products, row_starts[:-1], axis=1).T
