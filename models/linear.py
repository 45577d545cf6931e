"""Linear models over words and word pairs. scikit-learn fits them; numpy alone serves them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .architecture import Architecture
from .folder import Model
from .neural.batching import end_to_end
from .text.context import Context
from .text.index import slots
from .text.vocabulary import Tokens
from .windowed import WindowedScorer

_BLOCK_TOKENS = 25_000
"""Features are summed for about this many at once, so that every array stays in the cache."""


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
        self._stemmed = not np.array_equal(self._terms, np.arange(len(self._terms)))
        self._idf = weights["idf"]
        self._pairs = pairs = weights["pairs"]
        # One probe a pair. Of two that share a slot, which few do, the commoner keeps it.
        self._slot_bits = len(pairs).bit_length() + 3
        taken, commonest = np.unique(slots(pairs, self._slot_bits), return_index=True)
        self._pair_in_slot = np.zeros(1 << self._slot_bits, np.min_scalar_type(len(pairs)))
        self._pair_in_slot[taken] = commonest

    def __call__(self, tokens: Tokens) -> SparseRows:
        terms = self._terms.take(tokens.flat()) if self._stemmed else tokens.flat()
        # A cell is its row and column in one number. Narrow ones sort twice as fast.
        bits, count = len(self._idf).bit_length(), len(tokens.lengths)
        kind = np.uint32 if count << bits < 1 << 32 else np.uint64
        row_cells = np.arange(0, (count + 1) << bits, 1 << bits, dtype=kind)
        rows = row_cells[:-1].repeat(tokens.lengths)
        cells = rows + (terms.view(np.uint32) + len(self._pairs))
        if len(self._pairs):
            keys = pair_keys(terms)
            pairs = self._pair_in_slot.take(slots(keys, self._slot_bits))
            known = (self._pairs.take(pairs) == keys) & (rows[:-1] == rows[1:])
            cells = np.concatenate([cells, (rows[1:] + pairs).compress(known)])
        cells.sort()
        (edges,) = np.concatenate([[True], cells[1:] != cells[:-1], [True]]).nonzero()
        values = (edges[1:] - edges[:-1]).astype(np.float32)
        cells = cells.take(edges[:-1])
        columns = (cells & (1 << bits) - 1).astype(np.int64)
        row_starts = cells.searchsorted(row_cells)
        sizes = row_starts[1:] - row_starts[:-1]
        if self._weighting == "tfidf":
            values = (1 + np.log(values)) * self._idf.take(columns)
            squares = np.add.reduceat(values * values, row_starts[:-1])
            values /= np.sqrt(squares + self._smoothing**2).repeat(sizes)
        elif self._weighting == "mean":
            values /= tokens.lengths.astype(np.float32).repeat(sizes)
        return SparseRows(values, columns, row_starts)


class LinearScorer(WindowedScorer):
    chunk_characters = 1 << 19  # new words are read faster many at a time

    def __init__(self, model: Model) -> None:
        roles = model.weights.get("roles")
        super().__init__(model, None if roles is None else Context(roles))
        self._features = Features(model.architecture, model.weights)
        # numpy gathers rows twice as fast when their width is a power of two.
        padding = (1 << (len(self.labels) - 1).bit_length()) - len(self.labels)
        self._table = np.pad(model.weights["table"], ((0, 0), (0, padding)))
        self._bias = model.weights["output.bias"]
        self._phrase = model.architecture.phrase
        self._overlap = int(self._phrase * model.architecture.phrase_overlap)
        self._phrase_penalty = model.weights["phrase_penalty"]
        # The penalty fades out as a phrase's logit nears this.
        self._sure = model.weights.get("phrase_sure", np.inf) - self._bias
        # Only phrases with one of these words are scored, which spares most of the work.
        self._alarming = model.weights.get("alarming", np.ones(len(model.vocabulary), np.bool_))

    def _window_logits(self, chunks: Iterator[Tokens]) -> NDArray[np.float32]:
        return np.concatenate([self._chunk_logits(windows) for windows in chunks]) + self._bias

    def _chunk_logits(self, windows: Tokens) -> NDArray[np.float32]:
        """Polite words around abuse dilute it, so a long text's phrases are also scored alone."""
        if not (self._phrase and (alarming := self._alarming_phrases(windows))):
            return self._sums(windows)
        phrases, long, firsts = alarming
        starts = np.concatenate([windows.starts, phrases.starts])
        lengths = np.concatenate([windows.lengths, phrases.lengths])
        sums, count = self._sums(Tokens(windows.ids, starts, lengths)), len(windows.starts)
        # A copy, since a view would keep every phrase's sums until the batch ends.
        logits, worst = sums[:count].copy(), np.maximum.reduceat(sums[count:], firsts)
        worst -= (self._sure - worst).clip(0, self._phrase_penalty)
        logits[long] = np.maximum(logits[long], worst)
        return logits

    def _alarming_phrases(
        self, windows: Tokens
    ) -> tuple[Tokens, NDArray[np.int64], NDArray[np.int64]] | None:
        """The phrases, the long windows that they are from, and each such window's first one."""
        (alarms,) = self._alarming.take(windows.ids).nonzero()
        if not len(alarms):
            return None
        (long,) = (_hold_any(windows, alarms) & (windows.lengths > 2 * self._phrase)).nonzero()
        if not len(long):
            return None
        phrases, firsts = windows.take(long).windows(self._phrase, self._overlap)
        (chosen,) = _hold_any(phrases, alarms).nonzero()
        return phrases.take(chosen), long, chosen.searchsorted(firsts)

    def _sums(self, spans: Tokens) -> NDArray[np.float32]:
        if len(spans.ids) <= _BLOCK_TOKENS:
            return self._block_sums(spans)
        blocks = end_to_end(spans.lengths, _BLOCK_TOKENS)
        return np.concatenate([self._block_sums(spans.take(rows)) for rows, _ in blocks])

    def _block_sums(self, spans: Tokens) -> NDArray[np.float32]:
        values, columns, row_starts = self._features(spans)
        weights = self._table.take(columns, axis=0).T[: len(self.labels)]
        products = np.multiply(weights, values, order="C")
        return np.add.reduceat(products, row_starts[:-1], axis=1).T


def _hold_any(spans: Tokens, places: NDArray[np.int64]) -> NDArray[np.bool_]:
    return places.searchsorted(spans.starts) < places.searchsorted(spans.starts + spans.lengths)
