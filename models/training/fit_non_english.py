"""Learns which words show that a text is not English."""

import random

import numpy as np
from numpy.typing import NDArray

from ..text.characters import FOREIGN
from ..text.non_english import CONCLUSIVE
from ..text.vocabulary import UNKNOWN_ID, Vocabulary
from ..text.windows import chunked
from .examples import Rows
from .fit_vocabulary import count_words, plain_words
from .hardening import disguised

_LEAST_USES = 3
_USUAL_IN_ENGLISH = 400
_ABUSIVE_SHARE = 0.8
_MOST_FOR_ENGLISH, _MOST_AGAINST = -40, 70
_DISGUISED_SHARE = 0.03


def foreign_evidence(rows: Rows, english: Vocabulary) -> tuple[Vocabulary, NDArray[np.int8]]:
    """The vocabulary with other languages' words added, and each word's naive Bayes evidence."""
    foreign = rows.take(~rows.english)
    counts = count_words(foreign.texts)
    added = [w for w in plain_words(counts) if counts[w] >= _LEAST_USES and w not in english.rank]
    vocabulary = Vocabulary([*english.words, *added], english.rude)
    rng = random.Random(0)
    ours = [
        disguised(text, rng) if rng.random() < _DISGUISED_SHARE else text
        for text in rows.take(rows.english).texts
    ]
    theirs, own = _uses(vocabulary, foreign.texts), _uses(vocabulary, ours)
    # Smoothed so that a word which neither has used counts as English, as its source was.
    odds = (theirs + 0.01) / theirs.sum() / ((own + 1) / own.sum())
    evidence = (10 * np.log(odds)).clip(_MOST_FOR_ENGLISH, _MOST_AGAINST)
    # Emoji and the like are commoner in the foreign sets, but say nothing of a text's language.
    usual = (own >= _USUAL_IN_ENGLISH) & (np.arange(len(own)) != UNKNOWN_ID)
    evidence[usual] = evidence[usual].clip(max=0)
    # One foreign term of abuse is enough, as is one word in another script.
    abusive = _uses(vocabulary, foreign.take(foreign.abusive()).texts)
    rude = (abusive >= _LEAST_USES) & (abusive >= _ABUSIVE_SHARE * theirs) & (4 * own < theirs)
    evidence[rude & (np.char.str_len(vocabulary.words) > 3)] = CONCLUSIVE
    evidence[vocabulary.rank[FOREIGN]] = CONCLUSIVE
    return vocabulary, evidence.round().astype(np.int8)


def _uses(vocabulary: Vocabulary, texts: list[str]) -> np.ndarray:
    uses = np.zeros(len(vocabulary))
    for chunk in chunked(texts, 1 << 20):
        ids = vocabulary.encode(vocabulary.without_markup(chunk)).ids
        uses += np.bincount(ids, minlength=len(uses))
    return uses
