"""Batches of similar length, so that little work is spent on padding."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray


def by_length(lengths: NDArray[np.int64], tokens: int, slack: int) -> Iterator[slice]:
    """Cuts `lengths`, which descend, into batches of at most `tokens` with their padding.

    A batch also ends where its padding passes `slack`, the tokens that one more call is worth.
    """
    start = 0
    while start < len(lengths):
        longest = lengths[start]
        padding = (longest - lengths[start : start + max(1, tokens // longest)]).cumsum()
        rows = int(padding.searchsorted(slack, side="right"))
        if start + rows < len(lengths):
            # torch prepares a kernel for each shape that it meets, so keep the shapes few.
            rows = 1 << rows.bit_length() - 1
        yield slice(start, start + rows)
        start += rows
