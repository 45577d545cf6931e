"""An executor that a stuck call cannot keep from exiting."""

import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")
_Task = tuple[Future[Any], Callable[[], Any]]


class DaemonExecutor(Executor):
    """Runs calls in order on one thread. ThreadPoolExecutor would join that thread at exit."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._thread: threading.Thread | None = None

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        # A server that forks after loading the model has no copy of the thread.
        if not (self._thread and self._thread.is_alive()):
            self._calls: SimpleQueue[_Task | None] = SimpleQueue()
            self._thread = threading.Thread(None, _work, self._name, [self._calls], daemon=True)
            self._thread.start()
        future: Future[T] = Future()
        self._calls.put((future, partial(fn, *args, **kwargs)))
        return future

    def shutdown(self, wait: bool = False, *, cancel_futures: bool = False) -> None:
        """The thread ends after the calls in hand, and is never waited for."""
        if self._thread:
            self._calls.put(None)
            self._thread = None


def _work(calls: "SimpleQueue[_Task | None]") -> None:
    while call := calls.get():
        _run(*call)
        del call  # Or its result would be kept until the next.


def _run(future: Future[T], call: Callable[[], T]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)
