"""Chooses a model's vocabulary."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from ..recipes import Recipe
from ..text.characters import START, folded_words
from ..text.context import STAND_INS
from ..text.lexicon import STEM_END, STEM_LENGTHS, UNKNOWN
from ..text.vocabulary import MARKS, Vocabulary
from .examples import Rows

# A disguised spelling stays out, so that it is read as the word that it hides.
_PLAIN = re.compile(r"(?!.*(.)\1\1)[a-z]{1,20}(?:'[a-z]{1,2})?")
_BATCH = 1000
_STEM_SHARE = 0.1
_STEM_MIN_COUNT = 6
_RUDE_MIN_COUNT = 5
_RUDE_SHARE = 0.6


def choose_vocabulary(
    recipe: Recipe, rows: Rows, listed: Sequence[str], base: Vocabulary | None
) -> Vocabulary:
    """`listed` are the words that have pretrained vectors. A `base` keeps its words and ids."""
    if not (base.words if base else recipe.vocabulary):
        return Vocabulary()
    counts = count_words(rows.texts)
    plain = plain_words(counts)
    frequent = [word for word in plain if counts[word] >= recipe.min_count]
    if base:
        known = set(base.words)
        added = [word for word in frequent if word not in known][: recipe.vocabulary]
        return Vocabulary([*base.words, *added], base.rude)

    room = int(recipe.vocabulary * (1 - _STEM_SHARE))
    marks = (*MARKS, *STAND_INS) if recipe.context else MARKS
    kept = list(dict.fromkeys([*marks, *frequent, *filter(_PLAIN.fullmatch, listed[:room])]))
    kept = kept[: max(room, len(marks))]
    known = set(kept)
    rude = [
        word
        for word, count in count_words(rows.take(rows.abusive()).texts).items()
        if word in known and word not in MARKS and word.isalpha()
        if count >= max(_RUDE_MIN_COUNT, _RUDE_SHARE * counts[word])
    ]
    reader = Vocabulary(kept, rude)
    # Real words that would be mistaken for rude ones, such as Penistone.
    left_out = [
        word for word in dict.fromkeys(listed) if word not in known and _PLAIN.fullmatch(word)
    ]
    rude_set, readings = set(rude), zip(left_out, reader.read(left_out), strict=True)
    innocent = [word for word, entries in readings if rude_set.intersection(entries)]
    readings = zip(plain, reader.read(plain), strict=True)
    unread = [word for word, entries in readings if entries == [UNKNOWN]]
    extra = [*innocent[: (recipe.vocabulary - room) // 2], *_stems(unread, counts)]
    return Vocabulary([*kept, *extra[: max(0, recipe.vocabulary - len(kept))]], rude)


def plain_words(words: Iterable[str]) -> list[str]:
    return list(filter(_PLAIN.fullmatch, words))


def count_words(texts: Sequence[str]) -> dict[str, int]:
    """In how many texts each word occurs, commonest first."""
    counts: Counter[str] = Counter()
    for first in range(0, len(texts), _BATCH):
        folded = folded_words(texts[first : first + _BATCH]).text.decode("latin-1")
        for text in folded.split(START)[1:]:
            counts.update(dict.fromkeys(text.split()).keys())
    return dict(counts.most_common())


def _stems(unread: Sequence[str], counts: dict[str, int]) -> list[str]:
    """Openings that enough unknown words share, each word counting for its longest."""
    chosen: Counter[str] = Counter()
    for length in STEM_LENGTHS:
        shared: Counter[str] = Counter()
        for word in unread:
            shared[word[:length] + STEM_END] += counts[word] * (len(word) >= length)
        chosen.update({stem: count for stem, count in shared.items() if count >= _STEM_MIN_COUNT})
        unread = [word for word in unread if word[:length] + STEM_END not in chosen]
    return [stem for stem, _ in chosen.most_common()]
