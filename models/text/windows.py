"""Cuts texts into the spans of tokens that a model reads."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .characters import expanded_length
from .context import Context
from .vocabulary import Tokens, Vocabulary

# Ends are matched from their last mark, which keeps a long row of dots linear. A line break
# before a small letter is only wrapping: "I will kill / the process".
SENTENCE_END = re.compile(
    r"""[.!?…。！？\n]
    (?: (?<=[.!?…]) ["'”’)\]]{0,3} \s
      | (?<=[。！？]) (?![。！？])
      | (?<=\n) (?![。！？a-z])
    ) \s*""",
    re.VERBOSE,
)
_LONGEST_WORD = 20


class Windows(NamedTuple):
    spans: Tokens
    firsts: NDArray[np.int64]
    """Each text's first span."""

    @classmethod
    def joined(cls, parts: Sequence["Windows"]) -> "Windows":
        ids, starts, lengths = zip(*(part.spans for part in parts), strict=True)
        starts = concatenated_indices(starts, [len(each) for each in ids])
        firsts = concatenated_indices(
            [part.firsts for part in parts], [len(each) for each in lengths]
        )
        return cls(Tokens(np.concatenate(ids), starts, np.concatenate(lengths)), firsts)


class Windower(NamedTuple):
    vocabulary: Vocabulary
    window: int
    context: Context | None = None

    def cut(self, texts: Sequence[str], by_sentence: bool = False) -> Windows:
        """`by_sentence`, each sentence is cut as if it were a text of its own."""
        if not by_sentence:
            tokens = self.vocabulary.encode(texts, self.context)
            return Windows(*tokens.windows(self.window, self.window // 8))
        sentences = list(map(SENTENCE_END.split, texts))
        spans, firsts = self.cut(list(chain.from_iterable(sentences)))
        return Windows(spans, firsts[[0, *accumulate(map(len, sentences[:-1]))]])


def concatenated_indices(
    places: Sequence[NDArray[np.int64]], sizes: Sequence[int]
) -> NDArray[np.int64]:
    """Places in arrays of these sizes, as places in the array that joins them."""
    return np.concatenate(list(map(np.add, places, accumulate(sizes, initial=0))))


def chunked(texts: Sequence[str], characters: int) -> Iterator[Sequence[str]]:
    """Runs of texts, each with about that many characters once expanded, and no more texts."""
    ends = list(accumulate(map(expanded_length, texts), initial=0))
    start = 0
    while start < len(texts):
        end = min(bisect_left(ends, ends[start] + characters, start + 1), start + characters)
        yield texts[start:end]
        start = end


def passages(text: str, size: int) -> list[str]:
    """Runs of whole sentences, of up to `size` characters. Longer ones are cut, with overlap."""
    if len(text) <= size:
        return [text]
    ends = [*(end.end() for end in SENTENCE_END.finditer(text)), len(text)]
    found, start = [], 0
    while start < len(text):
        place = bisect_right(ends, start + size)
        if place and ends[place - 1] > start:
            end = next_start = ends[place - 1]
        else:
            end = _word_start(text, start + size)
            next_start = _word_start(text, end - size // 5)
        found.append(text[start:end])
        start = next_start
    return found


def _word_start(text: str, place: int) -> int:
    """Of the word at `place`, if it is near."""
    return text.rfind(" ", place - _LONGEST_WORD, place) + 1 or place
