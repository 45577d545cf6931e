"""Training rows, and how they are split."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Rows:
    texts: list[str]
    targets: NDArray[np.float32]
    """NaN is unknown."""
    weights: NDArray[np.float32]
    sources: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.texts)

    def take(self, which: np.ndarray) -> "Rows":
        rows = np.arange(len(self))[which]
        texts = [self.texts[row] for row in rows.tolist()]
        return Rows(texts, self.targets[rows], self.weights[rows], self.sources[rows])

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
    )
