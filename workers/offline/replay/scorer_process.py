"""What a scoring process does: it assesses a batch, and leaves its verdicts in the work folder."""

import copyreg
import hashlib
import os
import signal
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from functools import cache
from importlib.metadata import version
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ....models.folder import DESCRIPTION
from ....models.loading import model_folder
from ....models.parent import exit_with_parent
from ....schemas.comment import Comment
from ....schemas.errors import UserError
from ....schemas.settings import Settings
from ....schemas.wire import encode
from ...core.fallback import FallbackScorer, Scores, load_chosen
from ...core.history.record import CLEAN
from ...core.moderator import Moderator
from .summary_file import ModelUsed
from .timeline_rows import TimelineRows, timeline_rows
from .verdict_lines import Labels, as_lines

# Pickled as its fields' values, a comment costs a third of what it otherwise would.
copyreg.pickle(Comment, lambda x, get=attrgetter(*Comment.__slots__): (Comment, get(x)))

_arguments: tuple[Settings, Path, bool]


class Batch(NamedTuple):
    first: int
    """The number of its first comment."""
    comments: list[Comment]
    labels: list[Labels]


class Part(NamedTuple):
    """A batch that has been assessed."""

    path: Path
    """Its verdicts before counts and history. Only the run that wrote the file reads it."""
    actions: Counter[str]
    timeline_rows: TimelineRows
    undated: int
    model: ModelUsed
    rules_digest: str | None
    reused: bool


def start_process(settings: Settings, folder: Path, on_gpu: bool) -> None:
    global _arguments
    _arguments = settings, folder, on_gpu
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    exit_with_parent()


def assess_batch(batch: Batch, arrival: datetime) -> Part:
    (settings, folder, _), (moderator, scorer) = _arguments, _load()
    calls, watcher = scorer.model_calls, moderator.assessor.watcher
    assessments = moderator.assess(batch.comments)
    authored = [each for each in assessments if each.comment.author_id is not None]
    for each in authored:
        each.standing = CLEAN
    verdicts, path = moderator.verdicts(assessments), folder / f"{batch.first}.part"
    path.write_bytes(b"".join(as_lines(verdicts, batch.labels)))
    return Part(
        path,
        actions=Counter([verdict["action"] for verdict in verdicts]),
        timeline_rows=timeline_rows(assessments, batch.first, settings, arrival),
        undated=sum(not each.written_at for each in authored),
        model=ModelUsed.of(scorer.primary, settings.model),
        rules_digest=watcher and watcher.rules.digest,
        reused=scorer.model_calls == calls,
    )


class _CachedScorer(FallbackScorer):
    """The chosen model with no fallback. It keeps its scores on disk, for `--resume`.

    Nothing else is kept, so a resumed run follows the present settings.
    """

    def __init__(self, settings: Settings, folder: Path, on_gpu: bool) -> None:
        self._wrap(model := load_chosen(settings))
        self._folder, self.model_calls = folder, 0
        self._identity = encode([version("douse"), model.name, model.labels, on_gpu])
        if not settings.model.startswith("hf:"):
            # The name stands for one file of weights. Descriptions have all the checksums.
            descriptions = sorted(model_folder(settings.model).rglob(DESCRIPTION))
            self._identity += b"".join(map(Path.read_bytes, descriptions))

    def score_batch(self, texts: Sequence[str], *, shed: bool = False) -> Scores:
        path = self._folder / f"{hashlib.sha256(self._identity + encode(texts)).hexdigest()}.npy"
        if not path.exists():
            self.model_calls += 1
            values, draft = self._score(texts), path.with_suffix(f".{os.getpid()}")
            with draft.open("wb") as file:
                np.save(file, values)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        return Scores(np.load(path), self.primary, degraded=False)

    def _score(self, texts: Sequence[str]) -> np.ndarray:
        try:
            values = self.primary.score(texts)
        except Exception as error:
            # Only the error's type is told: its message may quote a comment.
            raise UserError(
                f"the model {self.primary.name} failed ({type(error).__name__}): "
                "if memory ran out, pass --resume and fewer --jobs"
            ) from None
        if not np.isfinite(values).all():
            raise UserError(f"the model {self.primary.name} failed: a score is not a number")
        return values


@cache
def _load() -> tuple[Moderator, _CachedScorer]:
    """A process that a small dump leaves without work loads no model."""
    scorer = _CachedScorer(*_arguments)
    moderator = Moderator(_arguments[0], None, scorer)
    if watcher := moderator.assessor.watcher:
        watcher.frozen = True
    return moderator, scorer
