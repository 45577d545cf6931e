"""Keeps a GPU busy. Large batches wait on preparing text, and small ones on launching kernels."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from ..folder import Model
from ..text.windower_pool import WindowerPool
from ..text.windows import Windows
from .network_scorer import NetworkScorer
from .networks import Network

_GRAPH_ROWS = 64
_GRAPH_STEPS = (32, 64, 128)
"""Past these sizes, the kernels take longer than their launches and a graph gains nothing."""
_GRAPH_IDS = 1 << 15


class GpuScorer(NetworkScorer):
    def __init__(self, model: Model, device: torch.device) -> None:
        super().__init__(model, device)
        self._pool = WindowerPool(self._windower)
        with torch.cuda.device(device), torch.inference_mode():
            self._graphs = [_Graph(self._network, steps) for steps in _GRAPH_STEPS]

    def _cut(self, texts: Sequence[str], by_sentence: bool) -> Iterator[Windows]:
        return self._pool.cut(texts, by_sentence)

    def _forward(self, ids: Tensor, starts: Tensor, lengths: Tensor, steps: int) -> Tensor:
        if len(starts) <= _GRAPH_ROWS and len(ids) <= _GRAPH_IDS:
            for graph in self._graphs:
                if steps <= graph.steps:
                    return graph.replay(ids, starts, lengths)
        return super()._forward(ids, starts, lengths, steps)


class _Graph:
    """The network's kernels for one shape, which any smaller batch is padded to."""

    def __init__(self, network: Network, steps: int) -> None:
        self.steps = steps
        sizes = (_GRAPH_IDS, _GRAPH_ROWS, _GRAPH_ROWS)
        self._inputs = [torch.ones(size, dtype=torch.int64, device="cuda") for size in sizes]
        network(*self._inputs, steps)  # The libraries set themselves up, which cannot be captured.
        self._graph = torch.cuda.CUDAGraph()
        stream = torch.cuda.Stream()  # torch's own is on the first device that it met.
        with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
            self._logits = network(*self._inputs, steps)

    def replay(self, *inputs: Tensor) -> Tensor:
        # Rows left from earlier batches are still in bounds, and their results are not read.
        for fixed, given in zip(self._inputs, inputs, strict=True):
            fixed[: len(given)] = given
        self._graph.replay()
        return self._logits[: len(inputs[-1])].clone()
