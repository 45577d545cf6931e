"""Serves the multilingual transformer."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ..folder import ROW_SCALES, Model
from ..logits import LogitScorer
from ..quantized import Quantized
from ..text.pieces import Pieces, framed_windows
from .batching import end_to_end
from .encoder import Encoder, Packed
from .int8_linear import int8_linear

_BATCH_TOKENS = {"cpu": 767, "cuda": 32_767}
"""On a CPU, few enough that a layer's states stay in the cache. Filler takes one more."""
_LEAST_MULTIPLE = 8


class EncoderScorer(LogitScorer):
    def __init__(self, model: Model, device: torch.device) -> None:
        super().__init__(model)
        self._pieces = Pieces(model.pieces, model.vocabulary)
        self._window, self._device = model.architecture.window, device
        self._network = serving_encoder(model, device)

    def warm_up(self) -> None:
        for words in (*range(1, 64, 8), *range(66, 128, 16)):
            self.logits(["word " * words])

    @torch.inference_mode()
    def plain_logits(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Each label's highest among a text's windows."""
        every, firsts = framed_windows(self._pieces.encode(texts), self._window)
        lengths = np.array(list(map(len, every)))
        order = lengths.argsort()
        batches = (
            self._packed([every[row] for row in order[rows]])
            for rows, _ in end_to_end(lengths[order], _BATCH_TOKENS[self._device.type])
        )
        with torch.autocast(self._device.type, enabled=False):  # Training may have it on.
            logits = torch.cat(list(map(self._network, batches))).cpu().numpy()
        return np.maximum.reduceat(logits[order.argsort()], firsts)

    def _packed(self, windows: list[list[int]]) -> Packed:
        # Few sizes, since each has a kernel for each matrix, and torch keeps only 1,024.
        multiple = 1 << (sum(map(len, windows)) // 8).bit_length()
        return Packed.of(windows, max(multiple, _LEAST_MULTIPLE), self._device)


def serving_encoder(model: Model, device: torch.device) -> Encoder:
    table = _Table(_quantized(model, "table"))
    with torch.device("meta"):
        network = Encoder(model, table).eval()
    linear = int8_linear(device)
    for name, module in list(network.named_modules()):
        if linear and name.startswith("layers.") and isinstance(module, nn.Linear):
            weight, bias = _quantized(model, f"{name}.weight"), model.floats(f"{name}.bias")
            network.set_submodule(name, linear(weight, bias))
    floats = {name: torch.from_numpy(model.floats(name)) for name, _ in network.named_parameters()}
    network.load_state_dict(floats, strict=False, assign=True)
    return network.to(device)


def _quantized(model: Model, name: str) -> Quantized:
    if (scales := model.weights.get(name + ROW_SCALES)) is None:
        return Quantized.of(model.weights[name])
    return Quantized(model.weights[name], scales)


class _Table(nn.Module):
    def __init__(self, table: Quantized) -> None:
        super().__init__()
        self.values = nn.Buffer(torch.from_numpy(table.values), persistent=False)
        self.scales = nn.Buffer(torch.from_numpy(table.scales), persistent=False)

    def forward(self, ids: Tensor) -> Tensor:
        return self.values[ids] * self.scales[ids]
