"""Moves a network to a GPU, in the fastest form that gives the CPU's results there.

An LSTM in half precision has given wrong scores on a GPU, with no error, so no form is trusted.
"""

from copy import deepcopy

import torch

from ..scorer import ModelError
from .networks import Network

_FORMS = ((torch.float16, True), (torch.float32, True), (torch.float32, False))
"""A precision, and whether cuDNN may be used."""
_ROWS, _STEPS = 40, 16
_TOLERANCE = 0.04
"""Of a logit, which is at most 0.01 of a score."""


@torch.no_grad()
def placed(network: Network, tokens: int, device: torch.device) -> Network:
    rows = torch.arange(_ROWS)
    probe = (torch.arange(_ROWS * _STEPS) % tokens, rows * _STEPS, _STEPS - rows % 8)
    expected = network(*probe, _STEPS)
    for precision, cudnn in _FORMS:
        torch.backends.cudnn.enabled &= cudnn
        moved = deepcopy(network).to(device, precision)
        logits = moved(*(each.to(device) for each in probe), _STEPS).cpu()
        if (logits - expected).abs().amax(dim=1).median() <= _TOLERANCE:
            return moved
    raise ModelError(f"device {device} gives other scores than the CPU: use the device cpu")
