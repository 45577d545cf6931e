"""Flags that several commands share. Each overrides the variable of the same name."""

from typing import Annotated

import typer

Model = Annotated[
    str | None,
    typer.Option("--model", help="A shipped name, a folder or hf:REPO. Overrides DOUSE_MODEL."),
]
Device = Annotated[
    str | None, typer.Option("--device", help="auto, cpu or cuda. Overrides DOUSE_DEVICE.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
