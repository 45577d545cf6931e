"""Cuts a comment into the spans that Perspective scores."""

import math
from itertools import pairwise
from typing import NamedTuple

from ....models.text.windows import SENTENCE_END

MAX_SPANS = 500


class Sentence(NamedTuple):
    begin: int
    end: int
    """Both count UTF-16 units, as JavaScript and Java do."""
    text: str


def split_sentences(text: str) -> list[Sentence]:
    """They cover the text without gaps. Past MAX_SPANS, neighbours share a span."""
    first = len(text) - len(text.lstrip())
    ends = (end.end() for end in SENTENCE_END.finditer(text, first))
    starts = [0, *(end for end in ends if end < len(text))]
    cuts = [*starts[:: math.ceil(len(starts) / MAX_SPANS)], len(text)]
    sentences: list[Sentence] = []
    begin = 0
    for start, stop in pairwise(cuts):
        end = begin + len(text[start:stop].encode("utf-16-le")) // 2
        sentences.append(Sentence(begin, end, text[start:stop]))
        begin = end
    return sentences
