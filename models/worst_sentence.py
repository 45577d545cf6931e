"""Scores sentences alone, so that polite ones cannot hide an abusive one from a network."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from .scorer import AIMED
from .text.windows import SENTENCE_END

Logits = NDArray[np.float32]
# Each condition ramps from false to true between two logits, so that rounding cannot flip it.
_SUSPECT = (-5.0, -4.0)
_PLAIN = (0.0, 0.8)
_USUAL_ATTACK = 2.0
"""Harmless comments have a logit about this much higher on `attack` than on the others."""
_DAMPING = 4
"""Divides a sentence's logit. Without its context, it should cause a review and not a block."""


def with_worst_sentence(
    texts: Sequence[str], labels: Sequence[str], read: Callable[[Sequence[str], bool], Logits]
) -> Logits:
    """The texts' logits, raised where one sentence alone is a plain threat, insult or hate.

    `read` gives each text's logits: as a whole, or with True, the highest among its sentences'.
    """
    logits = read(texts, False)
    # Mere rudeness really does count for less in a long comment.
    aimed = [label in AIMED or label == "attack" for label in labels]
    # An abusive sentence raises its text's logits a little, so most texts need no second pass.
    usual = np.array([_USUAL_ATTACK * (label == "attack") for label in labels], np.float32)
    highest = (logits - usual).max(axis=1, where=aimed, initial=-np.inf)
    suspects: list[int] = np.flatnonzero(highest > _SUSPECT[0]).tolist()
    rows = [row for row in suspects if SENTENCE_END.search(texts[row].rstrip())]
    if rows:
        alone = read([texts[row] for row in rows], True)
        plain = np.interp(alone, _PLAIN, (0, 1))
        shares = plain[:, aimed].max(axis=1) * np.interp(highest[rows], _SUSPECT, (0, 1))
        rises = (alone / _DAMPING - logits[rows]).clip(0)
        logits[rows] += np.minimum(plain, shares[:, None]) * rises
    return logits
