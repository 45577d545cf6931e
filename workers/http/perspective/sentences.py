"""Cuts a comment into the spans that Perspective scores."""

import math
from itertools import accumulate, pairwise
from typing import NamedTuple

from ....models.text.windows import SENTENCE_END

MAX_SPANS = 500


class Sentence(NamedTuple):
    begin: int
    end: int
    """Both count UTF-16 units, as JavaScript and Java do."""
    text: str


def whole_text(text: str) -> Sentence:
    return Sentence(0, len(text.encode("utf-16-le")) // 2, text)


def span_text(text: str, begin: int, end: int | None) -> str:
    """What a client's span covers. Without an end, it runs to the text's."""
    return text.encode("utf-16-le")[2 * begin : end and 2 * end].decode("utf-16-le", "ignore")


def split_sentences(text: str) -> list[Sentence]:
    """They cover the text without gaps. Past MAX_SPANS, neighbours share a span."""
    first = len(text) - len(text.lstrip())
    ends = (end.end() for end in SENTENCE_END.finditer(text, first))
    starts = [0, *(end for end in ends if end < len(text))]
    cuts = [*starts[:: math.ceil(len(starts) / MAX_SPANS)], len(text)]
    parts = [text[start:stop] for start, stop in pairwise(cuts)]
    bounds = pairwise(accumulate((whole_text(part).end for part in parts), initial=0))
    return [Sentence(*span, part) for span, part in zip(bounds, parts, strict=True)]
