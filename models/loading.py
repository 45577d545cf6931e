"""Turns a model's name into a scorer. torch is imported only for a model that needs it."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from .folder import DESCRIPTION, Model, read_model
from .linear import LinearScorer
from .logits import LogitScorer
from .scorer import ModelError, Scorer
from .two_stage import TwoStageScorer

if TYPE_CHECKING:
    import torch

_SHIPPED = Path(__file__).parent / "weights"


def load_scorer(model: str, device: str = "auto") -> Scorer:
    """`model` is a shipped name, a folder or `hf:REPO`. The scorer is warmed up."""
    if model.startswith("hf:"):
        from .huggingface import load_huggingface

        return load_huggingface(model.removeprefix("hf:"), find_device(device))
    folder = model_folder(model)
    stored = read_model(folder)
    try:
        scorer = scorer_for(stored, device, serving=True)
        scorer.score(["The first call is the slowest.", "A gate would not clear this, you idiot."])
    except (LookupError, TypeError, ValueError, RuntimeError) as error:
        cause = " ".join(str(error).split())[:200]
        raise ModelError(f"the model in {folder} is damaged or cannot run: {cause}") from error
    return scorer


def model_folder(model: str) -> Path:
    """A shipped name wins over a folder of the same name, which `./name` reaches."""
    shipped = {path.parent.name: path.parent for path in sorted(_SHIPPED.rglob(DESCRIPTION))}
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
    return torch.device("cuda", index)
