"""Cuts spans into batches, so that little work is spent on padding."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray


def by_length(lengths: NDArray[np.int64], tokens: int, slack: int) -> Iterator[tuple[slice, int]]:
    """Cuts `lengths`, which descend, into batches of at most `tokens`: their rows and steps.

    A batch also ends where its padding passes `slack`, the tokens that one more call is worth.
    Rows and steps are round numbers.
    """
    start = 0
    while start < len(lengths):
        longest = int(lengths[start])
        padding = (longest - lengths[start : start + max(1, tokens // longest)]).cumsum()
        rows = int(padding.searchsorted(slack, side="right"))
        if start + rows < len(lengths):
            rows = 1 << rows.bit_length() - 1
        yield slice(start, start + rows), rounded_up(longest, among=4)
        start += rows


def end_to_end(
    lengths: NDArray[np.int64], tokens: int, gap: int = 0
) -> Iterator[tuple[slice, int]]:
    """For a model that needs no padding: batches of about `tokens`, and their mean lengths.

    Each row takes up `gap` tokens more than its length.
    """
    ends = (lengths + gap).cumsum()
    start = done = 0
    while start < len(lengths):
        stop = max(start + 1, int(ends.searchsorted(done + tokens, side="right")))
        size = int(ends[stop - 1]) - done
        yield slice(start, stop), -(-size // (stop - start)) - gap
        start, done = stop, done + size


def rounded_up(size: int, among: int) -> int:
    """To one of `among` sizes between powers of two, since torch prepares a kernel for each."""
    return size + -size % (1 << (size // (2 * among)).bit_length())
