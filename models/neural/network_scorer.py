"""Serves a network, behind its gate if it has one."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ..folder import Model
from ..text.vocabulary import Tokens
from ..windowed import WindowedScorer
from .batching import by_length, end_to_end
from .dilated import Dilated
from .gate import Gate, Phrases
from .gpu_precision import in_fastest_precision
from .networks import Network


class NetworkScorer(WindowedScorer):
    chunk_characters = 1 << 20

    def __init__(self, model: Model, device: torch.device) -> None:
        super().__init__(model)
        weights = {name: torch.from_numpy(array) for name, array in model.weights.items()}
        embed = nn.Embedding.from_pretrained(weights.pop("table"))
        self._gate = Gate.taken_from(weights)
        if self._gate:
            with torch.no_grad():
                features = torch.cat(list(map(self._gate.features, embed.weight.split(4096))))
            self._features = features.to(device)
            self._gate.to(device)
        self._network = Network(model.architecture, embed, len(model.labels)).eval()
        self._network.load_state_dict({**weights, "embed.weight": embed.weight})
        self._device = device
        if device.type == "cuda":
            self._network = in_fastest_precision(self._network, len(embed.weight), device)
        tokens, slack = (1 << 19, 1 << 17) if device.type == "cuda" else (1 << 12, 1 << 9)
        if isinstance(encoder := self._network.encoder, Dilated):
            # Its rows' mean length is rounded up, which may take one more token for each.
            self._batches = partial(end_to_end, tokens=2 * tokens, gap=encoder.gap + 1)
        else:
            self._batches = partial(by_length, tokens=tokens, slack=slack)

    @torch.inference_mode()
    def _window_logits(self, chunks: Iterator[Tokens]) -> NDArray[np.float32]:
        with torch.autocast(self._device.type, enabled=False):  # Training may have it on.
            # A GPU's network is not waited for, so it works while the next chunk is prepared.
            return torch.cat([self._gated_logits(chunk) for chunk in chunks]).cpu().numpy()

    def _gated_logits(self, windows: Tokens) -> Tensor:
        if not self._gate:
            return self._network_logits(windows)
        logits, doubts = self._gate(self._features, *self._upload(*Phrases.of(windows)))
        shares = self._gate.referral(logits, doubts)
        if len(rows := shares.nonzero()[:, 0]):
            read = self._network_logits(windows.take(rows.cpu().numpy()))
            logits[rows] = logits[rows].lerp(read, shares[rows, None])
        return logits

    def _network_logits(self, windows: Tokens) -> Tensor:
        if isinstance(self._network.encoder, Dilated):  # It pads nothing, so any order will do.
            ids, starts, lengths = self._upload(*windows)
            return self._in_batches(ids, starts, lengths, windows.lengths).float()
        order = np.argsort(-windows.lengths)
        windows = windows.take(order)
        ids, starts, lengths, unsorted = self._upload(*windows, order.argsort())
        return self._in_batches(ids, starts, lengths, windows.lengths)[unsorted].float()

    def _in_batches(
        self, ids: Tensor, starts: Tensor, lengths: Tensor, host_lengths: NDArray[np.int64]
    ) -> Tensor:
        logits = [
            self._forward(ids, starts[rows], lengths[rows], steps)
            for rows, steps in self._batches(host_lengths)
        ]
        return torch.cat(logits)

    def _forward(self, ids: Tensor, starts: Tensor, lengths: Tensor, steps: int) -> Tensor:
        try:
            return self._network(ids, starts, lengths, steps)
        except torch.OutOfMemoryError:
            if len(starts) == 1:
                raise
        # Outside the handler, whose traceback keeps the failed attempt's memory alive.
        halves = zip(starts.chunk(2), lengths.chunk(2), strict=True)
        return torch.cat([self._in_batches(ids, *half, half[1].cpu().numpy()) for half in halves])

    def _upload(self, *arrays: np.ndarray) -> tuple[Tensor, ...]:
        """In one copy, from memory that a GPU can read without being waited for."""
        sizes = list(map(len, arrays))
        staged = torch.empty(sum(sizes), dtype=torch.int64, pin_memory=self._device.type == "cuda")
        np.concatenate(arrays, out=staged.numpy())
        return staged.to(self._device, non_blocking=True).split_with_sizes(sizes)
