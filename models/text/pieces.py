"""Cuts text of any language into a transformer's subword pieces."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sentencepiece import SentencePieceProcessor, sentencepiece_model_pb2

from .undisguise import Undisguiser
from .vocabulary import Tokens, Vocabulary

SPECIAL = ("<S>", "<PAD>", "</S>", "<UNK>")
"""The first pieces. Text is read in lower case, so no comment can spell one."""
_START, _END, _UNKNOWN = 0, 2, 3


class Pieces:
    def __init__(self, pieces: dict[str, float], english: Vocabulary) -> None:
        """`pieces` are a unigram model's, with their log probabilities."""
        model: Any = sentencepiece_model_pb2.ModelProto()  # pyright: ignore[reportAttributeAccessIssue]
        for piece, score in pieces.items():
            # Lowering leaves nothing of a lone accent, and the library refuses an empty piece.
            model.pieces.add(piece=piece or "<EMPTY>", score=score)
        model.pieces[_UNKNOWN].type = model.SentencePiece.UNKNOWN
        self._tokenizer = SentencePieceProcessor.from_proto(model.SerializeToString())
        self._undisguiser = Undisguiser(english)

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        # One at a time: a batch would start the library's own threads, on every core.
        return [self._tokenizer.encode(text) for text in self._undisguiser.repaired(texts)]


def framed(ids: list[int]) -> list[int]:
    return [_START, *ids, _END]


def framed_windows(
    encoded: Sequence[list[int]], size: int
) -> tuple[list[list[int]], NDArray[np.int64]]:
    """Windows of at most `size` pieces, start and end included, and each text's first window."""
    lengths = np.array(list(map(len, encoded)))
    ids = np.fromiter(chain.from_iterable(encoded), np.int32)
    spans, firsts = Tokens(ids, lengths.cumsum() - lengths, lengths).windows(size - 2, size // 8)
    bounds = zip(spans.starts.tolist(), (spans.starts + spans.lengths).tolist(), strict=True)
    return [framed(ids[start:end].tolist()) for start, end in bounds], firsts
