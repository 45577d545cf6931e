"""Joins a first stage and a transformer into one model."""

from dataclasses import replace

import numpy as np
from scipy.special import logit

from ..folder import ROW_SCALES, Model
from ..loading import scorer_for
from ..quantized import Quantized
from ..recipes import Recipe
from ..scorer import HARMS, ModelError
from ..two_stage import FOREIGN, REFERRAL, TwoStageScorer
from .calibration import calibration, rescaled
from .fit_non_english import foreign_evidence
from .job import Job
from .pretrained import pulled_back

_NEVER = 1 - 1e-15


def joined_stages(recipe: Recipe, job: Job, first: Model, second: Model) -> Model:
    if first.pieces or not first.vocabulary.words or not second.pieces:
        raise ModelError("two-stage joins a model of words (--from) to a transformer (--teacher)")
    if first.labels != second.labels:
        raise ModelError(f"{first.name} and {second.name} do not have the same labels")
    if job.train.english.all():
        raise ModelError("two-stage needs comments in other languages, named in a lang column")
    if job.vectors:
        second = pulled_back(second, job.vectors[0], recipe.pull_back)
    weights = quantized_weights(second)
    vocabulary, weights[FOREIGN] = foreign_evidence(job.train, first.vocabulary)
    weights[REFERRAL] = referral_logits(recipe, first.labels)
    return replace(second, weights=weights, vocabulary=vocabulary, first=first)


def referral_logits(recipe: Recipe, labels: tuple[str, ...]) -> np.ndarray:
    """Where there is `attack`, mere rudeness refers nothing: the first stage judges it as well."""
    limits = dict.fromkeys(labels, recipe.refer)
    if "attack" in labels:
        limits |= {label: _NEVER for label in labels if label not in HARMS}
        limits["attack"] = recipe.refer_attack
    return logit(list(limits.values())).astype(np.float32)


def quantized_weights(transformer: Model) -> dict[str, np.ndarray]:
    """With its layers' matrices in 8 bits, and its token table in 4."""
    weights = dict(transformer.weights)
    for name, array in transformer.weights.items():
        bits = 4 if name == "table" else 8
        matrix = name == "table" or (name.startswith("layers.") and array.shape[1:] > (1,))
        if matrix and (array.dtype != np.int8 or array.max() >= 1 << bits - 1):
            weights[name], weights[name + ROW_SCALES] = Quantized.of(transformer.floats(name), bits)
    return weights


def calibrated_stages(model: Model, job: Job) -> tuple[Model, np.ndarray]:
    """The transformer is calibrated on what it is referred. Also gives the validation logits."""
    scorer = scorer_for(model, job.device)
    assert isinstance(scorer, TwoStageScorer)
    stages = scorer.stages(model.vocabulary.without_markup(job.validation.texts))
    referred = stages.shares[:, 0] > 0
    scale, shift = calibration(stages.second[referred], job.validation.take(referred))
    logits = stages._replace(second=stages.second * scale + shift).mixed()
    return rescaled(model, scale, shift), logits
