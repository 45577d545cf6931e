"""Steps a network's optimizers, and saves and restores both in mid-training."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from .precision import fast_precision

_MOMENTUM = 0.9
_NEWTON_SCHULZ, _NEWTON_SCHULZ_STEPS = (3.4445, -4.775, 2.0315), 5
_ADAM_RMS = 0.2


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


class Muon(Optimizer):
    """Momentum, made orthogonal (Jordan et al.), in steps of Adam's size. torch's own always works
    in 16 bits, which is 40 times slower on a CPU that lacks them."""

    def __init__(self, matrices: list[nn.Parameter]) -> None:
        super().__init__([{"params": matrices}], {"lr": 0.0})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # pyright: ignore[reportIncompatibleMethodOverride]
        (group,) = self.param_groups
        for matrix in group["params"]:
            momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix))
            update = matrix.grad.lerp(momentum.lerp_(matrix.grad, 1 - _MOMENTUM), _MOMENTUM)
            with fast_precision(matrix.device):
                update = _orthogonal(update)
            matrix.sub_(update, alpha=group["lr"] * _ADAM_RMS * max(matrix.shape) ** 0.5)


def _orthogonal(matrix: Tensor) -> Tensor:
    if len(matrix) > len(matrix.T):
        return _orthogonal(matrix.T).T
    linear, cubic, quintic = _NEWTON_SCHULZ
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = matrix @ matrix.T
        factor = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrix = torch.addmm(matrix, factor, matrix, beta=linear)
    return matrix
