"""Moves a network to a GPU, in the fastest precision that gives the CPU's results there.

cuDNN 9.19's LSTM of 48 cells is wrong in half precision, with no error, so each is checked.
"""

from copy import deepcopy

import torch
from torch import Tensor

from ..scorer import ModelError
from .networks import Network

_PRECISIONS = ((torch.float16, True), (torch.float32, True), (torch.float32, False))
"""A precision, and whether cuDNN may be used."""
_SHAPES = ((1, 16), (40, 64), (256, 16))
"""Rows and steps, by which a library chooses its kernel."""
_TOLERANCE = 0.04
"""Of a logit, which is at most 0.01 of a score."""


@torch.no_grad()
def in_fastest_precision(network: Network, tokens: int, device: torch.device) -> Network:
    expected = _probe(network, tokens, torch.device("cpu"))
    for precision, cudnn in _PRECISIONS:
        torch.backends.cudnn.enabled &= cudnn
        moved = deepcopy(network).to(device, precision)
        if (_probe(moved, tokens, device) - expected).abs().max() <= _TOLERANCE:
            return moved
    raise ModelError(f"device {device} gives other scores than the CPU: use the device cpu")


def _probe(network: Network, tokens: int, device: torch.device) -> Tensor:
    logits = []
    for count, steps in _SHAPES:
        ids, rows = torch.arange(count * steps, device=device), torch.arange(count, device=device)
        logits.append(network(ids % tokens, rows * steps, steps - rows % steps, steps))
    return torch.cat(logits).cpu()
