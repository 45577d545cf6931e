"""Prunes a second stage step by step, and teaches what is left to answer as the whole did."""

from collections import Counter
from dataclasses import replace
from itertools import cycle, islice

import numpy as np
import torch
from more_itertools import chunked
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
from torch.nn.functional import mse_loss, normalize, pad

from ..folder import Model
from ..loading import find_device
from ..neural.encoder import Encoder, Packed
from ..neural.encoder_scorer import serving_encoder
from ..recipes import Recipe
from .fit_encoder import RUN, Batch, Epochs, run_epochs
from .job import Job
from .optimizers import Muon, Optimizers
from .precision import fast_precision
from .pruning import cost, pruned

_KEPT_EACH_ROUND = 0.83
_SAMPLE_BATCHES, _RECOVERY_BATCHES = 8, 40
_TEMPERATURE = 2
_LABEL_WEIGHT, _STATE_WEIGHT = 0.25, 0.4
_SWAPPED_ROWS, _MOST_SWAPPED = 0.4, 0.6
_SWAPPABLE, _NEIGHBOURS = 30_000, 16
_MULTIPLE, _TEACHER_MULTIPLE = 128, 16


def fit_pruned(recipe: Recipe, job: Job, whole: Model) -> Model:
    """Carries on from its checkpoints. The token table is left as it is."""
    assert whole.first
    device, epochs = find_device(job.device), Epochs(recipe, job, whole, whole.first)
    teacher, spare = serving_encoder(whole, device), epochs.batches(recipe.epochs)
    neighbours = _nearest_pieces(whole, spare)
    remaining = cycle(_swapped(spare, neighbours, [job.seed, recipe.epochs]))
    student = _Student(whole, teacher, recipe)
    rounds = int(np.ceil(np.log(recipe.keep) / np.log(_KEPT_EACH_ROUND)))
    for done, share in enumerate(np.geomspace(1, recipe.keep, rounds + 1)[1:]):
        job.say(f"Pruning to {share:.0%} of the time")
        sample = [Packed.of(b[0], _MULTIPLE, device) for b in islice(remaining, _SAMPLE_BATCHES)]
        smaller = pruned(student.model(), student.network, sample, share * cost(whole))
        student = _Student(smaller, teacher, recipe)
        recovery = list(islice(remaining, min(_RECOVERY_BATCHES, len(spare))))
        run_epochs(student, job, f"pruned-{done}", 1, lambda _, batches=recovery: batches)

    def batches(epoch: int) -> list[Batch]:
        return _swapped(epochs.batches(epoch), neighbours, [job.seed, epoch])

    run_epochs(student, job, "pruned", recipe.epochs, batches)
    return student.model()


class _Student:
    """Learns the teacher's logits, its tokens' last states, and the rows' own labels."""

    def __init__(self, start: Model, teacher: Encoder, recipe: Recipe) -> None:
        self._start, self._teacher, self._device = start, teacher, teacher.output.bias.device
        self.network = Encoder(start, teacher.embed)
        weights = {name: torch.tensor(start.floats(name)) for name in self.network.state_dict()}
        self.network.load_state_dict(weights)
        self.network.to(self._device)
        matrices = [each for each in self.network.layers.parameters() if each.ndim == 2]
        rest = [each for each in self.network.parameters() if id(each) not in map(id, matrices)]
        # Muon gets further than Adam on the same rows, whose teaching is half of the time.
        muon = Muon(matrices)
        adam = torch.optim.Adam(rest, betas=(0.9, 0.98), eps=1e-6, fused=True)
        self.optimizers = Optimizers(
            self.network, dict.fromkeys([muon, adam], recipe.learning_rate)
        )

    def step(
        self, windows: list[list[int]], targets: np.ndarray, weights: np.ndarray, pace: float
    ) -> float:
        batch = Packed.of(windows, _MULTIPLE, self._device)
        with torch.no_grad():
            theirs = torch.cat(list(map(self._taught_states, chunked(windows, RUN))))
            taught = self._teacher.logits(pad(theirs, (0, 0, 0, batch.groups[-1][1])), batch)
        with fast_precision(self._device):
            states = self.network.states(batch)
        logits = self.network.logits(states, batch)
        wanted, costs = (torch.from_numpy(each).to(self._device) for each in (targets, weights))
        loss = (
            _TEMPERATURE**2
            * cross_entropy(logits / _TEMPERATURE, (taught / _TEMPERATURE).sigmoid())
            + _LABEL_WEIGHT * cross_entropy(logits, wanted, costs)
            + _STATE_WEIGHT * mse_loss(states[: len(theirs)], theirs) / theirs.var(dim=0).mean()
        )
        self.optimizers.step(loss, pace)
        return loss.item()

    def model(self) -> Model:
        learned = {
            name: each.detach().cpu().numpy() for name, each in self.network.named_parameters()
        }
        others = self._start.weights.items()
        kept = {name: each for name, each in others if not name.startswith("layers.")}
        return replace(self._start, weights=kept | learned, name="unsaved")

    def _taught_states(self, run: list[list[int]]) -> Tensor:
        states = self._teacher.states(Packed.of(run, _TEACHER_MULTIPLE, self._device))
        return states[: sum(map(len, run))]


def _nearest_pieces(model: Model, batches: list[Batch]) -> np.ndarray:
    """Those nearest to each common piece, which are mostly its translations."""
    table = torch.from_numpy(model.floats("table"))
    table = normalize(table - table.mean(dim=0))
    counts = Counter(id_ for windows, _, _ in batches for window in windows for id_ in window)
    nearest = torch.arange(len(table))[:, None].repeat(1, _NEIGHBOURS)
    for ids in torch.tensor([id_ for id_, _ in counts.most_common(_SWAPPABLE)]).split(256):
        with fast_precision(table.device):
            nearest[ids] = (table[ids] @ table.T).float().topk(_NEIGHBOURS + 1).indices[:, 1:]
    return nearest.numpy()


def _swapped(batches: list[Batch], neighbours: np.ndarray, seed: list[int]) -> list[Batch]:
    """Some rows lose their labels and get other languages' pieces, which few real rows have."""
    draws = np.random.default_rng(seed)

    def swap(window: list[int]) -> list[int]:
        others = neighbours[window, draws.integers(_NEIGHBOURS, size=len(window))]
        share = draws.uniform(0, _MOST_SWAPPED)
        mixed = np.where(draws.random(len(window)) < share, others, window)
        return [window[0], *mixed[1:-1].tolist(), window[-1]]

    changed = []
    for windows, targets, weights in batches:
        kept = draws.random(len(windows)) >= _SWAPPED_ROWS
        windows = [each if keep else swap(each) for each, keep in zip(windows, kept, strict=True)]
        changed.append((windows, targets, weights * kept[:, None]))
    return changed
