"""Every model that `douse train` can make, as data."""

import difflib
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, get_args, get_type_hints

from .architecture import Architecture
from .scorer import ModelError


@dataclass(frozen=True)
class Recipe(Architecture):
    vocabulary: int = 40_000
    """The most words kept. With 0 the model reads characters."""
    min_count: int = 2
    """The fewest comments that a word or a pair of words must occur in."""
    length: int = 100
    """The most tokens of a comment that training reads."""
    tail: int = 0
    """How many of those come from the comment's end."""
    validation: float = 0.1
    """The share of rows held out to stop, calibrate and set thresholds."""
    l2: float = 0.0

    classifier: Literal["logistic", "svm"] = "logistic"
    pairs: int = 0
    """The most word bigrams kept."""
    pair_weight: float = 1.0
    """Of a bigram's tf-idf, against a word's."""
    stemming: bool = False
    context: bool = False
    """Whether a linear model discounts abuse that is denied, and an identity that is only named."""

    epochs: int = 4
    patience: int = 1
    """Training stops after this many epochs that are no better on the validation rows."""
    batch: int = 128
    learning_rate: float = 0.003
    table_rate: float = 0.003
    """The learning rate of the token vectors."""
    dropout: float = 0.0
    """Before the output."""
    vector_dropout: float = 0.0
    token_dropout: float = 0.0
    """The share of words or characters that training hides."""
    clean_share: float = 1.0
    """The share of clean comments drawn for each epoch."""

    harden: float = 0.0
    """The weight of added rows: disguised, buried in polite text, or written from templates."""
    extra_weight: float = 1.0
    """Below 1, the first file stands for real traffic and the others' rows weigh this much."""
    teachers: tuple[str, ...] = ()
    """Recipes trained first, whose scores soften the labels."""
    temperature: float = 1.0
    """Above 1, differences among the teachers' lowest scores count for more."""
    gate_epochs: int = 0
    """If not 0, a gate is then trained to answer for the network on plainly clean text."""
    draws: int = 0
    """If not 0, a transformer's epoch takes this times the root of each file's number of rows."""
    round: int = 0
    """Changes those draws, but not which rows are held out."""
    distil: Literal["none", "attack", "all"] = "none"
    """Which labels `--from`'s model learns from `--teacher`'s scores on every row."""
    refer: float = 0.0
    """If not 0, two stages are joined, and the first refers a comment from this score."""
    refer_attack: float = 0.25
    pull_back: float = 0.3
    """How far the joined transformer moves back to the model that `--vectors` names."""
    keep: float = 0.0
    """If not 0, `--from`'s second stage is pruned until it takes this share of its time."""

    def changed(self, assignments: Iterable[str]) -> "Recipe":
        """A copy with each `name=value` applied."""
        return replace(self, **dict(map(_parse, assignments)))

    def architecture(self) -> Architecture:
        return Architecture(**{name: getattr(self, name) for name in asdict(Architecture())})


_LINEAR = Recipe(encoder="linear", length=100_000, window=1000, l2=0.25)
_TFIDF = replace(
    _LINEAR, vocabulary=60_000, min_count=3, pairs=60_000, pair_weight=0.5, phrase=7,
    phrase_overlap=0.75, smoothing=11.0, l2=0.3, harden=0.045, context=True,
)  # fmt: skip
_BILSTM = Recipe(
    bidirectional=True, window=400, epochs=7, patience=2, batch=64, learning_rate=0.004,
    table_rate=0.0007, dropout=0.1, vector_dropout=0.25, token_dropout=0.08, clean_share=0.3,
)  # fmt: skip
_UNIGRAMS = replace(_LINEAR, weighting="counts", min_count=1, l2=3.0)
_STEMMED_BIGRAMS = replace(_UNIGRAMS, stemming=True, pairs=200_000, min_count=2)
_CHARACTERS = Recipe(
    vocabulary=0, length=200, window=200, width=300, hidden=300, pooling="last", epochs=70,
    patience=30, batch=64, learning_rate=0.003, dropout=0.5, token_dropout=0.25, clean_share=0.6,
    l2=1e-4,
)  # fmt: skip
_BRIEFLY = replace(
    _CHARACTERS, epochs=12, patience=4, batch=32, learning_rate=0.002, dropout=0.3,
    token_dropout=0.05, l2=1e-5,
)  # fmt: skip
_POOLED = replace(
    _CHARACTERS, width=32, hidden=128, pooling="max", length=256, tail=64, window=1000, epochs=50,
    batch=32, learning_rate=0.008, dropout=0.3, token_dropout=0.2, l2=0.0,
)  # fmt: skip
_WIDE = Recipe(
    vocabulary=80_000, min_count=3, width=160, hidden=128, bidirectional=True, head=128,
    length=200, tail=50, window=400, epochs=5, patience=2, learning_rate=0.002, table_rate=0.0008,
    dropout=0.1, vector_dropout=0.27, token_dropout=0.04, clean_share=0.3,
)  # fmt: skip
_WIDE_DILATED = replace(
    _WIDE, encoder="dilated", width=96, hidden=96, layers=3, bidirectional=False
)
_DILATED = replace(
    _WIDE_DILATED, width=32, hidden=32, head=96, window=256, sentences=True, epochs=18,
    patience=18, batch=256, learning_rate=0.005, table_rate=0.004, vector_dropout=0.08,
    dropout=0.05, token_dropout=0.03, clean_share=0.5, temperature=2.0, harden=0.45,
    teachers=("wide", "wide-dilated", "linear"), extra_weight=0.5, gate_epochs=20,
)  # fmt: skip
_TRANSFORMER = Recipe(
    encoder="transformer", vocabulary=110_000, width=384, hidden=1536, layers=12, window=128,
    markup=True, epochs=1, batch=48, learning_rate=1.3e-4, table_rate=4e-4, draws=30, harden=1.0,
    extra_weight=0.5,
)  # fmt: skip
FINE_TUNED_TRANSFORMER = replace(
    _TRANSFORMER, epochs=2, batch=32, learning_rate=4e-5, table_rate=2e-4, draws=0, harden=0.0
)

