"""Which languages a trained model may be trusted in."""

from collections import Counter

from ..folder import Model
from ..text.language import languages_of
from .rows import Rows

_ENOUGH_ROWS, _ENOUGH_SHARE = 300, 0.1


def languages_learned(rows: Rows, base: Model | None) -> tuple[str, ...]:
    """The base's, and those in which the rows have enough abuse. Empty if that is not known."""
    if base and not base.languages:
        return ()
    counts = Counter(filter(None, languages_of(rows.take(rows.abusive()).texts)))
    enough = min(_ENOUGH_ROWS, _ENOUGH_SHARE * counts.total())
    found = {language for language, count in counts.items() if count >= enough}
    return tuple(sorted(found.union(base.languages if base else ())))
