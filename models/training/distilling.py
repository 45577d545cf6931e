"""Teaches a finished small model what a slower one says of many comments, labelled or not."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from ..folder import Model
from ..loading import scorer_for
from .examples import Rows
from .job import Job
from .teachers import logits_of, mix, teacher_logits

_LONGEST_ASKED = 450
_PLAINLY_CLEAN = 0.01
_TEACHER_SHARE = 0.5
"""Of a logit that the model already gives: the mean of the two is better than either."""
_LABEL_SHARE, _ATTACK_LABEL_SHARE = 0.2, 0.55
_LABELLED_WEIGHT = 2.5
_NO_ATTACK = 0.004


def distilled(rows: Rows, job: Job) -> Rows:
    """The rows' labels, mixed with the teacher's scores and those that the model gives now."""
    assert job.base and job.teacher
    own = logits_of(scorer_for(job.base, job.device), rows.texts, job.labels)
    labelled = rows.known(job.labels, "attack")
    clean = (rows.sources == 0) & ~rows.abusive() & (expit(own).max(axis=1) < _PLAINLY_CLEAN)
    short = np.array([len(text) <= _LONGEST_ASKED for text in rows.texts])
    worth_asking = labelled | (short & ~clean)
    theirs = np.full_like(own, np.nan)
    theirs[worth_asking] = teacher_logits(job, job.teacher, rows.take(worth_asking).texts)
    attack = np.array(job.labels) == "attack"
    opinions = expit(mix(theirs, np.where(attack, np.nan, own), _TEACHER_SHARE))
    opinions[(clean & ~labelled)[:, None] & attack] = _NO_ATTACK
    targets = mix(rows.targets, opinions, np.where(attack, _ATTACK_LABEL_SHARE, _LABEL_SHARE))
    weights = rows.weights * np.where(labelled, _LABELLED_WEIGHT, 1).astype(np.float32)
    return replace(rows, targets=targets, weights=weights)


def with_labels(model: Model, labels: tuple[str, ...]) -> Model:
    """Each label that the model lacks starts as a copy of its first."""
    columns = [model.labels.index(label) if label in model.labels else 0 for label in labels]
    if model.architecture.encoder == "linear":
        by_label = ("table", "output.bias", "phrase_penalty", "phrase_sure")
        copied = {n: model.weights[n][..., columns] for n in by_label if n in model.weights}
    else:
        copied = {name: model.weights[name][columns] for name in ("output.weight", "output.bias")}
    # A gate answers for the old labels only.
    kept = {name: array for name, array in model.weights.items() if not name.startswith("gate.")}
    return replace(model, labels=labels, weights=kept | copied)
