"""The base of our own models' scorers, which compute logits."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .folder import Model


class LogitScorer(ABC):
    def __init__(self, model: Model) -> None:
        self.name = model.name
        self.labels = model.labels
        self.languages = model.languages
        self.thresholds = model.thresholds
        self.thresholds_without_attack = model.thresholds_without_attack

    def score(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return np.reciprocal(1 + np.exp(-self.logits(texts).clip(-80, 80)))

    @abstractmethod
    def logits(self, texts: Sequence[str]) -> NDArray[np.float32]: ...

    @abstractmethod
    def warm_up(self) -> None:
        """Builds the tables and kernels that small batches would otherwise wait for, once each."""
