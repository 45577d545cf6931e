"""Token vectors, an encoder pooled over time, and a linear output."""

import torch
from torch import Tensor, nn

from ..architecture import Architecture
from .dilated import Dilated


class Network(nn.Module):
    def __init__(
        self, shape: Architecture, embed: nn.Module, labels: int, dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.embed = embed
        encoders = {"cnn": _Convolutions, "dilated": Dilated}
        self.encoder = encoders.get(shape.encoder, _Recurrent)(shape)
        self.dropout = nn.Dropout(dropout)
        size = self.encoder.size
        self.head = nn.Sequential(*[nn.Linear(size, shape.head), nn.ReLU()] if shape.head else [])
        self.output = nn.Linear(shape.head or size, labels)

    def forward(self, ids: Tensor, starts: Tensor, lengths: Tensor, steps: int) -> Tensor:
        """Logits for the spans of `ids` that `starts` and `lengths` give.

        `steps` is at least the longest's length or, for a dilated encoder, their mean.
        """
        places, *layout = self.encoder.lay_out(starts, lengths, steps)
        pooled = self.encoder(self.embed(ids.take(places)), *layout)
        return self.output(self.head(self.dropout(pooled)))


class _Padded(nn.Module):
    """A batch is time-major and padded at the end. The padding never reaches a row's result."""

    bidirectional = False

    def lay_out(self, starts: Tensor, lengths: Tensor, longest: int) -> tuple[Tensor, ...]:
        steps = torch.arange(longest, device=starts.device)[:, None]
        last = lengths - 1
        places = [steps.minimum(last)]
        if self.bidirectional:
            # A packed sequence would do this too, but on the CPU it is three times slower.
            places.append((last - steps).clamp_(min=0))
        return starts + torch.stack(places), steps > last, last


class _Recurrent(_Padded):
    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        cell = {"lstm": nn.LSTM, "gru": nn.GRU}[shape.encoder]
        self.bidirectional = shape.bidirectional
        self.directions = nn.ModuleList(
            cell(shape.width, shape.hidden, shape.layers) for _ in range(1 + shape.bidirectional)
        )
        self.size = shape.hidden * len(self.directions)
        self._pooling = shape.pooling

    def forward(self, vectors: Tensor, padding: Tensor, last: Tensor) -> Tensor:
        pooled = []
        for direction, inputs in zip(self.directions, vectors.unbind(), strict=True):
            states, _ = direction(inputs)
            if self._pooling == "last":
                pooled.append(states[last, torch.arange(len(last), device=last.device)])
            else:
                pooled.append(_max_over_time(states, padding))
        return torch.cat(pooled, dim=1)


class _Convolutions(_Padded):
    """Kim's CNN. A filter starts at each token, and reads zeros past the end of the text."""

    _SPANS = (3, 4, 5)

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.filters = nn.ModuleList(
            nn.Linear(span * shape.width, shape.hidden) for span in self._SPANS
        )
        self.size = shape.hidden * len(self._SPANS)

    def forward(self, vectors: Tensor, padding: Tensor, last: Tensor) -> Tensor:
        steps, width = len(padding), vectors.shape[-1]
        padded = nn.functional.pad(vectors[0] * ~padding[..., None], (0, 0, 0, 0, 0, 4))
        ahead = torch.cat([padded[shift : shift + steps] for shift in range(5)], dim=2)
        pooled = [
            _max_over_time(filters(ahead[..., : span * width]), padding)
            for span, filters in zip(self._SPANS, self.filters, strict=True)
        ]
        return torch.cat(pooled, dim=1).relu()


def _max_over_time(states: Tensor, padding: Tensor) -> Tensor:
    # Adding is several times faster than masked_fill, and in place when no gradient needs it.
    penalty = padding[..., None].to(states.dtype) * -1e4
    if states.requires_grad:
        return (states + penalty).amax(dim=0)
    return states.add_(penalty).amax(dim=0)
