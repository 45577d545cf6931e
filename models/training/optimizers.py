"""Steps a network's optimizers, and saves and restores both in mid-training."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer


class Optimizers:
    def __init__(self, network: nn.Module, rates: dict[Optimizer, float]) -> None:
        """`rates` are each optimizer's highest learning rate."""
        self._network, self._rates = network, rates
        self._parts: list[Any] = [network, *rates]

    @classmethod
    def with_table(
        cls, network: nn.Module, table: Tensor, rates: tuple[float, float], **options: Any
    ) -> "Optimizers":
        """Adam with `options` at the first rate, and sparse Adam for the token `table`."""
        dense = [each for each in network.parameters() if each is not table]
        adam = torch.optim.Adam(dense, fused=True, **options)
        return cls(network, {adam: rates[0], torch.optim.SparseAdam([table]): rates[1]})

    def step(self, loss: Tensor, pace: float) -> None:
        loss.backward()
        dense = (p for p in self._network.parameters() if p.grad is None or not p.grad.is_sparse)
        nn.utils.clip_grad_norm_(dense, 1.0)
        for optimizer, rate in self._rates.items():
            optimizer.param_groups[0]["lr"] = rate * pace
            optimizer.step()
            optimizer.zero_grad()

    def save(self, path: Path, **progress: Any) -> None:
        """An interruption leaves the last checkpoint whole."""
        torch.save(progress | {"parts": [p.state_dict() for p in self._parts]}, f"{path}.part")
        Path(f"{path}.part").replace(path)

    def restore(self, path: Path) -> dict[str, Any]:
        """Returns the progress that was saved."""
        saved = torch.load(path, map_location="cpu", weights_only=True)
        for part, state in zip(self._parts, saved.pop("parts"), strict=True):
            part.load_state_dict(state)
        return saved
