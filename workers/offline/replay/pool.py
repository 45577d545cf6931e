"""The scoring processes.

One imports torch and forks the others, so that the import is paid for once, while the dump is
already being read on another core. The standard library's pools wait for their processes to start.
"""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.queues import Queue
from multiprocessing.synchronize import Lock
from pathlib import Path
from queue import Empty
from typing import Self

from ....models.scorer import ModelError
from ....schemas.errors import UserError
from ....schemas.settings import Settings
from .parts import Part

# macOS's own libraries do not survive a fork.
_CONTEXT = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
_BATCHES_AHEAD = 64
"""About as many as can be read while torch is imported. Each is a megabyte or so."""
_BATCHES_ON_A_GPU = 16
# A batch is many objects and no cycles, which the collector would go through again and again.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


class Pool:
    """Make it before any thread is started. No process of it outlives this one."""

    def __init__(self, settings: Settings, folder: Path, jobs: int | None) -> None:
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        self._batches: Queue[tuple[int, bytes]] = _CONTEXT.Queue()
        self._batches.cancel_join_thread()
        self._replies, theirs = _CONTEXT.Pipe()
        job = _Job(settings, folder, self._batches, theirs, _CONTEXT.Lock())
        self._first = _CONTEXT.Process(target=job.lead, args=(jobs, self._replies))
        # The process inherits the block, and so leaves Ctrl-C to this one.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        with theirs:
            self._first.start()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])

    def score(self, batches: Iterable[bytes]) -> Iterator[Part]:
        """A part for each batch, in order. The processes then end."""
        early: dict[int, Part] = {}
        sent = done = 0

        def receive(most_ahead: int) -> Iterator[Part]:
            nonlocal done
            while sent - done > most_ahead or self._replies.poll():
                early.update(self._reply())
                while done in early:
                    yield early.pop(done)
                    done += 1

        for batch in batches:
            self._batches.put((sent, batch))
            sent += 1
            yield from receive(_BATCHES_AHEAD)
        yield from receive(0)
        self._replies.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._replies.close()
        self._first.join()

    def _reply(self) -> dict[int, Part]:
        try:
            reply = self._replies.recv()
        except (EOFError, OSError):
            raise UserError(
                "a scoring process died, perhaps for lack of memory: pass --resume and fewer --jobs"
            ) from None
        if isinstance(reply, Exception):
            raise reply
        return reply


@dataclass
class _Job:
    """The other side of a Pool."""

    settings: Settings
    folder: Path
    batches: "Queue[tuple[int, bytes]]"
    replies: Connection
    replying: Lock

    def lead(self, jobs: int | None, pools_end: Connection) -> None:
        pools_end.close()
        gc.disable()
        os.environ["OMP_NUM_THREADS"] = str(self.settings.threads)  # It is read on import.
        import joblib

        from .scoring import is_gpu, needs_torch

        try:
            if neural := needs_torch(self.settings.model):
                import torch  # noqa: F401
            # Asking about a GPU rules out using it after a fork, so it is asked only here.
            if not jobs and neural and is_gpu(self.settings.device):
                jobs = 1
        except ModelError as error:
            self._reply(error)
            return
        jobs = jobs or joblib.cpu_count() // self.settings.threads  # It heeds a container's quota.
        gc.freeze()
        for _ in range(jobs - 1):
            _CONTEXT.Process(target=self.serve, args=(neural,)).start()
        self.serve(neural)

    def serve(self, neural: bool) -> None:
        threading.Thread(target=self._end_together, daemon=True).start()
        from .scoring import PartScorer, is_gpu

        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        gc.enable()
        try:
            most = _BATCHES_ON_A_GPU if neural and is_gpu(self.settings.device) else 1
            # A process that a small dump leaves without work loads no model.
            taken = self._take(most)
            scorer = PartScorer(self.settings, self.folder)
            gc.freeze()
            while True:
                self._reply(dict(zip(taken, scorer.score(list(taken.values())), strict=True)))
                taken = self._take(most)
        except (UserError, ModelError, OSError) as error:
            self._reply(error)

    def _take(self, most: int) -> dict[int, bytes]:
        taken = [self.batches.get()]
        with suppress(Empty):
            while len(taken) < most:
                taken.append(self.batches.get(timeout=0.1))
        return dict(taken)

    def _reply(self, reply: dict[int, Part] | Exception) -> None:
        with self.replying, suppress(ConnectionError):
            self.replies.send(reply)

    def _end_together(self) -> None:
        """When the pool is closed, or any of its processes has ended."""
        family = [multiprocessing.parent_process(), *multiprocessing.active_children()]
        wait([self.replies, *(process.sentinel for process in family if process)])
        for child in multiprocessing.active_children():
            child.kill()
            child.join()
        os._exit(0)