RECIPES = {
    "default": _DILATED,
    "transformer": _TRANSFORMER,
    "fast": replace(
        _DILATED, markup=True, distil="all", teachers=(), gate_epochs=0, epochs=7, patience=7,
        learning_rate=0.005, table_rate=0.005, harden=0.3, clean_share=0.6,
    ),
    "linear-attack": replace(_TFIDF, markup=True, distil="attack", extra_weight=0.9),
    "two-stage": Recipe(refer=0.5, extra_weight=0.5),
    "prune": replace(_TRANSFORMER, keep=0.42, batch=96, learning_rate=3e-4, draws=9),
    "wide": _WIDE,
    "wide-dilated": _WIDE_DILATED,
    # Bhattarai, 2018
    "linear": _TFIDF,
    "cnn": Recipe(
        encoder="cnn", hidden=128, length=80, window=200, epochs=3, learning_rate=0.002,
        table_rate=0.002, dropout=0.5, clean_share=0.3,
    ),
    "bilstm": _BILSTM,
    "bilstm-ends": replace(_BILSTM, tail=50),
    # Sax, 2016
    "unigrams": _UNIGRAMS,
    "bigrams": replace(_STEMMED_BIGRAMS, stemming=False),
    "stemmed": replace(_UNIGRAMS, stemming=True),
    "stemmed-tfidf": replace(_UNIGRAMS, stemming=True, weighting="tfidf", l2=0.25),
    "stemmed-bigrams": _STEMMED_BIGRAMS,
    "svm": replace(_STEMMED_BIGRAMS, classifier="svm", l2=30.0),
    "glove-average": replace(_UNIGRAMS, weighting="mean", l2=0.1),
    "char-lstm-50": replace(
        _CHARACTERS, width=50, hidden=50, batch=32, learning_rate=0.01, dropout=0.3,
        token_dropout=0.15, l2=1e-5,
    ),
    "char-lstm-300": _CHARACTERS,
    "char-bilstm": replace(_BRIEFLY, bidirectional=True),
    "char-lstm-2-layer": replace(_BRIEFLY, layers=2),
    "char-gru": replace(_CHARACTERS, encoder="gru"),
    # Ours: for a few thousand comments, and for Jigsaw's 160,000
    "char-lstm-pooled": _POOLED,
    "char-lstm": replace(
        _POOLED, epochs=6, patience=4, batch=64, dropout=0.1, token_dropout=0.02, clean_share=0.3
    ),
}  # fmt: skip

_FIELDS = get_type_hints(Recipe)
_MAY_BE_ZERO = (
    "vocabulary",
    "tail",
    "l2",
    "pairs",
    "head",
    "phrase",
    "smoothing",
    "harden",
    "draws",
    "round",
)
_SHARES = ("validation", "phrase_overlap", "dropout", "vector_dropout", "token_dropout")
_SHARES += ("refer", "refer_attack", "pull_back", "keep")


def find_recipe(name: str) -> Recipe:
    if name not in RECIPES:
        raise ModelError(f"there is no recipe {name!r}: use one of {', '.join(RECIPES)}")
    return RECIPES[name]


def _parse(assignment: str) -> tuple[str, Any]:
    name, _, text = (part.strip() for part in assignment.partition("="))
    if name not in _FIELDS:
        nearest = difflib.get_close_matches(name, _FIELDS, 1, 0)[0]
        raise ModelError(f"a recipe has no setting {name!r}; the nearest is {nearest}")
    kind = _FIELDS[name]
    if name == "teachers":
        teachers = tuple(filter(None, text.split(",")))
        for teacher in teachers:
            find_recipe(teacher)
        return name, teachers
    if kind not in (int, float):
        choices = {"true": True, "false": False} if kind is bool else {c: c for c in get_args(kind)}
        if text.lower() not in choices:
            raise ModelError(f"{name} must be one of {', '.join(choices)}, not {text!r}")
        return name, choices[text.lower()]
    may_be_zero = name in _MAY_BE_ZERO or name.endswith(("dropout", "_epochs", "_overlap"))
    limit = 1 if name in _SHARES else 10 if name == "layers" else 10**7
    try:
        value = kind(text)
    except ValueError:
        value = -1
    if not (0 < value < limit or (value == 0 and may_be_zero)):
        number = "a whole number" if kind is int else "a number"
        lowest = "from 0" if may_be_zero else "above 0"
        raise ModelError(f"{name} must be {number} {lowest} and below {limit:,}, not {text!r}")
    return name, value
