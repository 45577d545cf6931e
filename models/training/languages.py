"""Which languages a trained model may be trusted in."""

from collections import Counter

from ..folder import Model
from ..text.characters import FOREIGN, characters
from ..text.language import detect
from .examples import Rows

_ENOUGH_ROWS, _ENOUGH_SHARE, _LEAST_ROWS = 300, 0.1, 30


def languages_learned(model: Model, rows: Rows, base: Model | None) -> tuple[str, ...]:
    """The base's, and those in which the rows have enough abuse. Empty if that is not known."""
    if base and not base.languages:
        return ()
    texts = rows.take(rows.abusive()).texts
    if not model.pieces:  # Every word of another script looks the same to it.
        texts = [text for text in texts if ord(FOREIGN) not in characters([text])]
    counts = Counter(language for text in texts if (language := detect(text).language))
    enough = max(_LEAST_ROWS, min(_ENOUGH_ROWS, _ENOUGH_SHARE * counts.total()))
    found = {language for language, count in counts.items() if count >= enough}
    return tuple(sorted(found.union(base.languages if base else ())))
