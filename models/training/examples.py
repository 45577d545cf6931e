"""Training rows, and how they are split."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Rows:
    texts: list[str]
    targets: NDArray[np.float32]
    """NaN is unknown."""
    weights: NDArray[np.float32]
    sources: NDArray[np.int64]
    english: NDArray[np.bool_]
    """False where a file's `lang` column names another language."""

    def __len__(self) -> int:
        return len(self.texts)

    def take(self, which: np.ndarray) -> "Rows":
        rows = np.arange(len(self))[which]
        texts = [self.texts[row] for row in rows.tolist()]
        columns: tuple[Any, ...] = (self.targets, self.weights, self.sources, self.english)
        return Rows(texts, *(column[rows] for column in columns))

    def known(self, labels: Sequence[str], label: str) -> NDArray[np.bool_]:
        """Which rows have a value for `label`. `labels` name the columns."""
        return np.any(~np.isnan(self.targets[:, [each == label for each in labels]]), axis=1)

    def abusive(self) -> NDArray[np.bool_]:
        return np.any(self.targets >= 0.5, axis=1)

    def places(self, seed: int) -> NDArray[np.float64]:
        """From 0 to 1 at random, but by the text, so that a split never parts its copies."""
        keys = (f"{seed} {text}".encode(errors="replace") for text in self.texts)
        digests = b"".join(hashlib.blake2b(key, digest_size=4).digest() for key in keys)
        return np.frombuffer(digests, "<u4") / 2**32


def joined(parts: Sequence[Rows]) -> Rows:
    return Rows(
        [text for part in parts for text in part.texts],
        np.concatenate([part.targets for part in parts]),
        np.concatenate([part.weights for part in parts]),
        np.concatenate([part.sources for part in parts]),
        np.concatenate([part.english for part in parts]),
    )
