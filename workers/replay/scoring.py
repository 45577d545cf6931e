"""Scores batches on every core. A batch that an earlier run has scored is not scored again."""

import gc
import hashlib
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import orjson

from ...schemas.errors import UserError
from ...schemas.settings import Fallback, Settings
from ...schemas.wire import encode
from .dumps import Row
from .parts import write_part
from .summary import ModelUsed

_BATCH_CHARACTERS = 1 << 20
# However slow the machine, a replay waits for the chosen model: its output must not depend on luck.
_NO_DEADLINE = Fallback(deadline=365 * 86400)
# A batch is many objects and no cycles, which the collector would go through again and again.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000
_NO_POINTS = {"points": 0.0, "level": "none"}


class Part(NamedTuple):
    path: Path
    model: ModelUsed
    reused: bool


def score_parts(
    rows: Iterable[Row], settings: Settings, folder: Path, jobs: int | None
) -> Generator[Part]:
    """At least one part, in input order."""
    jobs = jobs or max(1, joblib.cpu_count() // settings.threads)  # It heeds a container's quota.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _start, (settings,))
    waiting: deque[Future[Part]] = deque()
    others = set(multiprocessing.active_children())
    try:
        for batch in _batches(rows, 100 if settings.model.startswith("hf:") else 2000):
            # A process that starts here inherits the block, and so leaves Ctrl-C to this one.
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            try:
                waiting.append(pool.submit(_score, batch, folder))
            finally:
                signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
            while len(waiting) > 2 * jobs or (waiting and waiting[0].done()):
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    except BrokenProcessPool:
        raise UserError(
            "a scoring process died, perhaps for lack of memory: pass --resume and fewer --jobs"
        ) from None
    finally:
        for process in set(multiprocessing.active_children()) - others:
            process.kill()
        pool.shutdown()


def _batches(rows: Iterable[Row], most_rows: int) -> Iterator[bytes]:
    """As JSON, which crosses to another process several times faster than pickled comments."""
    batch, characters = [], 0
    for _, c, labels in rows:
        if len(batch) == most_rows or characters > _BATCH_CHARACTERS:
            yield encode(batch)
            batch, characters = [], 0
        batch.append((labels, c.created_at, c.updated_at, c.id, c.text, c.author_id, c.community))
        characters += len(c.text)
    yield encode(batch)


@dataclass(slots=True)
class _Sent:
    """Stands in for a Comment, which it would be a waste to validate a second time."""

    labels: dict[str, float]
    created_at: datetime | None
    updated_at: datetime | None
    id: str
    text: str
    author_id: str | None
    community: str | None


def _received(batch: bytes) -> list[Any]:
    time = datetime.fromisoformat
    return [
        _Sent(labels, created and time(created), updated and time(updated), id_, text, author, site)
        for labels, created, updated, id_, text, author, site in orjson.loads(batch)
    ]


class _Scorer:
    """What each scoring process holds."""

    settings: Settings

    def __init__(self) -> None:
        from ..moderator import Moderator

        settings = self.settings.model_copy(update={"fallback": _NO_DEADLINE})
        self._moderator = Moderator.from_settings(settings)
        scorer = self._moderator.scorer.primary
        self._model = ModelUsed(
            name=scorer.name,
            setting=settings.model,
            labels=list(scorer.labels),
            thresholds={action: dict(rules) for action, rules in scorer.thresholds.items()},
        )
        rules = settings.model_dump(include={"review", "block", "communities", "output"})
        self._recipe = encode([version("douse"), scorer.name, self._model.thresholds, rules])
        gc.freeze()

    def score(self, batch: bytes, folder: Path) -> Part:
        # Named by all that decides its contents, so a changed dump or setting is scored afresh.
        path = folder / f"{hashlib.sha256(self._recipe + batch).hexdigest()[:32]}.part"
        if path.exists():
            return Part(path, self._model, reused=True)
        comments = _received(batch)
        verdicts: list[Any] = self._moderator.score(comments)
        if verdicts and verdicts[0]["degraded"]:
            raise UserError(
                f"the model {self._model.name} failed, and a replay keeps no scores of the "
                "fallback: if memory ran out, pass --resume and fewer --jobs"
            )
        for verdict, comment in zip(verdicts, comments, strict=True):
            if comment.author_id is not None:
                verdict["author"] = _NO_POINTS
            if comment.labels:
                verdict["labels"] = comment.labels
        write_part(path, verdicts)
        return Part(path, self._model, reused=False)


# The model loads with the first batch: an error in a pool's initializer would not reach the user.
_scorer = cache(_Scorer)


def _start(settings: Settings) -> None:
    _Scorer.settings = settings
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    threading.Thread(target=_die_with_parent, daemon=True).start()


def _score(batch: bytes, folder: Path) -> Part:
    return _scorer().score(batch, folder)


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
