"""Flags that several commands share. Some override the variable of the same name."""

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
Field = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=COLUMN", help="Where a field is, as in text=body. Repeatable."),
]
Rows = Annotated[
    str | None, typer.Option(help="The dotted path of the rows in JSON, or a workbook's sheet.")
]
Encoding = Annotated[
    str | None, typer.Option(help="Of a file that is not Unicode, such as cp1252.")
]
