"""Multiplies in 8 bits on a CPU. Each token has a scale of its own, so that no score depends on
the rest of its batch."""

import numpy as np
import torch
from torch import Tensor, nn

from ..quantized import Quantized

_LEAST_STEP = torch.tensor(1e-8)
_ZERO_POINT = 128
_SIGN_BIT = torch.tensor(_ZERO_POINT, dtype=torch.uint8)


class VnniLinear(nn.Module):
    def __init__(self, weight: Quantized, bias: np.ndarray) -> None:
        super().__init__()
        self._weight = torch.from_numpy(weight.values).T.contiguous()
        self._scales = torch.from_numpy(weight.scales[:, 0])
        self._bias = torch.from_numpy(bias)

    def forward(self, states: Tensor) -> Tensor:
        integers, steps = _quantized(states)
        sums = torch.ops.aten._int_mm(integers, self._weight).float().mul_(steps)
        return torch.addcmul(self._bias, sums, self._scales, out=sums)


class Avx2Linear(nn.Module):
    """AVX2 adds pairs of products in 16 bits, so the weights get 7, or the sums would overflow."""

    def __init__(self, weight: Quantized, bias: np.ndarray) -> None:
        super().__init__()
        values, scales = map(torch.from_numpy, Quantized.of(weight.floats(), 7))
        packed = torch.ops.onednn.qlinear_prepack(values, None)
        self._weight = (packed, scales[:, 0], torch.zeros(len(scales), dtype=torch.long))
        self._bias = torch.from_numpy(bias)

    def forward(self, states: Tensor) -> Tensor:
        integers, steps = _quantized(states)
        unsigned = integers.view(torch.uint8).bitwise_xor_(_SIGN_BIT)
        sums = torch.ops.onednn.qlinear_pointwise.default(
            unsigned, 1.0, _ZERO_POINT, *self._weight, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(self._bias, sums, steps, out=sums)


def int8_linear(device: torch.device) -> type[VnniLinear | Avx2Linear] | None:
    """None where torch multiplies floats faster."""
    if device.type != "cpu" or not torch.cpu._is_avx2_supported():
        return None
    return VnniLinear if torch.cpu._is_vnni_supported() else Avx2Linear


def _quantized(states: Tensor) -> tuple[Tensor, Tensor]:
    steps = _LEAST_STEP.add(states.abs().amax(dim=1, keepdim=True), alpha=1 / 127)
    return states.div(steps).round_().to(torch.int8), steps
