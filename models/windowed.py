"""Reads a comment in windows of words or characters, and keeps the worst."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from .folder import Model
from .logits import LogitScorer
from .text.context import Context
from .text.vocabulary import Tokens
from .text.windows import Windower, Windows, chunked, concatenated_indices
from .worst_sentence import with_worst_sentence


class WindowedScorer(LogitScorer):
    chunk_characters: int
    """How much text is prepared at once, which bounds memory whatever the size of the batch."""

    def __init__(self, model: Model, context: Context | None = None) -> None:
        super().__init__(model)
        shape = model.architecture
        self._windower = Windower(model.vocabulary, shape.window, context)
        self._sentences = shape.sentences

    def plain_logits(self, texts: Sequence[str]) -> NDArray[np.float32]:
        if self._sentences:
            return with_worst_sentence(texts, self.labels, self._worst_window)
        return self._worst_window(texts)

    def _worst_window(self, texts: Sequence[str], by_sentence: bool = False) -> NDArray[np.float32]:
        firsts: list[NDArray[np.int64]] = []
        sizes: list[int] = []

        def chunks() -> Iterator[Tokens]:
            for windows in self._cut(texts, by_sentence):
                firsts.append(windows.firsts)
                sizes.append(len(windows.spans.starts))
                yield windows.spans

        logits = self._window_logits(chunks())
        return np.maximum.reduceat(logits, concatenated_indices(firsts, sizes))

    def warm_up(self) -> None:
        super().warm_up()
        for words in (*range(1, 16), *range(15, 64, 4), *range(63, 256, 16)):
            for rows in range(1, 5):
                self.score(["idiot " * words] * rows)

    @abstractmethod
    def _window_logits(self, chunks: Iterator[Tokens]) -> NDArray[np.float32]:
        """A row for each window. A chunk's text is prepared only when it is asked for."""

    def _cut(self, texts: Sequence[str], by_sentence: bool) -> Iterator[Windows]:
        for chunk in chunked(texts, self.chunk_characters):
            yield self._windower.cut(chunk, by_sentence)
