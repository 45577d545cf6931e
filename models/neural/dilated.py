"""Stacked convolutions over three tokens, each layer's twice as far apart as the last's."""

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d

from ..architecture import Architecture
from .batching import rounded_up

_WIDENING = 4
"""Pooling keeps one token's value of each feature, so it needs more of them than a layer does."""


class Dilated(nn.Module):
    """A batch's rows lie end to end, with gaps of zeros that no layer can reach across."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            _Convolution(
                shape.hidden if depth else shape.width, shape.hidden, (1, 3),
                padding=(0, 1 << depth), dilation=(1, 1 << depth),
            )
            for depth in range(shape.layers)
        )  # fmt: skip
        self.gap = 1 << shape.layers - 1
        self.size = shape.hidden * _WIDENING
        # With no bias, a gap gives 0, which the pooled features are floored at anyway.
        # The dilation changes no result, but torch keeps its fast kernel from a plain 1 by 1.
        self.widen = nn.Conv2d(shape.hidden, self.size, 1, dilation=2, bias=False)
        self.to(memory_format=torch.channels_last)  # pyright: ignore[reportCallIssue]

    def lay_out(self, starts: Tensor, lengths: Tensor, steps: int) -> tuple[Tensor, ...]:
        """`steps` must be at least the rows' mean length."""
        count = starts.shape[0]
        # A GPU has room to spare, and takes milliseconds to prepare for each new size.
        size = rounded_up(count * (steps + self.gap), among=1 if starts.is_cuda else 8)
        places = torch.arange(size, device=starts.device)
        ends = (lengths + self.gap).cumsum(0)
        rows = torch.bucketize(places, ends, right=True).clamp_(max=count - 1)
        past_end = places - (ends - self.gap).index_select(0, rows)
        is_text = past_end < 0
        sources = (starts + lengths).index_select(0, rows) + past_end.clamp_(max=-1)
        return sources, is_text, rows, lengths

    def forward(self, vectors: Tensor, is_text: Tensor, rows: Tensor, lengths: Tensor) -> Tensor:
        # As an image one pixel high, which torch convolves twice as fast as it multiplies.
        text = is_text.to(vectors.dtype)
        states = vectors.view(1, 1, *vectors.shape).permute(0, 3, 1, 2) * text
        for layer in self.layers:
            found = layer(states).relu_()
            states = states.addcmul(found, text) if found.shape == states.shape else found * text
        features = self.widen(states).view(self.size, -1).t()
        pooled = features.new_zeros(lengths.shape[0], self.size)
        return pooled.scatter_reduce_(0, rows[:, None].expand_as(features), features, "amax")


class _Convolution(nn.Conv2d):
    """Adds the bias itself. On a short input, that is three quarters of the stock kernel's time."""

    def forward(self, input: Tensor) -> Tensor:
        assert self.bias is not None
        found = conv2d(input, self.weight, None, 1, self.padding, self.dilation)
        return found.add_(self.bias.view(-1, 1, 1))
