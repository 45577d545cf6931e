"""Trains the multilingual transformer."""

import hashlib
from dataclasses import replace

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

_RUN = 8
"""A batch is runs of so many equally long rows, for which attention takes one call."""
_MULTIPLE = 64
_WARM_UP = 0.04
_STEPS_BETWEEN_CHECKPOINTS = 250


def fit_encoder(recipe: Recipe, job: Job) -> Model:
    """Carries on from its checkpoint if there is one, to the same result."""
    run = hashlib.sha256(job.train.places(job.seed).tobytes()).hexdigest()[:16]  # one for each fold
    checkpoint = job.workspace / f"transformer-{run}.pt"
    teacher = read_model(model_folder(job.teacher)) if job.teacher else job.base
    assert teacher
    start = job.base or pretrained(
        job.vectors[0], recipe, job.labels, job.train.texts, teacher.vocabulary
    )
    epochs = _Epochs(recipe, job, start, teacher)
    trainer = _EncoderTrainer(recipe, job, start)
    done = (0, 0)
    if checkpoint.exists():
        done = trainer.optimizers.restore(checkpoint)["done"]
        job.say(f"Resuming after step {done[1]:,} of epoch {done[0] + 1}")
    for epoch in range(done[0], recipe.epochs):
        batches, losses = epochs.batches(epoch), []
        steps = range(done[1] if epoch == done[0] else 0, len(batches))
        for step in job.track(steps, f"epoch {epoch + 1} of {recipe.epochs}"):
            share = (epoch + (step + 0.5) / len(batches)) / recipe.epochs
            losses.append(trainer.step(*batches[step], pace=min(share / _WARM_UP, 1 - share)))
            if (step + 1) % _STEPS_BETWEEN_CHECKPOINTS == 0 or step + 1 == len(batches):
                if not np.isfinite(loss := np.mean(losses[-_STEPS_BETWEEN_CHECKPOINTS:])):
                    raise ModelError("training diverged: lower learning_rate")
                job.say(
                    f"epoch {epoch + 1}, step {step + 1:,} of {len(batches):,}, loss {loss:.4f}"
                )
                trainer.optimizers.save(checkpoint, done=(epoch, step + 1))
    return replace(start, weights=trainer.weights(), name="unsaved")


Batch = tuple[list[list[int]], np.ndarray, np.ndarray]


class _Epochs:
    def __init__(self, recipe: Recipe, job: Job, start: Model, teacher: Model) -> None:
        self._recipe, self._job, self._vocabulary = recipe, job, start.vocabulary
        self._pieces = Pieces(start.pieces, start.vocabulary)
        self._teacher = scorer_for(teacher, job.device)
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
        firsts = [framed(ids[: recipe.window - 2]) for ids in encoded]
        taught = np.flatnonzero(weights.sum(axis=1))
        order = taught[
            np.argsort(np.array(list(map(len, firsts)))[taught] + draws.random(len(taught)))
        ]
        runs = np.array_split(order, -(-len(order) // _RUN))
        groups = np.array_split(
            draws.permutation(len(runs)), -(-len(order) // max(recipe.batch, _RUN))
        )
        batches = [np.concatenate([runs[run] for run in group]) for group in groups]
        return [([firsts[row] for row in own], targets[own], weights[own]) for own in batches]


class _EncoderTrainer:
    def __init__(self, recipe: Recipe, job: Job, start: Model) -> None:
        self._device = find_device(job.device)
        weights = {name: torch.tensor(array) for name, array in start.all_floats().items()}
        embed = nn.Embedding.from_pretrained(weights.pop("table"), freeze=False, sparse=True)
        self._network = Encoder(start.architecture, embed, len(start.labels))
        self._network.load_state_dict(weights, strict=False)
        self._network.to(self._device)
        rates = (recipe.learning_rate, recipe.table_rate)
        self.optimizers = Optimizers(
            self._network, embed.weight, rates, betas=(0.9, 0.98), eps=1e-6
        )

    def step(
        self, batch: list[list[int]], targets: np.ndarray, weights: np.ndarray, pace: float
    ) -> float:
        with fast_precision(self._device):
            logits: Tensor = self._network(Packed.of(batch, _MULTIPLE, self._device))
        wanted, costs = (torch.from_numpy(each).to(self._device) for each in (targets, weights))
        loss = nn.functional.binary_cross_entropy_with_logits(logits, wanted, costs)
        self.optimizers.step(loss, pace)
        return loss.item()

    def weights(self) -> dict[str, np.ndarray]:
        state = {name: each.cpu().numpy() for name, each in self._network.state_dict().items()}
        state["table"] = state.pop("embed.weight")
        return state
