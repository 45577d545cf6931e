"""Gives each word its role in context, mostly by how the training rows use it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..text import context
from ..text.vocabulary import MARKS, Tokens, Vocabulary
from .examples import Rows
from .templates import listed

_LEAST_USES = 5
# Of the comments that use a word: the share that are abusive, and that are obscene or hateful.
_UNKIND_SHARE, _HOSTILE_SHARE, _FOUL_SHARE, _SLUR_SHARE = 0.18, 0.4, 0.7, 0.35
_BEFORE_NOUNS = ("a", "an")
_BEFORE_OTHERS = ("is", "are", "so", "very", "too", "to", "will", "i")
_NOUN_RATIO = 4


def choose_roles(
    vocabulary: Vocabulary, tokens: Tokens, rows: Rows, labels: Sequence[str]
) -> NDArray[np.uint8]:
    # Templates repeat their harmless words too often to tell which words are hostile.
    real = np.flatnonzero(rows.sources >= 0)
    tokens, rows = tokens.take(real), rows.take(real)
    ids, words = tokens.flat(), np.array(vocabulary.words)
    # Once a comment, or one that repeats a word a thousand times would decide its role.
    cells = np.sort(np.repeat(np.arange(len(rows)), tokens.lengths) * len(words) + ids)
    row, word = np.divmod(cells[np.diff(cells, prepend=-1) != 0], len(words))
    uses = np.bincount(word, minlength=len(words)).clip(_LEAST_USES)

    def share(chosen: np.ndarray) -> np.ndarray:
        return np.bincount(word, chosen[row], len(words)) / uses

    def after(before: Sequence[str]) -> np.ndarray:
        return np.bincount(ids[1:][np.isin(words, before)[ids[:-1]]], minlength=len(words))

    def among(*slots: str) -> np.ndarray:
        return np.isin(words, listed(*slots))

    abusive = share(rows.abusive())
    obscene, hateful = (
        share(np.any(rows.targets[:, np.array(labels) == label] >= 0.5, axis=1))
        for label in ("obscene", "identity_hate")
    )
    unkind = abusive >= _UNKIND_SHARE
    hostile = (abusive >= _HOSTILE_SHARE) | among("bad", "fool", "harmed", "vermin", "hostile")
    noun = after(_BEFORE_NOUNS) > _NOUN_RATIO * after(_BEFORE_OTHERS)
    roles = np.full(len(words), ord(context.OTHER), np.uint8)
    # A later role overrides an earlier one.
    for role, chosen in [
        (context.UNKIND, unkind),
        (context.UNKIND_NOUN, unkind & noun),
        (context.HOSTILE, hostile),
        (context.HOSTILE_NOUN, hostile & noun),
        (context.FOUL, (obscene >= _FOUL_SHARE) | (hateful >= _SLUR_SHARE)),
        (context.HARM, among("harm", "harms")),
        (context.IDENTITY, among("identity", "identities")),
        (context.OTHER, among("role", "kin") | np.isin(words, MARKS)),
        *((role, np.isin(words, members.split())) for role, members in context.GRAMMAR.items()),
    ]:
        roles[chosen] = ord(role)
    return roles
