"""A bag of words that answers for plainly clean text, at a fraction of a network's cost."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from ..text.vocabulary import Tokens

PREFIX = "gate."
PHRASE, _OVERLAP = 12, 4
_FEATURES, _HIDDEN = 32, 64
_FADE = 0.1


class Phrases(NamedTuple):
    ids: np.ndarray
    """One phrase's after another."""
    starts: np.ndarray
    firsts: np.ndarray
    """Each window's first phrase, and then the number of phrases."""
    window_lengths: np.ndarray

    @classmethod
    def of(cls, windows: Tokens) -> "Phrases":
        phrases, firsts = windows.windows(PHRASE, _OVERLAP)
        starts = phrases.lengths.cumsum() - phrases.lengths
        return cls(phrases.flat(), starts, np.append(firsts, len(starts)), windows.lengths)


class Gate(nn.Module):
    """Rates each phrase alone, so that polite text elsewhere cannot lower its rating."""

    def __init__(self, width: int, labels: int) -> None:
        super().__init__()
        self.token = _perceptron(width, _FEATURES)
        self.doubt = _perceptron(_FEATURES, 1)
        self.estimate = _perceptron(_FEATURES + 2, labels)
        self.ceilings = nn.Buffer(torch.zeros(labels))
        """The highest logits that it may answer with."""
        self.caution = nn.Buffer(torch.zeros(1))
        """Added to every doubt."""

    @classmethod
    def taken_from(cls, weights: dict[str, Tensor]) -> "Gate | None":
        """The gate among a model's weights, if it has one. Its entries are removed."""
        own = {name: weights.pop(name) for name in list(weights) if name.startswith(PREFIX)}
        if not own:
            return None
        gate = cls(own[f"{PREFIX}token.0.weight"].shape[1], len(own[f"{PREFIX}ceilings"]))
        gate.load_state_dict({name.removeprefix(PREFIX): each for name, each in own.items()})
        return gate

    def features(self, vectors: Tensor) -> Tensor:
        """Exponentials, so that the logarithm of their sum is close to their maximum."""
        return self.token(vectors).clamp(-20, 20).exp()

    def forward(
        self, features: Tensor, ids: Tensor, starts: Tensor, firsts: Tensor, lengths: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Each window's estimated logits, and the doubt of its most doubtful phrase.

        A doubt above 0 says that the network might score the window above the average comment.
        """
        phrases = embedding_bag(ids, features, starts, mode="sum")
        doubts = torch.segment_reduce(self.doubt(phrases.log()), "max", offsets=firsts, unsafe=True)
        each = torch.arange(len(phrases), device=ids.device)
        windows = embedding_bag(each, phrases, firsts[:-1], mode="sum")
        evidence = torch.cat([windows.log(), lengths[:, None].log(), doubts], dim=1)
        return self.estimate(evidence), doubts

    def referral(self, estimates: Tensor, doubts: Tensor) -> Tensor:
        """The network's share in each window's logits.

        It is continuous, so that a rounding error cannot flip a text between the two models.
        """
        excess = torch.cat([estimates - self.ceilings, doubts + self.caution], dim=1)
        return (excess.amax(dim=1) / _FADE).clamp_(0, 1)


def _perceptron(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, _HIDDEN), nn.SiLU(), nn.Linear(_HIDDEN, outputs))
