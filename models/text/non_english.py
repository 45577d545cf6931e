"""Detects text that is not English, even if it is short or surrounded by English."""

import numpy as np
from numpy.typing import NDArray

from .vocabulary import Tokens

CONCLUSIVE = 100
"""Evidence is in tenths of the log odds against English. This much in a run of words settles it."""
_LIKELY = 15
_RESTART = -(1 << 32)


def foreign_texts(tokens: Tokens, evidence: NDArray[np.int8]) -> NDArray[np.bool_]:
    """Whether each text is likely foreign as a whole, or surely so in some run of its words."""
    steps = evidence.take(tokens.ids).astype(np.int64)
    steps[tokens.starts] = _RESTART
    sums = steps.cumsum()
    best_runs = np.maximum.reduceat(sums - np.minimum.accumulate(sums), tokens.starts)
    wholes = sums[tokens.starts + tokens.lengths - 1] - sums[tokens.starts]
    return (best_runs >= CONCLUSIVE) | (wholes >= _LIKELY)
