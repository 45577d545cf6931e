"""Makes our transformer's first weights from a published multilingual BERT."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import safetensors.numpy

from ..architecture import Architecture
from ..folder import Model
from ..recipes import Recipe
from ..scorer import ModelError
from ..text.pieces import SPECIAL, Pieces
from ..text.vocabulary import Vocabulary

_RENAMED = {
    "out": "attention.output.dense",
    "attention_norm": "attention.output.LayerNorm",
    "up": "intermediate.dense",
    "down": "output.dense",
    "norm": "output.LayerNorm",
}
_LEAST_LETTER_COUNT = 40
_SAMPLED_TEXTS = 250_000


def pretrained(
    source: str, recipe: Recipe, labels: tuple[str, ...], texts: Sequence[str], english: Vocabulary
) -> Model:
    """`source` is hf:REPO or hf:FOLDER. The pieces are cut down to those that `texts` call for."""
    weights, rows, pieces = _download(source, recipe)
    pieces = _needed(pieces, texts, english, recipe.vocabulary)
    weights["table"] = weights["table"][[rows[piece] for piece in pieces]]
    weights["output.weight"] = np.zeros((len(labels), 2 * recipe.width), np.float32)
    weights["output.bias"] = np.full(len(labels), -2, np.float32)
    return Model(recipe.architecture(), labels, english, weights, pieces=pieces)


def pulled_back(model: Model, source: str, share: float) -> Model:
    """Moved by `share` of the way back to `source`, which restores some of what training cost
    it in languages and kinds of text that it saw little of (Wortsman et al., WiSE-FT)."""
    theirs, rows, _ = _download(source, model.architecture)
    if not rows.keys() >= model.pieces.keys():
        raise ModelError(f"{model.name} was not made from {source}")
    layers = (name for name in theirs if name.startswith("layers."))
    if any(np.shape(model.weights.get(name, ())) != theirs[name].shape for name in layers):
        raise ModelError(f"{model.name} has been pruned, so it cannot move back to {source}")
    theirs["table"] = theirs["table"][[rows[piece] for piece in model.pieces]]
    ours = model.all_floats()
    moved = {name: (1 - share) * ours[name] + share * array for name, array in theirs.items()}
    return replace(model, weights=ours | moved)


def _download(
    source: str, shape: Architecture
) -> tuple[dict[str, np.ndarray], dict[str, int], dict[str, float]]:
    """The weights under our names, and each piece's row in their table and log probability."""
    try:
        theirs = safetensors.numpy.load_file(_file(source, "model.safetensors"))
        listed = json.loads(_file(source, "tokenizer.json").read_bytes())["model"]["vocab"]
        rows = _uncased(listed)
        return _renamed(theirs, shape), rows, {piece: listed[row][1] for piece, row in rows.items()}
    except (OSError, LookupError, TypeError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(f"{source} is not a BERT with unigram pieces: {cause}") from None


def _file(source: str, name: str) -> Path:
    from huggingface_hub import hf_hub_download

    repo = source.removeprefix("hf:")
    return Path(repo, name) if Path(repo).is_dir() else Path(hf_hub_download(repo, name))


def _uncased(listed: list[tuple[str, float]]) -> dict[str, int]:
    """Each piece in lower case, with the row of its commonest form: `▁islam` is `▁Islam`."""
    rows = {piece: row for row, piece in enumerate(SPECIAL)}
    ordinary = [row for row in range(len(SPECIAL), len(listed)) if listed[row][1] < 0]
    for row in sorted(ordinary, key=lambda row: -listed[row][1]):
        rows.setdefault(listed[row][0].lower().replace("\N{COMBINING DOT ABOVE}", ""), row)
    return rows


def _needed(
    pieces: dict[str, float], texts: Sequence[str], english: Vocabulary, most: int
) -> dict[str, float]:
    """Those that the texts use and single characters, then the commonest in the same alphabets."""
    sample = [text[:300] for text in texts[:: 1 + len(texts) // _SAMPLED_TEXTS]]
    used = {
        id_ for ids in Pieces(pieces, english).encode(english.without_markup(sample)) for id_ in ids
    }
    counts = Counter("".join(sample).lower())
    letters = {"▁"} | {letter for letter, count in counts.items() if count >= _LEAST_LETTER_COUNT}
    names = list(pieces)

    def priority(id_: int) -> tuple[bool, bool, int]:
        essential = id_ < len(SPECIAL) or id_ in used or len(names[id_]) == 1
        return not essential, not letters.issuperset(names[id_]), id_

    kept = sorted(sorted(range(len(names)), key=priority)[:most])
    return {names[id_]: round(pieces[names[id_]], 2) for id_ in kept}


def _renamed(theirs: dict[str, np.ndarray], shape: Architecture) -> dict[str, np.ndarray]:
    positions = theirs["embeddings.position_embeddings.weight"][: shape.window]
    weights = {
        "table": theirs["embeddings.word_embeddings.weight"],
        "positions.weight": positions + theirs["embeddings.token_type_embeddings.weight"][0],
    }
    for kind in ("weight", "bias"):
        weights[f"norm.{kind}"] = theirs[f"embeddings.LayerNorm.{kind}"]
        for depth in range(shape.layers):
            layer = f"encoder.layer.{depth}"
            weights[f"layers.{depth}.qkv.{kind}"] = np.concatenate(
                [theirs[f"{layer}.attention.self.{n}.{kind}"] for n in ("query", "key", "value")]
            )
            for ours, name in _RENAMED.items():
                weights[f"layers.{depth}.{ours}.{kind}"] = theirs[f"{layer}.{name}.{kind}"]
    if weights["layers.0.up.weight"].shape != (shape.hidden, shape.width):
        raise ValueError(f"its layers are not {shape.width} wide with {shape.hidden} hidden")
    return weights
