"""The one interface that every model serves behind."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

LABELS = ("toxic", "severe_toxic", "obscene", "threat", "insult", "identity_hate", "attack")
AIMED = ("threat", "insult", "identity_hate")
"""Those of Jigsaw's labels that mark abuse of someone, and not mere rudeness."""
HARMS = ("threat", "identity_hate", "attack")
"""What a model with `attack` acts on by default."""


class ModelError(Exception):
    """A model, device or data file that cannot be used. The message is one line, for the user."""


class Scorer(Protocol):
    name: str
    """The model and the start of its weights' hash, as in `default@3f9a1c2e`."""
    labels: tuple[str, ...]
    """The columns of `score`: some or all of LABELS, in that order."""
    languages: tuple[str, ...]
    """Those that it reads, in ISO 639-1. Empty if that is not known."""

    @property
    def thresholds(self) -> Mapping[str, Mapping[str, float]]:
        """Measured defaults, by action (`review`, `block`) and label. An absent label is off."""
        ...

    def score(self, texts: Sequence[str]) -> "NDArray[np.float32]":
        """Probabilities, one row for each text and one column for each label.

        Any string is accepted, and is read to its end. A row depends on its own text alone, to
        within 1e-4 on the CPU. One thread calls this at a time, though not always the same one.
        """
        ...
