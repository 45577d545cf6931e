"""A BERT-style transformer encoder over windows that lie end to end, with no padding."""

from collections.abc import Sequence
from itertools import chain, groupby
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, scaled_dot_product_attention

from ..folder import Model

HEAD_WIDTH = 32
_NORM_EPSILON = 1e-12


class Packed(NamedTuple):
    ids: Tensor
    positions: Tensor
    groups: list[tuple[int, int]]
    """The count and length of each run of equally long windows. The last is filler."""

    @classmethod
    def of(cls, windows: Sequence[list[int]], multiple: int, device: torch.device) -> "Packed":
        """Filler rounds the tokens up to a `multiple`, as torch prepares kernels for each size."""
        filler = [0] * (multiple - sum(map(len, windows)) % multiple)
        groups = [(len(list(run)), length) for length, run in groupby(map(len, windows))]
        ids = [*chain.from_iterable(windows), *filler]
        positions = [*chain.from_iterable(range(len(window)) for window in windows), *filler]
        both = torch.tensor([ids, positions], device=device)
        return cls(both[0], both[1], [*groups, (1, len(filler))])


class Encoder(nn.Module):
    """Has the sizes of `model`'s weights, which pruning makes differ from layer to layer."""

    def __init__(self, model: Model, embed: nn.Module) -> None:
        super().__init__()
        shape = model.architecture
        self.embed = embed
        # Random numbers on the meta device would import torch's compiler, which takes a second.
        positions = torch.randn(shape.window, shape.width, device="cpu")
        self.positions = nn.Embedding.from_pretrained(positions, freeze=False)
        self.norm = nn.LayerNorm(shape.width, _NORM_EPSILON)
        self.layers = nn.ModuleList(
            _Layer(
                shape.width,
                len(model.weights.get(f"layers.{depth}.qkv.bias", ())) // 3,
                len(model.weights.get(f"layers.{depth}.up.bias", ())),
            )
            for depth in range(shape.layers)
        )
        self.output = nn.Linear(2 * shape.width, len(model.labels))

    def forward(self, batch: Packed) -> Tensor:
        return self.logits(self.states(batch), batch)

    def states(self, batch: Packed) -> Tensor:
        states = self.norm(self.embed(batch.ids) + self.positions(batch.positions))
        for layer in self.layers:
            states = layer(states, batch.groups)
        return states

    def logits(self, states: Tensor, batch: Packed) -> Tensor:
        """Each window's, from the mean and the maximum of its tokens' states."""
        pooled = [
            torch.cat([group.mean(dim=1), group.amax(dim=1)], dim=1)
            for group in _grouped(states, batch.groups)[:-1]
        ]
        with torch.autocast(states.device.type, enabled=False):
            return self.output(torch.cat(pooled).float())


class _Layer(nn.Module):
    """Of a half that has been pruned away, only the normalisation is left."""

    def __init__(self, width: int, attention: int, hidden: int) -> None:
        super().__init__()
        self._attention, self._hidden = attention, hidden
        if attention:
            self.qkv = nn.Linear(width, 3 * attention)
            self.out = nn.Linear(attention, width)
        self.attention_norm = nn.LayerNorm(width, _NORM_EPSILON)
        if hidden:
            self.up = nn.Linear(width, hidden)
            self.down = nn.Linear(hidden, width)
        self.norm = nn.LayerNorm(width, _NORM_EPSILON)

    def forward(self, states: Tensor, groups: list[tuple[int, int]]) -> Tensor:
        if self._attention:
            qkv = self.qkv(states).float()
            # On a CPU, attention's gradient takes several times as long in 16 bits.
            with torch.autocast(states.device.type, enabled=False):
                *texts, filler = _grouped(qkv, groups)
                attended = torch.cat([*map(_attend, texts), filler[0, :, : self._attention]])
            states = states + self.out(attended)
        states = self.attention_norm(states)
        if self._hidden:
            states = states + self.down(gelu(self.up(states)))
        return self.norm(states)


def _grouped(states: Tensor, groups: list[tuple[int, int]]) -> list[Tensor]:
    parts = states.split([count * length for count, length in groups])
    return [part.unflatten(0, group) for part, group in zip(parts, groups, strict=True)]


def _attend(qkv: Tensor) -> Tensor:
    count, length, _ = qkv.shape
    query, key, value = qkv.view(count, length, 3, -1, HEAD_WIDTH).permute(2, 0, 3, 1, 4)
    attended = scaled_dot_product_attention(query, key, value)
    return attended.transpose(1, 2).reshape(count * length, -1)
