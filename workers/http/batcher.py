"""Lets concurrent requests share a blocking call."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from ..core.executor import DaemonExecutor

Job = TypeVar("Job")
Result = TypeVar("Result")

_PASSES = 8
"""Passes of the loop between batches, in which requests already sent can join the next."""


class Batcher(Generic[Job, Result]):
    """Calls `work` on one thread, with the jobs that arrived during its last call.

    No timer is involved: a job that finds the thread idle starts at once.
    """

    def __init__(self, name: str, work: Callable[[list[Job]], Sequence[Result]]) -> None:
        self._work = work
        self._thread = DaemonExecutor(name)
        self._waiting: list[tuple[Job, asyncio.Future[Result]]] = []
        self._draining: asyncio.Task[None] | None = None

    @property
    def busy(self) -> bool:
        return self._draining is not None

    def submit(self, job: Job) -> asyncio.Future[Result]:
        future = asyncio.get_running_loop().create_future()
        self._waiting.append((job, future))
        if self._draining is None:
            self._draining = asyncio.create_task(self._drain())
        return future

    async def _drain(self) -> None:
        while self._waiting:
            # A client that hung up has cancelled its future.
            batch = [(job, future) for job, future in self._waiting if not future.done()]
            self._waiting = []
            if batch:
                await self._run(batch)
            if self._waiting or len(batch) > 1:  # A lone client has nobody to wait for.
                for _ in range(_PASSES):
                    await asyncio.sleep(0)
        self._draining = None

    async def _run(self, batch: list[tuple[Job, asyncio.Future[Result]]]) -> None:
        try:
            results = await asyncio.wrap_future(
                self._thread.submit(self._work, [job for job, _ in batch])
            )
            for (_, future), result in zip(batch, results, strict=True):
                if not future.done():
                    future.set_result(result)
        except Exception as error:
            for _, future in batch:
                if not future.done():
                    future.set_exception(error)
