"""Trains the multilingual transformer."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

from ..folder import Model, read_model
from ..loading import find_device, model_folder, scorer_for
from ..neural.encoder import Encoder, Packed
from ..recipes import Recipe
from ..scorer import ModelError
from ..text.pieces import Pieces, framed
from . import mixture
from .job import Job
from .optimizers import Optimizers
from .precision import fast_precision
from .pretrained import pretrained
from .teachers import scores_of

RUN = 8
"""A batch is runs of so many equally long rows, for which attention takes one call."""
_MULTIPLE = 64
_WARM_UP = 0.04
_STEPS_BETWEEN_CHECKPOINTS = 250


Batch = tuple[list[list[int]], np.ndarray, np.ndarray]
"""Windows of pieces, with their targets and those targets' weights."""


class Trainer(Protocol):
    optimizers: Optimizers

    def step(
        self, windows: list[list[int]], targets: np.ndarray, weights: np.ndarray, pace: float
    ) -> float:
        """Learns from a batch at `pace` times the learning rate, and returns its loss."""
        ...


def fit_encoder(recipe: Recipe, job: Job) -> Model:
    teacher = read_model(model_folder(job.teacher)) if job.teacher else job.base
    assert teacher
    start = job.base or pretrained(
        job.vectors[0], recipe, job.labels, job.train.texts, teacher.vocabulary
    )
    epochs = Epochs(recipe, job, start, teacher)
    trainer = _EncoderTrainer(recipe, job, start)
    run_epochs(trainer, job, "transformer", recipe.epochs, epochs.batches)
    return replace(start, weights=trainer.weights(), name="unsaved")


def run_epochs(
    trainer: Trainer, job: Job, name: str, epochs: int, batches_of: Callable[[int], list[Batch]]
) -> None:
    """Carries on from the checkpoint `name` if there is one, to the same result."""
    fold = hashlib.sha256(job.train.places(job.seed).tobytes()).hexdigest()[:16]
    checkpoint, done = job.workspace / f"{name}-{fold}.pt", (0, 0)
    if checkpoint.exists():
        done = trainer.optimizers.restore(checkpoint)["done"]
        job.say(f"Resuming after step {done[1]:,} of epoch {done[0] + 1}")
    for epoch in range(done[0], epochs):
        batches, losses = batches_of(epoch), []
        steps = range(done[1] if epoch == done[0] else 0, len(batches))
        for step in job.track(steps, f"epoch {epoch + 1} of {epochs}"):
            share = (epoch + (step + 0.5) / len(batches)) / epochs
            losses.append(trainer.step(*batches[step], pace=min(share / _WARM_UP, 1 - share)))
            if (step + 1) % _STEPS_BETWEEN_CHECKPOINTS == 0 or step + 1 == len(batches):
                if not np.isfinite(loss := np.mean(losses[-_STEPS_BETWEEN_CHECKPOINTS:])):
                    raise ModelError("training diverged: lower learning_rate")
                job.say(
                    f"epoch {epoch + 1}, step {step + 1:,} of {len(batches):,}, loss {loss:.4f}"
                )
                trainer.optimizers.save(checkpoint, done=(epoch, step + 1))


class Epochs:
    def __init__(self, recipe: Recipe, job: Job, start: Model, teacher: Model) -> None:
        self._recipe, self._job, self._vocabulary = recipe, job, start.vocabulary
        self._pieces = Pieces(start.pieces, start.vocabulary)
        self._teacher = scorer_for(teacher, job.device)
        self._window = min(recipe.window, start.architecture.window)
        self._multilingual = bool(teacher.pieces)
        self._doubts = self._teacher.score(job.train.texts).max(axis=1) if recipe.draws else None

    def batches(self, epoch: int) -> list[Batch]:
        recipe, labels, rows = self._recipe, self._job.labels, self._job.train
        draws = np.random.default_rng([self._job.seed, epoch, recipe.round])
        seed = int(draws.integers(2**32))
        if self._doubts is not None:
            rows = mixture.drawn(rows, labels, self._doubts, recipe.draws, seed)
        rows = mixture.shortened(rows, self._teacher)
        opinions = scores_of(self._teacher, rows.texts, labels)
        opinions[~(rows.english | self._multilingual)] = np.nan
        targets, weights = mixture.completed(rows, labels, opinions)
        texts = mixture.hardened(rows, labels, seed) if recipe.harden else rows.texts
        encoded = self._pieces.encode(self._vocabulary.without_markup(texts))
        firsts = [framed(ids[: self._window - 2]) for ids in encoded]
        taught = np.flatnonzero(weights.sum(axis=1))
        order = taught[
            np.argsort(np.array(list(map(len, firsts)))[taught] + draws.random(len(taught)))
        ]
        runs = np.array_split(order, -(-len(order) // RUN))
        groups = np.array_split(
            draws.permutation(len(runs)), -(-len(order) // max(recipe.batch, RUN))
        )
        batches = [np.concatenate([runs[run] for run in group]) for group in groups]
        return [([firsts[row] for row in own], targets[own], weights[own]) for own in batches]


class _EncoderTrainer:
    def __init__(self, recipe: Recipe, job: Job, start: Model) -> None:
        self._device = find_device(job.device)
        weights = {name: torch.tensor(array) for name, array in start.all_floats().items()}
        embed = nn.Embedding.from_pretrained(weights.pop("table"), freeze=False, sparse=True)
        self._network = Encoder(start, embed)
        self._network.load_state_dict(weights, strict=False)
        self._network.to(self._device)
        rates = (recipe.learning_rate, recipe.table_rate)
        self.optimizers = Optimizers.with_table(
            self._network, embed.weight, rates, betas=(0.9, 0.98), eps=1e-6
        )

    def step(
        self, windows: list[list[int]], targets: np.ndarray, weights: np.ndarray, pace: float
    ) -> float:
        with fast_precision(self._device):
            logits: Tensor = self._network(Packed.of(windows, _MULTIPLE, self._device))
        wanted, costs = (torch.from_numpy(each).to(self._device) for each in (targets, weights))
        loss = nn.functional.binary_cross_entropy_with_logits(logits, wanted, costs)
        self.optimizers.step(loss, pace)
        return loss.item()

    def weights(self) -> dict[str, np.ndarray]:
        state = {name: each.cpu().numpy() for name, each in self._network.state_dict().items()}
        state["table"] = state.pop("embed.weight")
        return state
