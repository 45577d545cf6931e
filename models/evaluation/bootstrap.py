"""Bootstrap intervals whose cost does not grow with the number of rows."""

import math
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 1000
MOST_BLOCKS = 1000

Floats = NDArray[np.float64]


class Estimate(TypedDict):
    """A figure and its 95% interval. None where the rows do not define it."""

    value: float | None
    low: float | None
    high: float | None


class Bootstrap:
    """Deals the rows at random into blocks, and resamples the blocks.

    Rows are independent, so blocks of them are too, and every resample's totals come from one small
    matrix product. All labels and models share the resamples, which makes their means and
    differences paired. A "sample" is an array of a figure on the data, then on each resample.
    """

    def __init__(self, rows: int) -> None:
        random = np.random.default_rng(0)
        self._blocks = min(rows, MOST_BLOCKS)
        self._block_of = random.permutation(rows) % self._blocks
        draws = random.multinomial(self._blocks, [1 / self._blocks] * self._blocks, RESAMPLES)
        self._draws = np.column_stack([np.ones(self._blocks), draws.T.astype(np.float64)])
        """By block: how often the data has it, and then each resample."""

    def totals(
        self, rows: NDArray[np.intp], weights: Floats, bins: NDArray[np.intp], bin_count: int
    ) -> Floats:
        """Each bin's total weight, as `[1 + RESAMPLES, bin_count]`. Arguments are row by row."""
        blocks = self._block_of[rows]
        by_block = np.bincount(blocks * bin_count + bins, weights, self._blocks * bin_count)
        by_block = by_block.reshape(self._blocks, bin_count)
        # A small group is in few blocks, and there may be thousands of groups.
        used = np.unique(blocks) if 4 * len(rows) < self._blocks else slice(None)
        return np.matmul(self._draws[used].T, by_block[used])


def estimate(sample: Floats) -> Estimate:
    resamples = sample[1:][~np.isnan(sample[1:])]
    if math.isnan(sample[0]) or not len(resamples):
        return {"value": defined(sample[0]), "low": None, "high": None}
    low, high = np.quantile(resamples, [0.025, 0.975]).tolist()
    return {"value": defined(sample[0]), "low": defined(low), "high": defined(high)}


def defined(value: float) -> float | None:
    return None if math.isnan(value) else round(float(value), 6)


def ratio(above: Floats, below: Floats) -> Floats:
    """NaN where there is nothing to divide by."""
    return above / np.where(below > 0, below, np.nan)
