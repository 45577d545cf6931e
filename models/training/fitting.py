"""From a recipe and split rows to a calibrated model."""

import hashlib
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..folder import Model
from ..loading import scorer_for
from ..recipes import RECIPES, Recipe
from ..text.vocabulary import Vocabulary
from .calibration import block_thresholds, calibration, figures, review_thresholds
from .hardening import hard_rows
from .job import Job
from .linear import fit_linear
from .rows import Rows, joined
from .teachers import rehearsed, softened, tempered
from .vectors import listed_words
from .words import choose_vocabulary


class Fitted(NamedTuple):
    model: Model
    metrics: dict[str, Any]
    history: list[dict[str, float]]


def fit(recipe: Recipe, job: Job) -> Fitted:
    if recipe.extra_weight < 1:
        job = replace(job, validation=job.validation.take(job.validation.sources == 0))
    validation = job.validation
    base = job.base.vocabulary if job.base else None
    vocabulary = choose_vocabulary(recipe, job.train, listed_words(job), base)
    rows = _training_rows(recipe, job, vocabulary)
    tokens = vocabulary.encode(rows.texts).ends(recipe.length, recipe.tail)

    def validate(model: Model) -> dict[str, float]:
        metrics = _measure(_calibrated(model, job, validation)[1], validation, job)
        return {f"validation_{name}": metrics[name] for name in ("loss", "auc") if name in metrics}

    # The rule for sentences reads logits as calibrated, so it is left off until they are.
    sentences, recipe = recipe.sentences, replace(recipe, sentences=False)
    if linear := recipe.encoder == "linear":
        model, history = fit_linear(recipe, job, vocabulary, tokens, rows), []
    else:
        from .loop import fit_network

        run = hashlib.sha256(repr(recipe).encode() + tokens.ids.tobytes()).hexdigest()[:16]
        checkpoint = job.workspace / f"{run}.pt"
        model, history = fit_network(recipe, job, vocabulary, tokens, rows, validate, checkpoint)

    model, logits = _calibrated(model, job, validation)
    unmeasured = job.base.thresholds["review"] if job.base else dict.fromkeys(job.labels, 0.5)
    model.thresholds = {
        "review": unmeasured | review_thresholds(logits, validation, job.labels, linear=linear),
        "block": block_thresholds(logits, validation, job.labels, linear=linear),
    }
    if recipe.gate_epochs and not linear:
        from .gate import gated

        model = gated(model, rows.texts, job, recipe.gate_epochs)
    if recipe.gate_epochs or sentences:
        model = replace(model, architecture=replace(model.architecture, sentences=sentences))
        logits = scorer_for(model, job.device).logits(validation.texts)
    return Fitted(model, _measure(logits, validation, job), history)


def _training_rows(recipe: Recipe, job: Job, vocabulary: Vocabulary) -> Rows:
    rows = job.train
    extra = (rows.sources != 0) & (recipe.extra_weight < 1)
    if recipe.teachers or job.teacher:
        # On the first file alone, so that they judge the other files' rows by its standard.
        alone = replace(job, train=rows.take(~extra), teacher=None)
        models = [fit(replace(RECIPES[name], teachers=()), alone).model for name in recipe.teachers]
        rows = softened(rows, job, [scorer_for(model, job.device) for model in models], extra)
    scale = np.where(extra, recipe.extra_weight, 1).astype(np.float32)
    rows = replace(rows, weights=rows.weights * scale)
    if job.base and recipe.encoder != "linear":
        taught = recipe.encoder == "dilated"  # No other shipped network has contrasts to forget.
        rows = rehearsed(rows, scorer_for(job.base, job.device), job.seed, contrasts=taught)
    if recipe.harden:
        network = recipe.encoder != "linear"
        added = hard_rows(rows, job.labels, vocabulary, job.seed, network=network)
        rows = joined([rows, replace(added, weights=added.weights * recipe.harden)])
    return rows if recipe.temperature == 1 else tempered(rows, recipe.temperature)


def _calibrated(model: Model, job: Job, validation: Rows) -> tuple[Model, np.ndarray]:
    """The model with its calibration folded into its last layer, and its logits as served."""
    logits = scorer_for(model, job.device).logits(validation.texts)
    scale, shift = calibration(logits, validation)
    weights = model.weights | {"output.bias": model.weights["output.bias"] * scale + shift}
    if model.architecture.encoder == "linear":
        weights |= {name: weights[name] * scale for name in ("table", "phrase_penalty")}
    else:
        weights["output.weight"] = weights["output.weight"] * scale[:, None]
    return replace(model, weights=weights), logits * scale + shift


def _measure(logits: np.ndarray, validation: Rows, job: Job) -> dict[str, Any]:
    loss, aucs = figures(logits, validation, job.labels)
    mean = {"auc": float(np.mean(list(aucs.values())))} if aucs else {}
    return {"validation_rows": len(validation), "loss": loss, **mean, "auc_by_label": aucs}
