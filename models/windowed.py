"""What our own models share in service: each reads a comment in windows and keeps the worst."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from string import ascii_lowercase

import numpy as np
from numpy.typing import NDArray

from .folder import Model
from .text.context import Context
from .text.vocabulary import Tokens


class WindowedScorer(ABC):
    chunk_characters: int
    """How much text is prepared at once, which bounds memory whatever the size of the batch."""
    _context: Context | None = None

    def __init__(self, model: Model) -> None:
        self.name = model.name
        self.labels = model.labels
        self.thresholds = model.thresholds
        self._vocabulary = model.vocabulary
        self._window = model.architecture.window

    def score(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return np.reciprocal(1 + np.exp(-self.logits(texts).clip(-80, 80)))

    def logits(self, texts: Sequence[str]) -> NDArray[np.float32]:
        if not len(texts):
            return np.empty((0, len(self.labels)), np.float32)
        firsts: list[NDArray[np.int64]] = []

        def windows() -> Iterator[Tokens]:
            seen = 0
            for chunk in self._encode(texts):
                spans, first = chunk.windows(self._window, self._window // 8)
                firsts.append(first + seen)
                seen += len(spans.starts)
                yield spans

        logits = self._window_logits(windows())
        if len(logits) == len(texts):
            return logits
        return np.maximum.reduceat(logits, np.concatenate(firsts))

    def rehearse(self) -> None:
        """Builds the tables and kernels that small batches would otherwise wait for, once each."""
        self.score([f"{letter}qzxw" for letter in ascii_lowercase])
        self.score([f"q{'*' * size}q" for size in range(1, 16)])
        for words in (*range(1, 16), *range(15, 64, 4), *range(63, 256, 16)):
            for rows in range(1, 5):
                self.score(["idiot " * words] * rows)

    @abstractmethod
    def _window_logits(self, chunks: Iterator[Tokens]) -> NDArray[np.float32]:
        """A row for each window. A chunk's text is prepared only when it is asked for."""

    def _encode(self, texts: Sequence[str]) -> Iterator[Tokens]:
        for chunk in chunked(texts, self.chunk_characters):
            yield self._vocabulary.encode(chunk, self._context)


def chunked(texts: Sequence[str], characters: int) -> Iterator[Sequence[str]]:
    """Runs of texts, each with about that many characters."""
    start = size = 0
    for end, text in enumerate(texts, 1):
        size += len(text) + 1
        if size >= characters or end == len(texts):
            yield texts[start:end]
            start, size = end, 0
