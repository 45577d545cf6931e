"""Cuts texts at spaces and punctuation, and picks out the chunks that are not usual words."""

from collections.abc import Sequence

import numpy as np

from ....models.text.characters import PADDING, Folded
from ....models.text.index import WordIndex

# The symbols that are left can stand for a letter, or be markup inside a word.
_BREAKS = b'\t\n\v\f\r"&()/<=>[\\]^{},-.:;?'
_AS_CHUNKS = bytes(range(256)).lower().translate(bytes.maketrans(_BREAKS, b" " * len(_BREAKS)))


def chunks_of(text: str) -> list[bytes]:
    return text.encode().translate(_AS_CHUNKS).split()


class UsualWords:
    """Looks at a whole batch at once, and makes no string of a usual word."""

    def __init__(self, words: Sequence[str]) -> None:
        self._index = WordIndex(words)

    def others(self, texts: Sequence[str]) -> tuple[list[bytes], list[int], list[int]]:
        """The other chunks and a few usual ones, with the index of the text that each is in.

        Chunks with only a punctuation mark between them also come as one, with a space for it.
        Last come the texts that may hold a word in spaced letters, as in `u s a`.
        """
        encoded = [text.encode() for text in texts]
        written = b" ".join([b"", *encoded, b" " * PADDING])
        line = written.translate(_AS_CHUNKS)
        codes = np.frombuffer(line, np.uint8)
        blank = codes == ord(" ")
        edges = (blank[1:] != blank[:-1]).nonzero()[0] + 1
        starts, ends = edges[::2], edges[1::2]
        first_bytes, lengths = codes[starts], ends - starts
        letter_lengths = 1 + (first_bytes >= 0xC0)
        lone = (lengths == letter_lengths) & (first_bytes >= ord("a"))
        thirds = (lone[:-2] & lone[1:-1]).nonzero()[0] + 2
        spaced = starts[thirds][codes[starts[thirds] + letter_lengths[thirds]] <= ord("'")]
        _, others = self._index.find(Folded(bytearray(line), starts, lengths))
        linked = (np.frombuffer(written, np.uint8)[ends] > ord(" ")) & ~blank[ends + 1]
        runs = np.diff(linked, prepend=False).nonzero()[0]
        starts = np.concatenate([starts[others], starts[runs[::2]]])
        ends = np.concatenate([ends[others], ends[runs[1::2]]])
        text_ends = np.cumsum([len(text) + 1 for text in encoded])
        chunks = [
            line[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)
        ]
        owners, spaced_owners = (text_ends.searchsorted(at).tolist() for at in (starts, spaced))
        return chunks, owners, spaced_owners
