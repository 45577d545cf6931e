"""The base of our own models' scorers, which compute logits."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from string import ascii_lowercase

import numpy as np
from numpy.typing import NDArray

from .folder import Model, english_vocabulary


class LogitScorer(ABC):
    def __init__(self, model: Model) -> None:
        self.name = model.name
        self.labels = model.labels
        self.languages = model.languages
        self.thresholds = model.thresholds
        self.thresholds_without_attack = model.thresholds_without_attack
        self._markup = model.architecture.markup
        borrowed = self._markup and not model.vocabulary.words
        self._vocabulary = english_vocabulary() if borrowed else model.vocabulary

    def score(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return np.reciprocal(1 + np.exp(-self.logits(texts).clip(-80, 80)))

    def logits(self, texts: Sequence[str]) -> NDArray[np.float32]:
        if not len(texts):
            return np.empty((0, len(self.labels)), np.float32)
        return self.plain_logits(self._vocabulary.without_markup(texts) if self._markup else texts)

    @abstractmethod
    def plain_logits(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """For one or more texts whose markup has been removed."""

    def warm_up(self) -> None:
        """Builds the tables and kernels that small batches would otherwise wait for, once each."""
        self.score([f"{letter}qzxw" for letter in ascii_lowercase])
        self.score([f"q{'*' * size}q" for size in range(1, 16)])
