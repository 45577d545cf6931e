"""`douse demo`."""

from pathlib import Path
from typing import Annotated

import typer

from ....schemas.environment import load_settings
from ..options import Model
from .run import run_demo


def demo(
    file: Annotated[
        Path | None, typer.Argument(help="Your own comments, as CSV or JSON Lines.")
    ] = None,
    keep: Annotated[
        bool, typer.Option("--keep", help="Leave it running, with the moderators' desk.")
    ] = False,
    model: Model = None,
) -> None:
    """Run the whole pipeline on an embedded broker and Redis."""
    run_demo(load_settings({"DOUSE_MODEL": model}), file, keep=keep)
