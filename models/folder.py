"""A model's folder: model.json, vocabulary.json and weights.safetensors."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from .architecture import Architecture
from .scorer import LABELS, ModelError
from .text.vocabulary import Vocabulary

FORMAT = 3
DESCRIPTION = "model.json"
_VOCABULARY = "vocabulary.json"
_WEIGHTS = "weights.safetensors"
_TABLE = "table"
_ROW_SCALES = "table.row_scales"


@dataclass
class Model:
    architecture: Architecture
    labels: tuple[str, ...]
    vocabulary: Vocabulary
    weights: dict[str, np.ndarray]
    """Every model has a `table`, with a row for each token or term, and `output.bias`."""
    thresholds: dict[str, dict[str, float]] = field(default_factory=dict)
    name: str = "unsaved"


def write_model(folder: Path, model: Model, record: dict[str, Any]) -> None:
    """`record` says how the model was made. Serving never reads it."""
    weights = {name: np.ascontiguousarray(array) for name, array in model.weights.items()}
    # The table is nearly all of a model's size, and loses nothing measurable in 8 bits.
    scales = np.abs(weights[_TABLE]).max(axis=1, keepdims=True).clip(1e-12) / 127
    weights |= {_TABLE: np.rint(weights[_TABLE] / scales).astype(np.int8), _ROW_SCALES: scales}
    vocabulary = {"words": model.vocabulary.words, "rude": model.vocabulary.rude}
    files = {
        _WEIGHTS: safetensors.numpy.save(weights),
        _VOCABULARY: json.dumps(vocabulary, separators=(",", ":")).encode(),
    }
    description = {
        "format": FORMAT,
        "labels": model.labels,
        "thresholds": model.thresholds,
        "architecture": asdict(model.architecture),
        "sha256": {name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
        **record,
    }
    files[DESCRIPTION] = json.dumps(description, indent=1, allow_nan=False).encode() + b"\n"
    folder.mkdir(parents=True, exist_ok=True)
    # All are written before any is replaced, so that a full disk spoils no earlier model.
    for name, content in files.items():
        (folder / f"{name}.part").write_bytes(content)
    for name in files:
        (folder / f"{name}.part").replace(folder / name)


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
    weights[_TABLE] = weights[_TABLE] * weights.pop(_ROW_SCALES)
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
    vocabulary = Vocabulary(**json.loads(files[_VOCABULARY]))
    name = f"{folder.resolve().name}@{description['sha256'][_WEIGHTS][:8]}"
    return Model(architecture, labels, vocabulary, weights, thresholds, name)
