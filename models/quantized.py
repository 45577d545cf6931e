"""Matrices as small integers, with a scale for each row."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_CLIPS = (1.0, 0.85, 0.7, 0.55)
"""With so few levels, clipping a row's largest values may serve the rest better."""


class Quantized(NamedTuple):
    values: NDArray[np.int8]
    scales: NDArray[np.float32]

    @classmethod
    def of(cls, matrix: np.ndarray, bits: int = 8) -> "Quantized":
        most = (1 << bits - 1) - 1
        widest = np.abs(matrix).max(axis=1, keepdims=True).clip(1e-12).astype(np.float32) / most

        def rounded(scales: np.ndarray) -> Quantized:
            return cls(np.rint(matrix / scales).clip(-most - 1, most).astype(np.int8), scales)

        if bits == 8:
            return rounded(widest)
        errors = [np.square(rounded(widest * clip).floats() - matrix).sum(1) for clip in _CLIPS]
        return rounded(widest * np.array(_CLIPS, np.float32)[np.argmin(errors, axis=0), None])

    def floats(self) -> NDArray[np.float32]:
        return self.values * self.scales


def packed(values: NDArray[np.int8]) -> NDArray[np.uint8]:
    """Two values of 4 bits to a byte: a row's first half in the high bits."""
    high, low = np.hsplit(values.view(np.uint8), 2)
    return (high << 4 | low & 15).astype(np.uint8)


def unpacked(pairs: NDArray[np.uint8]) -> NDArray[np.int8]:
    return np.hstack([pairs.view(np.int8) >> 4, (pairs << 4).view(np.int8) >> 4])
