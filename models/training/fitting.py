"""From a recipe and split rows to a calibrated model."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..folder import Model, read_model
from ..loading import model_folder, scorer_for
from ..recipes import FINE_TUNED_TRANSFORMER, RECIPES, Recipe
from ..text.vocabulary import Vocabulary
from ..two_stage import FOREIGN, REFERRAL
from .calibration import calibration, figures, rescaled
from .distilling import distilled
from .examples import Rows, joined
from .fit_linear import fit_linear
from .fit_vocabulary import choose_vocabulary
from .hardening import hard_rows
from .job import EpochFigures, Job
from .join_stages import calibrated_stages, joined_stages, quantized_weights
from .languages import languages_learned
from .teachers import rehearsed, softened, tempered
from .thresholds import harm_thresholds, toxicity_thresholds
from .vectors import listed_words

_SAMPLE_ROWS = 3000


class Fitted(NamedTuple):
    model: Model
    metrics: dict[str, Any]
    history: EpochFigures


def fit(recipe: Recipe, job: Job) -> Fitted:
    if recipe.extra_weight < 1:
        job = replace(job, validation=_by_first_file(job.validation, job.labels))
    history: EpochFigures = []
    if recipe.refer:
        assert job.base and job.teacher
        model = joined_stages(recipe, job, job.base, read_model(model_folder(job.teacher)))
        model, logits = calibrated_stages(model, job)
    elif recipe.keep:
        from .fit_pruned import fit_pruned

        assert job.base
        model = fit_pruned(recipe, job, job.base)
        model, logits = calibrated_stages(replace(model, weights=quantized_weights(model)), job)
    elif job.base and job.base.first:
        model, history = _fine_tune_stages(recipe, job, job.base)
        model, logits = calibrated_stages(model, job)
    elif recipe.encoder == "transformer":
        from .fit_encoder import fit_encoder

        job = replace(job, validation=job.validation.take(_sampled(job.validation, job.labels)))
        model, logits = _calibrated(fit_encoder(recipe, job), job, job.validation)
    else:
        return _fit_small(recipe, job)
    return Fitted(_with_rules(model, logits, job), _measure(logits, job.validation, job), history)


def _fit_small(recipe: Recipe, job: Job) -> Fitted:
    validation = job.validation
    base = job.base.vocabulary if job.base else None
    vocabulary = choose_vocabulary(recipe, job.train, listed_words(job), base)
    rows = _training_rows(recipe, job, vocabulary)
    if recipe.markup:
        rows = replace(rows, texts=vocabulary.without_markup(rows.texts))
    if job.base and recipe.temperature != 1:
        scale = np.full(len(job.labels), 1 / recipe.temperature, np.float32)
        job = replace(job, base=rescaled(job.base, scale, 0 * scale))
    tokens = vocabulary.encode(rows.texts).ends(recipe.length, recipe.tail)

    def validate(model: Model) -> dict[str, float]:
        metrics = _measure(_calibrated(model, job, validation)[1], validation, job)
        return {f"validation_{name}": metrics[name] for name in ("loss", "auc") if name in metrics}

    # The rule for sentences reads logits as calibrated, so it is left off until they are.
    sentences, recipe = recipe.sentences, replace(recipe, sentences=False)
    if linear := recipe.encoder == "linear":
        model, history = fit_linear(recipe, job, vocabulary, tokens, rows), []
    else:
        from .fit_network import fit_network

        run = hashlib.sha256(repr(recipe).encode() + tokens.ids.tobytes()).hexdigest()[:16]
        checkpoint = job.workspace / f"{run}.pt"
        model, history = fit_network(recipe, job, vocabulary, tokens, rows, validate, checkpoint)

    model, logits = _calibrated(model, job, validation)
    model = _with_rules(model, logits, job)
    if recipe.gate_epochs and not linear:
        from .fit_gate import gated

        model = gated(model, rows.texts, job, recipe.gate_epochs)
    if recipe.gate_epochs or sentences:
        model = replace(model, architecture=replace(model.architecture, sentences=sentences))
        logits = scorer_for(model, job.device).logits(validation.texts)
    return Fitted(model, _measure(logits, validation, job), history)


def _fine_tune_stages(recipe: Recipe, job: Job, base: Model) -> tuple[Model, EpochFigures]:
    from .fit_encoder import fit_encoder

    assert base.first
    first = _fit_small(recipe, replace(job, base=base.first))
    rows = rehearsed(job.train, scorer_for(base, job.device), job.seed, contrasts=True, most=300)
    rows = replace(rows, sources=rows.sources.clip(max=0))  # All of a user's files count alike.
    second = fit_encoder(FINE_TUNED_TRANSFORMER, replace(job, train=rows, teacher=None))
    routing = {name: base.weights[name] for name in (REFERRAL, FOREIGN)}
    return replace(second, weights=second.weights | routing, first=first.model), first.history


def _by_first_file(rows: Rows, labels: Sequence[str]) -> Rows:
    """Other files have their own standards for the six labels, but share one for `attack`."""
    kept = (rows.sources == 0)[:, None] | (np.array(labels) == "attack")
    rows = replace(rows, targets=np.where(kept, rows.targets, np.float32("nan")))
    return rows.take(np.any(~np.isnan(rows.targets), axis=1))


def _sampled(rows: Rows, labels: Sequence[str]) -> np.ndarray:
    """A sample for a slow model: as many rows labelled for attacks as other rows."""
    attack = rows.known(labels, "attack")
    places = rows.places(seed=-1)
    return places * np.where(attack, attack.sum(), (~attack).sum()) < _SAMPLE_ROWS


def _with_rules(model: Model, logits: np.ndarray, job: Job) -> Model:
    """With its default thresholds, and the languages that they hold for."""
    rows, linear = job.validation, model.architecture.encoder == "linear"
    toxicity = toxicity_thresholds(logits, rows, job.labels, linear=linear)
    unmeasured = {label: 0.5 for label in job.labels if job.train.known(job.labels, label).any()}
    unmeasured |= job.base.thresholds["review"] if job.base else {}
    harm = harm_thresholds(logits, rows, job.labels, linear=linear)
    return replace(
        model,
        thresholds=harm or toxicity | {"review": unmeasured | toxicity["review"]},
        thresholds_without_attack=toxicity if harm else {},
        languages=languages_learned(model, job.train, job.base),
    )


def _training_rows(recipe: Recipe, job: Job, vocabulary: Vocabulary) -> Rows:
    rows = job.train
    extra = (rows.sources != 0) & (recipe.extra_weight < 1)
    if recipe.distil != "none":
        rows = distilled(rows, job)
    elif recipe.teachers or job.teacher:
        # On the first file alone, so that they judge the other files' rows by its standard.
        alone = replace(job, train=rows.take(~extra), teacher=None)
        models = [fit(replace(RECIPES[name], teachers=()), alone).model for name in recipe.teachers]
        rows = softened(rows, job, [scorer_for(model, job.device) for model in models], extra)
    scale = np.where(extra, recipe.extra_weight, 1).astype(np.float32)
    rows = replace(rows, weights=rows.weights * scale)
    if job.base and recipe.encoder != "linear" and recipe.distil == "none":
        # Only dilated models were trained on contrast templates.
        taught = recipe.encoder == "dilated"
        rows = rehearsed(rows, scorer_for(job.base, job.device), job.seed, contrasts=taught)
    if recipe.harden:
        network = recipe.encoder != "linear"
        added = hard_rows(rows, job.labels, vocabulary, job.seed, network=network)
        rows = joined([rows, replace(added, weights=added.weights * recipe.harden)])
    if recipe.distil == "attack":
        attack = np.array(job.labels) == "attack"
        rows = replace(rows, targets=np.where(attack, rows.targets, np.float32("nan")))
    return rows if recipe.temperature == 1 else tempered(rows, recipe.temperature)


def _calibrated(model: Model, job: Job, validation: Rows) -> tuple[Model, np.ndarray]:
    """The model with its calibration folded into its last layer, and its logits as served."""
    logits = scorer_for(model, job.device).logits(validation.texts)
    scale, shift = calibration(logits, validation)
    return rescaled(model, scale, shift), logits * scale + shift


def _measure(logits: np.ndarray, validation: Rows, job: Job) -> dict[str, Any]:
    loss, aucs = figures(logits, validation, job.labels)
    mean = {"auc": float(np.mean(list(aucs.values())))} if aucs else {}
    return {"validation_rows": len(validation), "loss": loss, **mean, "auc_by_label": aucs}
