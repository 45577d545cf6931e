"""What must be known of a model to serve it. A model folder stores these fields by name."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Architecture:
    encoder: Literal["linear", "lstm", "gru", "cnn", "dilated", "transformer"] = "lstm"
    window: int = 100
    """A comment is scored in windows of this many tokens, and gets each label's highest score."""
    sentences: bool = False
    """Whether sentences are also scored alone, so that one abusive sentence flags the comment."""
    markup: bool = False
    """Whether it was trained without links, handles, ids and markup inside words."""

    weighting: Literal["counts", "tfidf", "mean"] = "tfidf"
    """Of a linear model's terms. `mean` averages their pretrained vectors."""
    smoothing: float = 0.0
    """Added to a tf-idf vector's norm, so that one word does not dominate a short text."""
    phrase: int = 0
    """If not 0, a linear model also scores each run of this many words alone, with a penalty."""
    phrase_overlap: float = 1 / 3
    """The share of a phrase that the next one reads again."""

    width: int = 100
    """Of a token's vector."""
    hidden: int = 60
    """Cells in each direction, filters in each convolution, or units in a feed-forward layer."""
    layers: int = 1
    bidirectional: bool = False
    pooling: Literal["max", "last"] = "max"
    head: int = 0
    """Units between the pooling and the output, if any."""
