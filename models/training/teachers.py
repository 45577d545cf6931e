"""Distillation: larger or different models' scores fill unknown labels and soften known ones."""

import random
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.special import expit, logit

from ..loading import find_device, load_scorer
from ..scorer import Scorer
from .disk_cache import cached
from .examples import Rows, joined
from .job import Job
from .templates import template_rows

_LABEL_SHARE = 0.3
# Other data sets draw their lines elsewhere, so their labels only move the teachers' logits.
# Hate moves furthest: it is what they know and Jigsaw's Wikipedia comments do not.
_NUDGE = 1.5
_NUDGES = {"identity_hate": 5.5}
_MAX_DOWNWARD_NUDGE = 3.0
_SECOND_PERSON = re.compile(r"\b(your?|u|ur)\b", re.IGNORECASE)
# A transformer takes a thousand times as long, so it reads only the rows that are worth most.
_DOUBTFUL = 0.02
_SHORT = 500
_MAX_TEACHER_ROWS = 55_000


def softened(rows: Rows, job: Job, teachers: Sequence[Scorer], extra: np.ndarray) -> Rows:
    """`extra` marks the rows that were labelled by another standard."""
    opinions = [logits_of(teacher, rows.texts, job.labels) for teacher in teachers]
    logits = np.mean(opinions, axis=0) if opinions else np.full_like(rows.targets, np.nan)
    if job.teacher:
        doubtful = rows.abusive() | ~np.all(expit(logits) < _DOUBTFUL, axis=1)
        short = np.array([len(text) <= _SHORT for text in rows.texts])
        ask = doubtful & short & ((doubtful & short).cumsum() <= _MAX_TEACHER_ROWS)
        logits[ask] = mix(logits[ask], teacher_logits(job, job.teacher, rows.take(ask).texts), 0.33)
    targets = mix(rows.targets, expit(logits), _LABEL_SHARE)
    nudges = np.nan_to_num(2 * rows.targets - 1) * [
        _NUDGES.get(each, _NUDGE) for each in job.labels
    ]
    nudges = nudges.clip(min=-_MAX_DOWNWARD_NUDGE)
    if "insult" in job.labels:
        # Few of them label insults, but abuse that addresses the reader is likely to be one.
        column = job.labels.index("insult")
        personal = np.array([bool(_SECOND_PERSON.search(text)) for text in rows.texts])
        nudges[personal & rows.abusive() & np.isnan(rows.targets[:, column]), column] = _NUDGE
    nudged = extra[:, None] & ~np.isnan(logits)
    targets[nudged] = expit(logits + nudges)[nudged]
    return replace(rows, targets=targets)


def rehearsed(rows: Rows, base: Scorer, seed: int, *, contrasts: bool, most: int = 2000) -> Rows:
    """Against forgetting, the base labels what the rows lack: other labels and kinds of abuse."""
    written = template_rows(base.labels, ["Sam"], random.Random(seed), contrasts=contrasts)
    written = written.take(np.random.default_rng(seed).permutation(len(written))[:most])
    return joined(
        [
            replace(rows, targets=mix(rows.targets, base.score(rows.texts), 1)),
            replace(written, targets=base.score(written.texts), weights=written.weights / 2),
        ]
    )


def tempered(rows: Rows, temperature: float) -> Rows:
    """Calibration undoes this in the finished model."""
    return replace(rows, targets=expit(logit(rows.targets.clip(1e-4, 0.999)) / temperature))


def scores_of(teacher: Scorer, texts: Sequence[str], labels: Sequence[str]) -> np.ndarray:
    """Scores for `labels`, with NaN for those that the teacher lacks."""
    columns = dict(zip(teacher.labels, teacher.score(texts).T, strict=True))
    unknown = np.full(len(texts), np.nan, np.float32)
    return np.stack([columns.get(label, unknown) for label in labels], axis=1)


def teacher_logits(job: Job, name: str, texts: list[str]) -> np.ndarray:
    from .precision import fast_precision

    load = cache(lambda: load_scorer(name, job.device))

    def compute(step: list[str]) -> np.ndarray:
        teacher = load()
        with fast_precision(find_device(job.device)):
            return logits_of(teacher, step, job.labels)

    return cached(job, f"scores of {name}", texts, compute).reshape(-1, len(job.labels))


def logits_of(teacher: Scorer, texts: Sequence[str], labels: Sequence[str]) -> np.ndarray:
    return logit(scores_of(teacher, texts, labels).clip(1e-5, 0.999))


def mix(first: np.ndarray, second: np.ndarray, share: float | np.ndarray) -> np.ndarray:
    """A mix with `share` of the first, or whichever is known."""
    mixed = share * first + (1 - share) * second
    return np.where(np.isnan(mixed), np.fmax(first, second), mixed).astype(np.float32)
