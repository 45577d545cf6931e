"""Hands batches of a dump's rows to the scoring processes."""

import multiprocessing
import os
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from datetime import datetime
from pathlib import Path

import joblib

from ....models.folder import read_model
from ....models.loading import find_device, model_folder
from ....schemas.errors import UserError
from ....schemas.settings import Settings
from ...process import collect_less_often, configure_torch
from ..dumps import Row
from .scorer_process import Batch, Part, assess_batch, start_process

# macOS's own libraries do not survive a fork.
_CONTEXT = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
_BATCH_BYTES = 1 << 20
_PENDING_BYTES = 40 << 20
_GPU_FACTOR = 16


class ScorerPool:
    """Make it before any thread is started. No process of it outlives this one."""

    def __init__(self, settings: Settings, folder: Path, jobs: int | None) -> None:
        configure_torch(settings)
        collect_less_often()  # While torch is imported, and then with what it imported frozen.
        on_gpu = _uses_gpu(settings)
        collect_less_often()
        scale = _GPU_FACTOR if on_gpu else 1
        self._most_rows = scale * (100 if settings.model.startswith("hf:") else 2000)
        self._most_bytes = scale * _BATCH_BYTES
        # Unlike os.cpu_count, joblib heeds a container's quota.
        self._jobs = jobs or (1 if on_gpu else max(1, joblib.cpu_count() // settings.threads))
        self._executor = ProcessPoolExecutor(
            self._jobs, _CONTEXT, start_process, (settings, folder, on_gpu)
        )
        self._executor.submit(os.getpid)  # The first call forks the processes.

    def assess(self, rows: Iterable[Row], arrival: datetime) -> Iterator[Part]:
        """A part for each batch, in order."""
        pending: deque[Future[Part]] = deque()
        sizes: deque[int] = deque()
        try:
            for batch, size in self._batches(rows):
                sizes.append(size)
                while pending and (len(pending) >= 2 * self._jobs or sum(sizes) > _PENDING_BYTES):
                    sizes.popleft()
                    yield pending.popleft().result()
                pending.append(self._executor.submit(assess_batch, batch, arrival))
            yield from map(Future.result, pending)
        except BrokenExecutor:
            raise UserError(
                "a scoring process died, perhaps for lack of memory: pass --resume and fewer --jobs"
            ) from None

    def close(self) -> None:
        self._executor.shutdown(cancel_futures=True)

    def _batches(self, rows: Iterable[Row]) -> Iterator[tuple[Batch, int]]:
        """With their sizes in bytes. At least one, so that an empty replay learns its model too."""
        batch, size = Batch(0, [], []), 0
        for _, comment, labels in rows:
            batch.comments.append(comment)
            batch.labels.append(labels)
            size += sys.getsizeof(comment.text)
            if tags := comment.author_tags:
                size += sum(map(sys.getsizeof, tags))
            if len(batch.comments) == self._most_rows or size >= self._most_bytes:
                yield batch, size
                batch, size = Batch(batch.first + len(batch.comments), [], []), 0
        yield batch, size


def _uses_gpu(settings: Settings) -> bool:
    """It imports torch if the model needs it, so that forked processes share the import."""
    name = settings.model
    model = None if name.startswith("hf:") else read_model(model_folder(name))
    if model and model.architecture.encoder == "linear":
        return False
    import torch  # noqa: F401

    # Asking about a GPU rules out using it after a fork, so another process asks.
    with ProcessPoolExecutor(1, _CONTEXT) as asker:
        return asker.submit(find_device, settings.device).result().type == "cuda"
