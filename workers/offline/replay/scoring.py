"""What a scoring process does. A batch that an earlier run has scored is not scored again."""

import hashlib
from collections.abc import Sequence
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from ....models.folder import read_model
from ....models.loading import find_device, model_folder
from ....models.scorer import Scorer
from ....schemas.errors import UserError
from ....schemas.settings import Settings
from ....schemas.wire import encode
from ...core.fallback import FallbackScorer, Scores
from ...core.history.record import CLEAN
from ...core.moderator import Moderator
from ...process import configure_torch
from .batches import unpack
from .parts import Part, write_part
from .summary import ModelUsed


class PartScorer:
    def __init__(self, settings: Settings, folder: Path) -> None:
        self._folder = folder
        configure_torch(settings)
        self._moderator = Moderator(settings, None)
        scorer = self._moderator.scorer.primary
        self._moderator = Moderator(settings, None, _NoFallback(scorer))
        self._model = ModelUsed(
            name=scorer.name,
            setting=settings.model,
            labels=list(scorer.labels),
            thresholds={action: dict(rules) for action, rules in scorer.thresholds.items()},
        )
        rules = settings.model_dump(
            include={"review", "block", "communities", "unread_language", "output", "html"}
        )
        self._recipe = encode(
            [version("douse"), scorer.name, scorer.languages, self._model.thresholds, rules]
        )

    def score(self, batches: Sequence[bytes]) -> list[Part]:
        """A part for each batch, from one call to the model."""
        paths = [self._path(batch) for batch in batches]
        missing = {p: unpack(b) for p, b in zip(paths, batches, strict=True) if not p.exists()}
        rows = [row for theirs in missing.values() for row in theirs]
        verdicts: list[Any] = self._moderator.moderate(comment for comment, _ in rows).verdicts
        for verdict, (comment, labels) in zip(verdicts, rows, strict=True):
            if comment.author_id is not None:
                verdict["author"] = CLEAN  # History is applied once all rows are scored.
            if labels:
                verdict["labels"] = labels
        unwritten = iter(verdicts)
        for path, theirs in missing.items():
            write_part(path, list(islice(unwritten, len(theirs))))
        return [Part(path, self._model, reused=path not in missing) for path in paths]

    def _path(self, batch: bytes) -> Path:
        """Named by all that decides its contents, so a changed dump or setting is scored afresh."""
        return self._folder / f"{hashlib.sha256(self._recipe + batch).hexdigest()[:32]}.part"


class _NoFallback(FallbackScorer):
    """Waits for the chosen model however long it takes, and stops the replay if it fails."""

    def __init__(self, primary: Scorer) -> None:
        self.primary = primary

    def score(self, texts: Sequence[str], *, shed: bool = False) -> Scores:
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
        return Scores(values, self.primary, degraded=False)


def needs_torch(model: str) -> bool:
    return (
        model.startswith("hf:") or read_model(model_folder(model)).architecture.encoder != "linear"
    )


def is_gpu(device: str) -> bool:
    return find_device(device).type == "cuda"
