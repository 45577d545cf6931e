"""Batches of similar length, so that little work is spent on padding."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray


def by_length(lengths: NDArray[np.int64], tokens: int, slack: int) -> Iterator[tuple[slice, int]]:
    """Cuts `lengths`, which descend, into batches of at most `tokens`: their rows and steps.

    A batch also ends where its padding passes `slack`, the tokens that one more call is worth.
    torch prepares a kernel for each shape that it meets, so rows and steps are round numbers.
    """
    start = 0
    while start < len(lengths):
        longest = int(lengths[start])
        padding = (longest - lengths[start : start + max(1, tokens // longest)]).cumsum()
        rows = int(padding.searchsorted(slack, side="right"))
        if start + rows < len(lengths):
            rows = 1 << rows.bit_length() - 1
        yield slice(start, start + rows), longest + -longest % (1 << (longest // 8).bit_length())
        start += rows
