"""Saves and restores a network and its optimizers in mid-training."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch


def save_checkpoint(path: Path, parts: Sequence[Any], **progress: Any) -> None:
    """An interruption leaves the last checkpoint whole."""
    torch.save({**progress, "parts": [part.state_dict() for part in parts]}, f"{path}.part")
    Path(f"{path}.part").replace(path)


def restore_checkpoint(path: Path, parts: Sequence[Any]) -> dict[str, Any]:
    """Loads the parts, and returns the progress that was saved with them."""
    saved = torch.load(path, map_location="cpu", weights_only=True)
    for part, state in zip(parts, saved.pop("parts"), strict=True):
        part.load_state_dict(state)
    return saved
