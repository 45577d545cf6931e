"""Steps a network's optimizers, and saves and restores both in mid-training."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn


class Optimizers:
    """Sparse Adam for the token `table`, and Adam with `options` for the rest of the network."""

    def __init__(
        self, network: nn.Module, table: Tensor, rates: tuple[float, float], **options: Any
    ) -> None:
        """`rates` are the highest learning rates of the rest, and of the table."""
        self._dense = [each for each in network.parameters() if each is not table]
        adam = torch.optim.Adam(self._dense, fused=True, **options)
        self._rates = dict(zip((adam, torch.optim.SparseAdam([table])), rates, strict=True))
        self._parts: list[Any] = [network, *self._rates]

    def step(self, loss: Tensor, pace: float) -> None:
        loss.backward()
        nn.utils.clip_grad_norm_(self._dense, 1.0)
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
