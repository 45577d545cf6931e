"""Serves a network: in single precision on the CPU, in half precision on a GPU."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ..folder import Model
from ..text.vocabulary import Tokens
from ..windowed import WindowedScorer
from .batches import by_length
from .networks import Network


class NeuralScorer(WindowedScorer):
    chunk_characters = 1 << 20

    def __init__(self, model: Model, device: torch.device) -> None:
        super().__init__(model)
        weights = {name: torch.from_numpy(array) for name, array in model.weights.items()}
        embed = nn.Embedding.from_pretrained(weights.pop("table"))
        self._network = Network(model.architecture, embed, len(model.labels)).eval()
        self._network.load_state_dict({**weights, "embed.weight": embed.weight})
        self._device = device
        if device.type == "cuda":
            self._network.to(device, torch.float16)
            self._batch_tokens, self._slack = 1 << 19, 1 << 17
        else:
            self._batch_tokens, self._slack = 1 << 12, 1 << 9

    @torch.inference_mode()
    def _window_logits(self, chunks: Iterator[Tokens]) -> NDArray[np.float32]:
        # Nothing waits for a GPU until the end, so it works while the next chunk is prepared.
        return torch.cat([self._chunk_logits(chunk) for chunk in chunks]).float().cpu().numpy()

    def _chunk_logits(self, windows: Tokens) -> Tensor:
        order = np.argsort(-windows.lengths)
        windows = windows.take(order)
        ids, starts, lengths, unsorted = map(self._upload, (*windows, order.argsort()))
        logits = [
            self._forward(ids, starts[rows], lengths[rows], int(windows.lengths[rows.start]))
            for rows in by_length(windows.lengths, self._batch_tokens, self._slack)
        ]
        return torch.cat(logits)[unsorted]

    def _forward(self, ids: Tensor, starts: Tensor, lengths: Tensor, longest: int) -> Tensor:
        try:
            return self._network(ids, starts, lengths, longest)
        except torch.OutOfMemoryError:
            if len(starts) == 1:
                raise
        # Outside the handler, whose traceback keeps the failed attempt's memory alive.
        halves = zip(starts.chunk(2), lengths.chunk(2), strict=True)
        return torch.cat([self._forward(ids, *half, longest) for half in halves])

    def _upload(self, array: np.ndarray) -> Tensor:
        tensor = torch.from_numpy(array.astype(np.int64))
        if self._device.type == "cuda":
            return tensor.pin_memory().to(self._device, non_blocking=True)
        return tensor
