"""Keeps polite sentences from excusing an abusive one, as a network learns to let them."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from .scorer import AIMED
from .text.windows import SENTENCE_END

Logits = NDArray[np.float32]
# Logits between which a condition goes from false to true, with no step for rounding to straddle.
_TRACE = (-5.0, -4.0)
_PLAIN = (0.0, 0.8)
_USUAL_ATTACK = 2.0
"""Harmless comments have a logit about so much higher on `attack` than on the others."""
_DAMPING = 4
"""Of a lone sentence's logit: its context is unread, so it earns a review and not a block."""


def with_worst_sentence(
    texts: Sequence[str], labels: Sequence[str], read: Callable[[Sequence[str], bool], Logits]
) -> Logits:
    """The texts' logits, raised where one sentence alone is a plain threat, insult or hate.

    `read` gives each text's logits: as a whole, or with True, the highest among its sentences'.
    """
    logits = read(texts, False)
    # Mere rudeness really does count for less in a long comment.
    aimed = [label in AIMED or label == "attack" for label in labels]
    # Such a sentence leaves a trace in the whole, which spares most comments a second reading.
    usual = np.array([_USUAL_ATTACK * (label == "attack") for label in labels], np.float32)
    traces = (logits - usual).max(axis=1, where=aimed, initial=-np.inf)
    suspects: list[int] = np.flatnonzero(traces > _TRACE[0]).tolist()
    rows = [row for row in suspects if SENTENCE_END.search(texts[row].rstrip())]
    if rows:
        alone = read([texts[row] for row in rows], True)
        plain = np.interp(alone, _PLAIN, (0, 1))
        shares = plain[:, aimed].max(axis=1) * np.interp(traces[rows], _TRACE, (0, 1))
        rises = (alone / _DAMPING - logits[rows]).clip(0)
        logits[rows] += np.minimum(plain, shares[:, None]) * rises
    return logits
