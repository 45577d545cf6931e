"""Everything that a training needs besides its recipe."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from rich.markup import escape
from rich.progress import Progress

from ..folder import Model
from .examples import Rows

Step = TypeVar("Step")
EpochFigures = list[dict[str, float]]
"""Each epoch's figures."""


@dataclass(frozen=True)
class Job:
    labels: tuple[str, ...]
    train: Rows
    validation: Rows
    workspace: Path
    """Holds checkpoints and slow results, for a later run to resume from."""
    vectors: tuple[str, ...] = ()
    """Files of word vectors, or `hf:REPO`."""
    teacher: str | None = None
    base: Model | None = None
    """The model to fine-tune."""
    seed: int = 0
    device: str = "auto"
    progress: Progress = field(default_factory=lambda: Progress(disable=True))

    def track(self, steps: Sequence[Step], description: str) -> Iterator[Step]:
        """`steps`, with a progress bar while they last."""
        task = self.progress.add_task(escape(description), total=len(steps))
        for step in steps:
            yield step
            self.progress.advance(task)
        self.progress.remove_task(task)

    def say(self, message: str) -> None:
        if not self.progress.disable:
            self.progress.console.print(message, markup=False, highlight=False, soft_wrap=True)
