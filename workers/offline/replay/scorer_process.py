"""What a scoring process does: it assesses a batch, and leaves the result in the work folder."""

import copyreg
import hashlib
import os
import pickle
import signal
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ....models.folder import DESCRIPTION
from ....models.loading import model_folder
from ....models.parent import exit_with_parent
from ....schemas.comment import Comment
from ....schemas.errors import UserError
from ....schemas.settings import Settings
from ....schemas.wire import encode
from ...core.fallback import FallbackScorer, Scores, load_chosen
from ...core.findings import Assessment
from ...core.moderator import Moderator
from ...core.prepare.body import MAX_TEXT_LENGTH
from .summary_file import ModelUsed

Labels = dict[str, float]

# Pickled as their fields' values, these cost a third of what they otherwise would.
for _kind in (Comment, Assessment):
    copyreg.pickle(_kind, lambda x, get=attrgetter(*_kind.__slots__): (type(x), get(x)))

_arguments: tuple[Settings, Path, bool]


class Part(NamedTuple):
    """An assessed batch on disk. Only the run that wrote it reads it."""

    path: Path
    model: ModelUsed
    rules_digest: str | None
    reused: bool


def read_part(path: Path, *, whole: bool) -> list[Any]:
    """The assessments. If `whole`, also their texts and their labels."""
    with path.open("rb") as file:
        return [pickle.load(file) for _ in range(3 if whole else 1)]


def start_process(settings: Settings, folder: Path, on_gpu: bool) -> None:
    global _arguments
    _arguments = settings, folder, on_gpu
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    exit_with_parent()


def assess_batch(number: int, comments: Sequence[Comment], labels: Sequence[Labels]) -> Part:
    (settings, folder, _), (moderator, scorer) = _arguments, _load()
    calls, texts = scorer.model_calls, []
    assessments = moderator.assess(comments)
    for each in assessments:
        shown = each.body if settings.output.text else None
        texts.append(shown and shown.text[:MAX_TEXT_LENGTH])
        each.comment.text, each.body = "", None
    path = folder / f"{number}.part"
    with path.open("wb") as file:
        for section in (assessments, texts, labels):
            pickle.dump(section, file)
    model, watcher = ModelUsed.of(scorer.primary, settings.model), moderator.assessor.watcher
    return Part(path, model, watcher and watcher.rules.digest, scorer.model_calls == calls)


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
