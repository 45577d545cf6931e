"""Scores sentences alone, so that polite ones cannot hide an abusive one from a network."""

from collections.abc import Callable, Sequence
from functools import cache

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
    texts: Sequence[str], labels: tuple[str, ...], read: Callable[[Sequence[str], bool], Logits]
) -> Logits:
    """The texts' logits, raised where one sentence alone is a plain threat, insult or hate.

    `read` gives each text's logits: as a whole, or with True, the highest among its sentences'.
    """
    logits = read(texts, False)
    aimed, usual = _aimed_labels(labels)
    # An abusive sentence raises its text's logits a little, so most texts need no second pass.
    highest = (logits - usual).max(axis=1, where=aimed, initial=-np.inf)
    suspects: list[int] = (highest > _SUSPECT[0]).nonzero()[0].tolist()
    if several := [row for row in suspects if SENTENCE_END.search(texts[row].rstrip())]:
        alone = read([texts[row] for row in several], True)
        if alone.max() > _PLAIN[0]:
            logits[several] += _rises(logits[several], highest[several], alone, aimed)
    return logits


def _rises(whole: Logits, highest: Logits, alone: Logits, aimed: NDArray[np.bool_]) -> np.ndarray:
    plain = np.interp(alone, _PLAIN, (0, 1))
    shares = plain[:, aimed].max(axis=1) * np.interp(highest, _SUSPECT, (0, 1))
    return np.minimum(plain, shares[:, None]) * (alone / _DAMPING - whole).clip(0)


@cache
def _aimed_labels(labels: tuple[str, ...]) -> tuple[NDArray[np.bool_], Logits]:
    """Which labels mark abuse of someone, and how much higher each is in harmless text."""
    # Mere rudeness really does count for less in a long comment.
    aimed = np.array([label in AIMED or label == "attack" for label in labels])
    return aimed, np.array([_USUAL_ATTACK * (label == "attack") for label in labels], np.float32)
