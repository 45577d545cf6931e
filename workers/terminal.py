"""What a long job says on stderr."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from .display import printable

_SECONDS_BETWEEN_LINES = 15

Update = Callable[[int, float | None], None]
"""Takes the comments done so far, and the fraction of the job that they are, if known."""


def say(line: str) -> None:
    print(printable(line), file=sys.stderr)


@contextmanager
def progress(stage: str) -> Iterator[Update]:
    """A bar on a terminal, and a line now and then in a log."""
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        disable=not sys.stderr.isatty(),
    )
    task = bar.add_task(printable(stage), total=None)
    last_line = time.monotonic()

    def update(comments: int, fraction: float | None) -> None:
        nonlocal last_line
        line = printable(f"{stage}: {comments:,} comments")
        total = None if fraction is None else 100
        bar.update(task, description=line, total=total, completed=100 * (fraction or 0))
        if bar.disable and time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            if left := bar.tasks[0].time_remaining:
                line += f", {fraction:.0%}, {timedelta(seconds=left)} left"
            say(line)

    with bar:
        yield update
