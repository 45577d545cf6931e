"""Token vectors while they are learned. A served model keeps only the table that they come to."""

import numpy as np
import torch
from torch import Tensor, nn

from ..recipes import Recipe
from ..text.vocabulary import UNKNOWN_ID


class Embedder(nn.Module):
    """Each token's own vector, plus a learned projection of pretrained ones of another width.

    The projection is shared, so what training learns of one word reaches its rarer neighbours.
    """

    def __init__(self, recipe: Recipe, size: int, pretrained: np.ndarray | None) -> None:
        super().__init__()
        self._token_dropout, self._vector_dropout = recipe.token_dropout, recipe.vector_dropout
        self.pretrained: Tensor
        self.project = None
        if pretrained is None:
            start = torch.randn(size, recipe.width) * (0.1 if recipe.vocabulary else 0.5)
        elif pretrained.shape[1] == recipe.width:
            start = torch.from_numpy(pretrained).clone()
        else:
            start = torch.zeros(size, recipe.width)
            self.register_buffer("pretrained", torch.from_numpy(pretrained), persistent=False)
            self.project = nn.Linear(pretrained.shape[1], recipe.width)
        self.own = nn.Embedding.from_pretrained(start, freeze=False, sparse=True)

    def forward(self, ids: Tensor) -> Tensor:
        """`ids` has a direction, a step and a row. Each distinct token is computed once."""
        if self.training:
            hidden = torch.rand(ids.shape, device=ids.device) < self._token_dropout
            ids = ids.masked_fill(hidden, UNKNOWN_ID)
        present = torch.zeros(self.own.num_embeddings, dtype=torch.bool, device=ids.device)
        present[ids] = True
        distinct = self._vectors(present.nonzero()[:, 0]).float()
        distinct = nn.functional.dropout(distinct, self._vector_dropout, self.training)
        places = (present.cumsum(0) - 1).take(ids)
        return distinct.index_select(0, places.flatten()).view(*ids.shape, -1)

    @torch.no_grad()
    def table(self) -> Tensor:
        return self._vectors(torch.arange(self.own.num_embeddings, device=self.own.weight.device))

    def _vectors(self, ids: Tensor) -> Tensor:
        if self.project is None:
            return self.own(ids)
        return self.own(ids) + self.project(self.pretrained.index_select(0, ids))
