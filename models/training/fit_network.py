"""The one training loop for every network."""

from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import torch
from torch import nn

from ..folder import Model
from ..loading import find_device
from ..neural.networks import Network
from ..recipes import Recipe
from ..scorer import ModelError
from ..text.vocabulary import Tokens, Vocabulary
from .embedder import Embedder
from .examples import Rows
from .job import EpochFigures, Job
from .optimizers import Optimizers
from .precision import fast_precision
from .vectors import vectors_for

_WARM_UP = 0.03


def fit_network(
    recipe: Recipe,
    job: Job,
    vocabulary: Vocabulary,
    tokens: Tokens,
    rows: Rows,
    validate: Callable[[Model], dict[str, float]],
    checkpoint: Path,
) -> tuple[Model, EpochFigures]:
    """The best epoch's model. Carries on from `checkpoint` if it exists, to the same result."""
    trainer = _NetworkTrainer(recipe, job, vocabulary, tokens, rows)
    history: EpochFigures = []
    best: dict[str, torch.Tensor] = {}
    if checkpoint.exists():
        saved = trainer.optimizers.restore(checkpoint)
        history, best = saved["history"], saved["best"]
        job.say(f"Resuming after epoch {len(history)}")

    def model_of(weights: dict[str, torch.Tensor]) -> Model:
        arrays = {name: tensor.numpy() for name, tensor in weights.items()}
        return Model(recipe.architecture(), job.labels, vocabulary, arrays)

    while len(history) < recipe.epochs and _epochs_since_best(history) < recipe.patience:
        train_loss = trainer.run_epoch(len(history))
        if not np.isfinite(train_loss):
            raise ModelError("training diverged: lower learning_rate")
        weights = trainer.weights()
        figures = {"train_loss": train_loss, **validate(model_of(weights))}
        history.append({"epoch": len(history) + 1, **figures})
        job.say(", ".join(f"{name} {value:.4g}" for name, value in history[-1].items()))
        if _epochs_since_best(history) == 0:
            best = weights
        trainer.optimizers.save(checkpoint, history=history, best=best)
    return model_of(best), history


def _epochs_since_best(history: EpochFigures) -> int:
    losses = [epoch["validation_loss"] for epoch in reversed(history)]
    return int(np.argmin(losses)) if losses else 0


class _NetworkTrainer:
    def __init__(
        self, recipe: Recipe, job: Job, vocabulary: Vocabulary, tokens: Tokens, rows: Rows
    ) -> None:
        self._recipe, self._job, self._device = recipe, job, find_device(job.device)
        self._lengths, self._abusive = tokens.lengths, rows.abusive()
        known = ~np.isnan(rows.targets)
        weights = known * (rows.weights / rows.weights.mean())[:, None]
        arrays = (
            *(array.astype(np.int64) for array in tokens),
            np.nan_to_num(rows.targets),
            weights,
        )
        self._tensors = [torch.from_numpy(array).to(self._device) for array in arrays]

        torch.manual_seed(job.seed)
        vectors = _starting_vectors(job, vocabulary)
        self._embedder = Embedder(recipe, len(vocabulary), vectors)
        self._network = Network(recipe, self._embedder, len(job.labels), recipe.dropout)
        if job.base:
            learned = {name: torch.from_numpy(array) for name, array in job.base.weights.items()}
            self._network.load_state_dict(learned, strict=False)
        else:
            rates = (self._tensors[3].sum(0) + 1) / (
                torch.from_numpy(known.sum(0)).to(self._device) + 2
            )
            self._network.output.bias.data.copy_(rates.logit())
        self._network.to(self._device)

        # Random word vectors have nothing to preserve, and each is seldom updated.
        fresh = vectors is None and vocabulary.words
        peaks = (recipe.learning_rate, recipe.learning_rate if fresh else recipe.table_rate)
        table = self._embedder.own.weight
        self.optimizers = Optimizers.with_table(self._network, table, peaks, weight_decay=recipe.l2)

    def run_epoch(self, epoch: int) -> float:
        recipe, random = self._recipe, np.random.default_rng([self._job.seed, epoch])
        torch.manual_seed(int(random.integers(2**62)))
        ids, starts, lengths, targets, weights = self._tensors
        batches = self._batches(random)
        total = torch.zeros((), device=self._device)
        description = f"epoch {epoch + 1} of {recipe.epochs}"
        for step, batch in enumerate(self._job.track(batches, description)):
            done = (epoch + (step + 0.5) / len(batches)) / recipe.epochs
            pace = min(done / _WARM_UP, 1 - done)
            rows, steps = torch.from_numpy(batch).to(self._device), int(self._lengths[batch].max())
            # A GPU waits on launches here, not on arithmetic, and its 16-bit LSTM can be wrong.
            with fast_precision(self._device) if self._device.type == "cpu" else nullcontext():
                logits = self._network(ids, starts[rows], lengths[rows], steps)
            loss = nn.functional.binary_cross_entropy_with_logits(
                logits.float(), targets[rows], weights[rows]
            )
            self.optimizers.step(loss, pace)
            total += loss.detach()
        return total.item() / len(batches)

    def weights(self) -> dict[str, torch.Tensor]:
        state = self._network.state_dict()
        served = {name: each for name, each in state.items() if not name.startswith("embed.")}
        served["table"] = self._embedder.table()
        return {name: each.cpu().clone() for name, each in served.items()}

    def _batches(self, random: np.random.Generator) -> list[np.ndarray]:
        """Rows of about the same length, in random order."""
        size = len(self._lengths)
        drawn = np.flatnonzero(self._abusive | (random.random(size) < self._recipe.clean_share))
        drawn = drawn[np.argsort(self._lengths[drawn] + 3 * random.random(len(drawn)))]
        batches = np.array_split(drawn, -(-len(drawn) // self._recipe.batch))
        return [batches[index] for index in random.permutation(len(batches))]


def _starting_vectors(job: Job, vocabulary: Vocabulary) -> np.ndarray | None:
    if job.base:
        # A new word starts as what the base model took it for.
        table = job.base.weights["table"]
        ids, starts, lengths = job.base.vocabulary.encode(["", *vocabulary.words[len(table) :]])
        return np.concatenate([table, table[ids[starts + lengths - 1][1:]]])
    return vectors_for(job, vocabulary.words) if job.vectors and vocabulary.words else None
