"""Prepares a large batch's text on several cores, in processes: repairing words holds the GIL."""

import multiprocessing
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from functools import cached_property, partial
from itertools import chain, pairwise
from multiprocessing.util import Finalize
from typing import Any

import joblib

from ..parent import exit_with_parent
from .characters import expanded_length
from .vocabulary import Vocabulary
from .windows import Windower, Windows, chunked

_MAX_PROCESSES = 12
"""With more, the parent process is the bottleneck."""
_LEAST_PIECE, _LARGEST_PIECE = 1 << 14, 1 << 17
"""In characters."""
_windower: Windower


class WindowerPool:
    """The processes start with the first large batch, and again after one has died."""

    def __init__(self, windower: Windower, processes: int | None = None) -> None:
        self._windower = windower
        self._processes = processes or min(joblib.cpu_count() - 1, _MAX_PROCESSES)

    def cut(self, texts: Sequence[str], by_sentence: bool = False) -> Iterator[Windows]:
        """In chunks. The next is prepared while the caller works on one."""
        characters = sum(map(expanded_length, texts))
        if self._processes < 2 or characters < 4 * _LEAST_PIECE:
            for chunk in chunked(texts, 8 * _LARGEST_PIECE):
                yield self._windower.cut(chunk, by_sentence)
            return
        size = min(max(characters // self._processes + 1, _LEAST_PIECE), _LARGEST_PIECE)
        submit = partial(self._executor.map, partial(_cut, by_sentence))
        submitted = (submit(chunked(c, size)) for c in chunked(texts, size * self._processes))
        try:
            for parts, _ in pairwise(chain(submitted, [()])):
                yield Windows.joined([*parts])
        except BrokenExecutor:
            del self._executor
            raise

    @cached_property
    def _executor(self) -> ProcessPoolExecutor:
        context = multiprocessing.get_context("spawn")  # A process that uses CUDA cannot fork.
        vocabulary, *rest = self._windower
        recipe: Any = (vocabulary.words, vocabulary.rude, *rest)
        executor = ProcessPoolExecutor(self._processes, context, _start, recipe)
        # Or a child process that has a pool, as in a replay, would wait at exit for its workers.
        Finalize(self, executor.shutdown, exitpriority=20)
        return executor


def _start(words: list[str], rude: list[str], *rest: Any) -> None:
    global _windower
    # A stop that is sent to the whole group must leave the parent to finish its batch.
    os.setpgid(0, 0)
    exit_with_parent()
    _windower = Windower(Vocabulary(words, rude), *rest)


def _cut(by_sentence: bool, texts: Sequence[str]) -> Windows:
    return _windower.cut(texts, by_sentence)
