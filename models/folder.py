"""A model's folder: model.json, vocabulary.json and weights.safetensors."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from .architecture import Architecture
from .quantized import Quantized, packed, unpacked
from .scorer import LABELS, ModelError
from .text.vocabulary import Vocabulary

FORMAT = 5
SHIPPED = Path(__file__).parent / "weights"
DESCRIPTION = "model.json"
FIRST_STAGE = "fast"
"""The folder, inside a two-stage model's, that holds its first stage as a model of its own."""
_VOCABULARY = "vocabulary.json"
_WEIGHTS = "weights.safetensors"
_TABLE = "table"
ROW_SCALES = ".row_scales"
"""Ends the name of the scales that go with a matrix of integers."""


@dataclass
class Model:
    architecture: Architecture
    labels: tuple[str, ...]
    vocabulary: Vocabulary
    weights: dict[str, np.ndarray]
    """Every model has a `table`, with a row for each token or term, and `output.bias`."""
    thresholds: dict[str, dict[str, float]] = field(default_factory=dict)
    name: str = "unsaved"
    pieces: dict[str, float] = field(default_factory=dict)
    """A transformer's tokens, with their log probabilities."""
    languages: tuple[str, ...] = ()
    first: "Model | None" = None
    """The stage that reads every comment before this one."""
    thresholds_without_attack: dict[str, dict[str, float]] = field(default_factory=dict)
    """For standing in for a model that has no `attack`."""
    record: dict[str, Any] = field(default_factory=dict)
    """How the model was made. Serving never reads it."""

    def floats(self, name: str) -> np.ndarray:
        """A transformer's matrices may be integers, which take a quarter of the memory."""
        if (scales := self.weights.get(name + ROW_SCALES)) is None:
            return self.weights[name]
        return Quantized(self.weights[name], scales).floats()

    def all_floats(self) -> dict[str, np.ndarray]:
        return {name: self.floats(name) for name in self.weights if not name.endswith(ROW_SCALES)}


def write_model(folder: Path, model: Model) -> None:
    files = _files(model)
    # All are written before any is replaced, so that a full disk spoils no earlier model.
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.part").write_bytes(content)
    for name in files:
        (folder / f"{name}.part").replace(folder / name)


def _files(model: Model) -> dict[str, bytes]:
    weights = {name: np.ascontiguousarray(array) for name, array in model.weights.items()}
    if _TABLE + ROW_SCALES not in weights:
        # The table is most of a model's size, and loses nothing measurable in 8 bits.
        weights[_TABLE], weights[_TABLE + ROW_SCALES] = Quantized.of(weights[_TABLE])
    elif weights[_TABLE].min() >= -8 and weights[_TABLE].max() < 8:
        weights[_TABLE] = packed(weights[_TABLE])
    vocabulary: dict[str, Any] = {"words": model.vocabulary.words, "rude": model.vocabulary.rude}
    if model.pieces:
        vocabulary["pieces"] = model.pieces
    files = {
        _WEIGHTS: safetensors.numpy.save(weights),
        _VOCABULARY: json.dumps(vocabulary, separators=(",", ":"), ensure_ascii=False).encode(),
    }
    if model.first:
        files |= {f"{FIRST_STAGE}/{name}": each for name, each in _files(model.first).items()}
    description = {
        "format": FORMAT,
        "labels": model.labels,
        "languages": model.languages,
        "thresholds": model.thresholds,
        "thresholds_without_attack": model.thresholds_without_attack,
        "architecture": asdict(model.architecture),
        "sha256": {
            name: hashlib.sha256(content).hexdigest()
            for name, content in files.items()
            if not name.endswith(DESCRIPTION)
        },
    }
    description |= {key: value for key, value in model.record.items() if key not in description}
    files[DESCRIPTION] = json.dumps(description, indent=1, allow_nan=False).encode() + b"\n"
    return files


def read_model(folder: Path) -> Model:
    try:
        return _read(folder)
    except FileNotFoundError as error:
        missing = Path(error.filename).name
        raise ModelError(f"the model in {folder} is damaged: {missing} is missing") from None
    except OSError as error:
        raise ModelError(f"cannot read the model in {folder}: {error.strerror}") from None
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        cause = f"{type(error).__name__}: {error}"
        raise ModelError(f"the model in {folder} is damaged: {DESCRIPTION} ({cause})") from None


def english_vocabulary() -> Vocabulary:
    """Tells markup and ids from words, for a model that has no list of words of its own."""
    return read_model(SHIPPED / "linear").vocabulary


def _read(folder: Path) -> Model:
    description = json.loads((folder / DESCRIPTION).read_bytes())
    if description["format"] > FORMAT:
        raise ModelError(
            f"the model in {folder} has format {description['format']}, newer than the "
            f"format {FORMAT} that this douse reads: upgrade douse"
        )
    files = {name: (folder / name).read_bytes() for name in (_WEIGHTS, _VOCABULARY)}
    for name, content in files.items():
        if hashlib.sha256(content).hexdigest() != description["sha256"][name]:
            raise ModelError(f"the model in {folder} is damaged: {name} fails its checksum")
    weights = safetensors.numpy.load(files[_WEIGHTS])
    entries = json.loads(files[_VOCABULARY])
    if weights[_TABLE].dtype == np.uint8:
        weights[_TABLE] = unpacked(weights[_TABLE])
    if not (pieces := entries.pop("pieces", {})):
        weights[_TABLE] = weights[_TABLE] * weights.pop(_TABLE + ROW_SCALES)
    labels = tuple(description["labels"])
    if labels != tuple(filter(labels.__contains__, LABELS)):
        raise ValueError(f"labels must be among {', '.join(LABELS)}, in that order")
    if len(labels) != len(weights["output.bias"]):
        raise ValueError("its labels do not match the weights")
    thresholds = description["thresholds"]
    for action, rules in thresholds.items():
        if not all(label in labels and 0 <= value <= 1 for label, value in rules.items()):
            raise ValueError(f"a {action} threshold is not from 0 to 1, or is on a missing label")
    architecture = Architecture(**description["architecture"])
    if not isinstance(architecture.window, int) or architecture.window < 1:
        raise ValueError("window must be a whole number above 0")
    vocabulary = Vocabulary(**entries)
    name = f"{folder.resolve().name}@{description['sha256'][_WEIGHTS][:8]}"
    languages = tuple(description.get("languages", ()))
    first = None
    if first_digest := description["sha256"].get(f"{FIRST_STAGE}/{_WEIGHTS}"):
        first = read_model(folder / FIRST_STAGE)
        if first.record["sha256"][_WEIGHTS] != first_digest:
            raise ModelError(f"the model in {folder} is damaged: {FIRST_STAGE} is another model's")
    without_attack = description.get("thresholds_without_attack", {})
    return Model(
        architecture, labels, vocabulary, weights, thresholds, name, pieces, languages, first,
        without_attack, description,
    )  # fmt: skip
