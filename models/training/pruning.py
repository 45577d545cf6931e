"""Removes the transformer's attention heads and hidden units that do least for their time."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..folder import Model
from ..neural.encoder import HEAD_WIDTH, Encoder, Packed
from .precision import fast_precision

_UNITS_AT_ONCE = 64
"""Hidden units go in blocks that suit a CPU's vector instructions."""
_HEAD_COST, _BLOCK_COST, _FIXED_COST = 0.3, 0.15, 0.4
"""Microseconds a token in 8 bits: a head, a block of units, and having the sublayer at all."""
_DAMPING, _LEAST_VARIANCE = 1e-3, 1e-9


class _Sublayer(NamedTuple):
    """A layer's attention or its feed-forward network, by the names of its weights."""

    norm_before: str
    expand: str
    project: str

    @property
    def attends(self) -> bool:
        return self.project.endswith("out")

    def blocks(self, model: Model) -> int:
        """Heads, or blocks of hidden units."""
        columns = model.weights[f"{self.project}.weight"].shape[1]
        return -(-columns // (HEAD_WIDTH if self.attends else _UNITS_AT_ONCE))

    def cost(self, blocks: int) -> float:
        return blocks and _FIXED_COST + blocks * (_HEAD_COST if self.attends else _BLOCK_COST)


class _Evidence(NamedTuple):
    mean: Tensor
    covariance: Tensor
    """Of the columns that the sublayer projects."""
    blocks: list[Tensor]
    """Each block's columns, the most important first."""
    importances: list[float]


def cost(model: Model) -> float:
    return sum(each.cost(each.blocks(model)) for each in _sublayers(model))


def pruned(model: Model, network: Encoder, sample: Sequence[Packed], budget: float) -> Model:
    """Cut down to a `cost` of `budget`. `network` is `model` in floats."""
    if cost(model) <= budget:
        return model
    evidence = _gathered(network, _sublayers(model), sample)
    counts = {each: each.blocks(model) for each in evidence}

    def loss_per_saving(cut: tuple[_Sublayer, int]) -> float:
        each, left = cut
        lost = sum(evidence[each].importances[left : counts[each]])
        return lost / (each.cost(counts[each]) - each.cost(left))

    while sum(each.cost(count) for each, count in counts.items()) > budget:
        cuts = [(each, left) for each, count in counts.items() if count for left in (count - 1, 0)]
        counts.update([min(cuts, key=loss_per_saving)])
    weights = dict(model.weights)
    for each, count in counts.items():
        _cut(weights, each, evidence[each], count)
    return replace(model, weights=weights)


def _sublayers(model: Model) -> list[_Sublayer]:
    found, norm = [], "norm"
    for depth in range(model.architecture.layers):
        for names in (("qkv", "out", "attention_norm"), ("up", "down", "norm")):
            expand, project, next_norm = (f"layers.{depth}.{name}" for name in names)
            if f"{expand}.bias" in model.weights:
                found.append(_Sublayer(norm, expand, project))
            norm = next_norm
    return found


def _gathered(
    network: Encoder, sublayers: list[_Sublayer], sample: Sequence[Packed]
) -> dict[_Sublayer, _Evidence]:
    """From what each sublayer projects, and the gradient there of a random mix of the logits."""
    inputs: list[Tensor] = []
    hooks = [
        network.get_submodule(each.project).register_forward_pre_hook(lambda _, x: inputs.extend(x))
        for each in sublayers
    ]
    seen, lengths, draws = [], [], torch.Generator().manual_seed(0)
    for batch in sample:
        with fast_precision(batch.ids.device):
            logits = network(batch).cpu()
        mixed = (logits * torch.randn(logits.shape, generator=draws)).sum()
        own = [length for count, length in batch.groups[:-1] for _ in range(count)]
        pairs = zip(inputs, torch.autograd.grad(mixed, inputs), strict=True)
        seen.append([torch.stack(pair).detach()[:, : sum(own)].cpu() for pair in pairs])
        lengths += own
        inputs.clear()
    for hook in hooks:
        hook.remove()
    return {
        each: _weighed(each, torch.cat(parts, dim=1).float(), torch.tensor(lengths))
        for each, *parts in zip(sublayers, *seen, strict=True)
    }


def _weighed(sublayer: _Sublayer, seen: Tensor, lengths: Tensor) -> _Evidence:
    """A head or unit matters by how far the logits move without the part of it that the others
    cannot stand in for (Hassibi and Stork, Optimal Brain Surgeon)."""
    values, gradients = seen
    mean = values.mean(dim=0)
    values = values - mean
    covariance = values.T @ values / len(values)
    covariance.diagonal().add_(_DAMPING * covariance.diagonal().mean() + _LEAST_VARIANCE)
    inverse, width = covariance.double().inverse().float(), HEAD_WIDTH if sublayer.attends else 1
    columns = torch.arange(len(mean)).view(-1, width)
    own = inverse[columns[:, :, None], columns[:, None]].inverse()
    unique = torch.einsum("tbi,bij->tbj", (values @ inverse).view(len(values), -1, width), own)
    moves = (unique * gradients.view_as(unique)).sum(dim=2)
    by_window = torch.segment_reduce(moves, "sum", lengths=lengths)
    importances, order = by_window.square().mean(dim=0).sort(descending=True)
    size = 1 if sublayer.attends else _UNITS_AT_ONCE
    blocks = [columns[each].flatten() for each in order.split(size)]
    return _Evidence(mean, covariance, blocks, [float(i.sum()) for i in importances.split(size)])


def _cut(
    weights: dict[str, np.ndarray], sublayer: _Sublayer, evidence: _Evidence, count: int
) -> None:
    """Keeps `count` blocks, refitted by least squares to give what all of them gave."""
    if count == len(evidence.blocks):
        return
    expand, project = (
        [weights.pop(f"{name}.{kind}") for kind in ("weight", "bias")]
        for name in (sublayer.expand, sublayer.project)
    )
    mean, covariance = evidence.mean.numpy(), evidence.covariance.numpy()
    usual = project[0] @ mean + project[1]
    if not count:
        weights[f"{sublayer.norm_before}.bias"] = weights[f"{sublayer.norm_before}.bias"] + usual
        return
    kept = torch.cat(evidence.blocks[:count]).numpy()
    refitted = np.linalg.solve(covariance[kept][:, kept], covariance[kept] @ project[0].T).T
    rows = np.concatenate([start + kept for start in range(0, len(expand[1]), len(mean))])
    weights |= {
        f"{sublayer.expand}.weight": expand[0][rows],
        f"{sublayer.expand}.bias": expand[1][rows],
        f"{sublayer.project}.weight": refitted,
        f"{sublayer.project}.bias": usual - refitted @ mean[kept],
    }
