"""Distillation: larger or different models' scores fill unknown labels and soften known ones."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.special import expit, logit

from ..loading import find_device, load_scorer
from ..scorer import Scorer
from .job import Job
from .remembered import remembered
from .rows import Rows

_LABEL_SHARE = 0.3
_EXTRA_LABEL_SHARE = 0.7
# A transformer takes a thousand times as long, so it reads only the rows that are worth most.
_DOUBTFUL = 0.03
_SHORT = 500


def softened(rows: Rows, job: Job, teachers: Sequence[Scorer]) -> Rows:
    opinions = [_opinion(teacher.score(rows.texts), teacher, job) for teacher in teachers]
    logits = np.mean(opinions, axis=0) if opinions else np.full_like(rows.targets, np.nan)
    if job.teacher:
        doubtful = rows.abusive() | ~np.all(expit(logits) < _DOUBTFUL, axis=1)
        short = np.array([len(text) <= _SHORT for text in rows.texts])
        asked = doubtful & short & (rows.sources == 0)
        logits[asked] = _either(logits[asked], _ask(job, job.teacher, rows.take(asked).texts), 0.5)
    share = np.where(rows.sources == 0, _LABEL_SHARE, _EXTRA_LABEL_SHARE)[:, None]
    return replace(rows, targets=_either(rows.targets, expit(logits), share))


def filled(rows: Rows, base: Scorer) -> Rows:
    """Holds a fine-tuned model to what it knew, on the labels that the rows do not give."""
    return replace(rows, targets=_either(rows.targets, base.score(rows.texts), 1))


def _ask(job: Job, name: str, texts: list[str]) -> np.ndarray:
    from .precision import fast_precision

    load = cache(lambda: load_scorer(name, job.device))

    def compute(step: list[str]) -> np.ndarray:
        teacher = load()
        with fast_precision(find_device(job.device)):
            return _opinion(teacher.score(step), teacher, job)

    return remembered(job, f"scores of {name}", texts, compute).reshape(-1, len(job.labels))


def _opinion(scores: np.ndarray, teacher: Scorer, job: Job) -> np.ndarray:
    """Logits for the job's labels, with NaN for those that the teacher lacks."""
    columns = dict(zip(teacher.labels, logit(scores.T.clip(1e-5, 0.999)), strict=True))
    unknown = np.full(len(scores), np.nan, np.float32)
    return np.stack([columns.get(label, unknown) for label in job.labels], axis=1)


def _either(first: np.ndarray, second: np.ndarray, share: np.ndarray | float) -> np.ndarray:
    """A mix with `share` of the first, or whichever is known."""
    mixed = share * first + (1 - share) * second
    return np.where(np.isnan(mixed), np.fmax(first, second), mixed).astype(np.float32)
