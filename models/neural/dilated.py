"""Stacked convolutions over three tokens, each layer's twice as far apart as the last's."""

import torch
from torch import Tensor, nn

from ..architecture import Architecture
from .batching import rounded_up

_WIDENING = 4
"""Pooling keeps one token's value of each feature, so it needs more of them than a layer does."""


class Dilated(nn.Module):
    """A batch's rows lie end to end, with gaps of zeros that no layer can reach across."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.Conv2d(
                shape.hidden if depth else shape.width, shape.hidden, (1, 3),
                padding=(0, 1 << depth), dilation=(1, 1 << depth),
            )
            for depth in range(shape.layers)
        )  # fmt: skip
        self._gap = 1 << shape.layers - 1
        self.size = shape.hidden * _WIDENING
        # With no bias, a gap gives 0, which the pooled features are floored at anyway.
        # The dilation changes no result, but torch keeps its fast kernel from a plain 1 by 1.
        self.widen = nn.Conv2d(shape.hidden, self.size, 1, dilation=2, bias=False)
        self.to(memory_format=torch.channels_last)  # pyright: ignore[reportCallIssue]

    def lay_out(self, starts: Tensor, lengths: Tensor, steps: int) -> tuple[Tensor, ...]:
        """`steps` must be at least the rows' mean length."""
        # A GPU has room to spare, and takes milliseconds to prepare for each new size.
        size = rounded_up(len(starts) * (steps + self._gap), among=1 if starts.is_cuda else 16)
        ends = (lengths + self._gap).cumsum(0)
        opens_row = starts.new_zeros(size + 1).index_fill_(0, ends[:-1].clamp(max=size), 1)
        rows = opens_row[:-1].cumsum(0)
        lasts = starts + lengths - 1
        past_last = torch.arange(size, device=rows.device) - (ends - self._gap - 1).take(rows)
        return lasts.take(rows) + past_last.clamp(max=0), past_last <= 0, rows, lengths

    def forward(self, vectors: Tensor, is_text: Tensor, rows: Tensor, lengths: Tensor) -> Tensor:
        # As an image one pixel high, which torch convolves twice as fast as it multiplies.
        text = is_text.to(vectors.dtype)
        states = vectors[None, None].permute(0, 3, 1, 2) * text
        for layer in self.layers:
            found = layer(states).relu_()
            states = states.addcmul(found, text) if found.shape == states.shape else found * text
        features = self.widen(states)[0, :, 0].T
        pooled = features.new_zeros(len(lengths), self.size)
        return pooled.scatter_reduce_(0, rows[:, None].expand_as(features), features, "amax")
