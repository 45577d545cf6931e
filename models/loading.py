"""Turns a model's name into a scorer. torch is imported only for a model that needs it."""

import logging
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from .folder import DESCRIPTION, SHIPPED, Model, read_model
from .linear import LinearScorer
from .logits import LogitScorer
from .scorer import ModelError, Scorer
from .two_stage import TwoStageScorer

if TYPE_CHECKING:
    import torch

log = logging.getLogger(__name__)

_SET_ON_IMPORT = {"KMP_INIT_AT_FORK", "KMP_DUPLICATE_LIB_OK", "TORCHINDUCTOR_CACHE_DIR"}
"""By joblib, scikit-learn and torch. Loading a model must leave the caller's environment alone."""


@contextmanager
def _environment_kept() -> Iterator[None]:
    unset = _SET_ON_IMPORT - os.environ.keys()
    try:
        yield
    finally:
        for name in unset:
            os.environ.pop(name, None)


@_environment_kept()
def load_scorer(
    model: str, device: str = "auto", *, plain_text: bool = False, classes: Mapping[str, str] = {}
) -> Scorer:
    """`model` is a shipped name, a folder or `hf:REPO`. The scorer is warmed up.

    `plain_text` removes links, ids and markup even for a model that was trained with them in.
    `classes` gives the label of each of an `hf:` model's classes whose name does not tell.
    """
    if model.startswith("hf:"):
        from .huggingface import load_huggingface

        return load_huggingface(model.removeprefix("hf:"), find_device(device), classes)
    folder = model_folder(model)
    stored = read_model(folder)
    if plain_text:
        stored = replace(stored, architecture=replace(stored.architecture, markup=True))
    try:
        scorer = scorer_for(stored, device, serving=True)
        scorer.score(["The first call is the slowest.", "A gate would not clear this, you idiot."])
    except (LookupError, TypeError, ValueError, RuntimeError) as error:
        cause = " ".join(str(error).split())[:200]
        raise ModelError(f"the model in {folder} is damaged or cannot run: {cause}") from error
    return scorer


def model_folder(model: str) -> Path:
    """A shipped name wins over a folder of the same name, which `./name` reaches."""
    shipped = {path.parent.name: path.parent for path in sorted(SHIPPED.rglob(DESCRIPTION))}
    if model in shipped:
        return shipped[model]
    folder = Path(model).expanduser()
    if (folder / DESCRIPTION).is_file():
        return folder
    if model and folder.is_dir():
        raise ModelError(f"{folder} is not a model's folder: it has no {DESCRIPTION}")
    raise ModelError(f"there is no model {model!r}: use {', '.join(shipped)}, a folder or hf:REPO")


def scorer_for(model: Model, device: str, *, serving: bool = False) -> LogitScorer:
    """`serving` starts more slowly on a GPU, in return for faster calls."""
    if model.architecture.encoder == "linear":
        check_device(device)
        return LinearScorer(model)
    if model.pieces:
        from .neural.encoder_scorer import EncoderScorer

        second = EncoderScorer(model, find_device(device))
        if not model.first:
            return second
        return TwoStageScorer(model, scorer_for(model.first, device, serving=serving), second)
    from .neural.gpu_scorer import GpuScorer
    from .neural.network_scorer import NetworkScorer

    found = find_device(device)
    return (GpuScorer if serving and found.type == "cuda" else NetworkScorer)(model, found)


def check_device(name: str) -> None:
    """Refuses a wrong or missing device, without importing torch for one that is always there."""
    if name not in ("auto", "cpu"):
        find_device(name)


def find_device(name: str) -> "torch.device":
    if not (match := re.fullmatch(r"auto|cpu|cuda(?::(\d+))?", name)):
        raise ModelError(f"there is no device {name!r}: use auto, cpu, cuda or cuda:N")
    import torch

    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    index = int(match[1] or 0)
    if index >= (count := torch.cuda.device_count()):
        raise ModelError(f"device {name} is not available: torch finds {count} CUDA devices")
    major, minor = torch.cuda.get_device_capability(index)
    built = torch.cuda.get_arch_list()
    if torch.version.hip or not built or any(_runs_on(each, major, minor) for each in built):
        return torch.device("cuda", index)
    reason = (
        f"torch {torch.__version__} has no kernels for the {torch.cuda.get_device_name(index)} "
        f"(sm_{major}{minor}), only for {', '.join(built)}"
    )
    if name != "auto":
        raise ModelError(f"device {name} is not available: {reason}")
    log.warning("using the CPU: %s", reason)
    return torch.device("cpu")


def _runs_on(architecture: str, major: int, minor: int) -> bool:
    """A binary (`sm_80`) runs on later cards of its major version, and PTX on any later card."""
    kind, _, version = architecture.partition("_")
    built = divmod(int(version.rstrip("af")), 10)
    return built <= (major, minor) and (kind == "compute" or built[0] == major)
