"""Cuts a comment into the spans that Perspective scores."""

import math
import re
from itertools import pairwise
from typing import NamedTuple

MAX_SPANS = 500
# Ends are matched from their last mark, which keeps a long row of dots linear.
_END = re.compile(r"""[.!?…]["'”’)\]]{0,3}\s+|[。！？\n](?![。！？])\s*""")


class Sentence(NamedTuple):
    begin: int
    end: int
    """Both count UTF-16 units, as JavaScript and Java do."""
    text: str


def split_sentences(text: str) -> list[Sentence]:
    """They cover the text without gaps. Past MAX_SPANS, neighbours share a span."""
    first = len(text) - len(text.lstrip())
    starts = [0, *(end.end() for end in _END.finditer(text, first) if end.end() < len(text))]
    cuts = [*starts[:: math.ceil(len(starts) / MAX_SPANS)], len(text)]
    sentences: list[Sentence] = []
    begin = 0
    for start, stop in pairwise(cuts):
        end = begin + len(text[start:stop].encode("utf-16-le")) // 2
        sentences.append(Sentence(begin, end, text[start:stop]))
        begin = end
    return sentences
