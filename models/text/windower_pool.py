"""Prepares a large batch's text on several cores, in processes: repairing words holds the GIL."""

import multiprocessing
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection

import joblib
import numpy as np

from .characters import expanded_length
from .vocabulary import Vocabulary
from .windows import Windower, Windows, chunked

_MAX_PROCESSES = 12
"""With more, the parent process is the bottleneck."""
_LEAST_PIECE, _LARGEST_PIECE = 1 << 14, 1 << 17
"""In characters."""


class WindowerPool:
    """The processes start with the first large batch. Each ends when its pipe is closed."""

    def __init__(self, windower: Windower, processes: int | None = None) -> None:
        self._windower = windower
        self._processes = processes or min(joblib.cpu_count() - 1, _MAX_PROCESSES)
        self._idle: list[Connection] = []

    def cut(self, texts: Sequence[str], by_sentence: bool = False) -> Iterator[Windows]:
        """In chunks. The next is prepared while the caller works on one."""
        characters = sum(map(expanded_length, texts))
        if self._processes < 2 or characters < 4 * _LEAST_PIECE:
            for chunk in chunked(texts, 8 * _LARGEST_PIECE):
                yield self._windower.cut(chunk, by_sentence)
            return
        # After a failure the links are dropped, so that no reply is taken for a later batch's.
        links, self._idle = self._idle or self._start(), []
        size = np.clip(characters // len(links) + 1, _LEAST_PIECE, _LARGEST_PIECE)
        pieces = chunked(texts, int(size))

        def hand_out() -> list[Connection]:
            given = list(zip(links, pieces, strict=False))
            for link, piece in given:
                link.send((piece, by_sentence))
            return links[: len(given)]

        busy = hand_out()
        while busy:
            parts = [link.recv() for link in busy]
            busy = hand_out()
            yield Windows.joined(parts)
        self._idle = links

    def _start(self) -> list[Connection]:
        context = multiprocessing.get_context("spawn")  # A process that uses CUDA cannot fork.
        links: list[Connection] = []
        for _ in range(self._processes):
            ours, theirs = context.Pipe()
            with theirs:
                context.Process(target=_serve, args=(theirs,), daemon=True).start()
            links.append(ours)
        vocabulary, *rest = self._windower
        for link in links:
            link.send((vocabulary.words, vocabulary.rude, *rest))
        return links


def _serve(link: Connection) -> None:
    # A stop that is sent to the whole group must leave the parent to finish its batch.
    os.setpgid(0, 0)
    with suppress(EOFError, ConnectionError):
        words, rude, *rest = link.recv()
        windower = Windower(Vocabulary(words, rude), *rest)
        while True:
            link.send(windower.cut(*link.recv()))
