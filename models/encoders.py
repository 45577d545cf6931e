"""Prepares a large batch's text on several cores, in processes: repairing words holds the GIL."""

import multiprocessing
import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from functools import cached_property
from itertools import islice

import joblib
import numpy as np

from .text.vocabulary import Tokens, Vocabulary
from .windowed import chunked

_MOST_PROCESSES = 8
"""With more, the process that feeds them is the limit."""
_PIECE_CHARACTERS = 1 << 16
_PIECES_IN_A_CHUNK = 16


class Encoders:
    """The processes start with the first large batch, and end with this object or its process."""

    def __init__(self, vocabulary: Vocabulary, processes: int | None = None) -> None:
        self._vocabulary = vocabulary
        self._processes = processes or min(joblib.cpu_count() - 1, _MOST_PROCESSES)

    def encode(self, texts: Sequence[str]) -> Iterator[Tokens]:
        """In chunks, each as soon as it is ready."""
        pieces = list(chunked(texts, _PIECE_CHARACTERS))
        spread = min(len(pieces), self._processes) > 1
        try:
            encoded = (
                self._pool.map(_encode, pieces) if spread else map(self._vocabulary.encode, pieces)
            )
            while chunk := list(islice(encoded, _PIECES_IN_A_CHUNK)):
                ids, _, lengths = map(np.concatenate, zip(*chunk, strict=True))
                yield Tokens(ids, lengths.cumsum() - lengths, lengths)
        except BrokenExecutor:
            del self._pool  # The next batch starts new processes.
            raise

    @cached_property
    def _pool(self) -> ProcessPoolExecutor:
        words = (self._vocabulary.words, self._vocabulary.rude)
        # A process that uses CUDA cannot fork.
        return ProcessPoolExecutor(
            self._processes, multiprocessing.get_context("spawn"), _start, words
        )


_vocabulary: Vocabulary


def _start(words: list[str], rude: list[str]) -> None:
    global _vocabulary
    # A stop that is sent to the whole group must leave the parent to finish its batch.
    os.setpgid(0, 0)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    _vocabulary = Vocabulary(words, rude)


def _encode(texts: Sequence[str]) -> Tokens:
    return _vocabulary.encode(texts)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)
