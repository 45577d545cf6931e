"""`douse train`"""

import statistics
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import Progress

from ...models.training import request as training
from ...models.training.fitting import Fitted
from ...schemas.errors import UserError
from ..offline.dumps import parse_fields
from ..offline.dumps.sheets import read_dump_sheet
from .options import Encoding, Field, Rows


def train(
    recipe: Annotated[
        str, typer.Argument(help="default, linear, bilstm, cnn, char-lstm and more.")
    ],
    data: Annotated[
        list[Path], typer.Argument(help="Files of comments, with labels or decisions.")
    ],
    out: Annotated[Path, typer.Option("--out", "-o", help="The folder to write the model to.")],
    base: Annotated[
        str | None, typer.Option("--from", metavar="MODEL", help="Fine-tune this model.")
    ] = None,
    field: Field = None,
    rows: Rows = None,
    encoding: Encoding = None,
    vectors: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="GloVe or word2vec text, or hf:REPO. May be repeated."),
    ] = None,
    teacher: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Also learn from this model's scores.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="Change the recipe. May be repeated."),
    ] = None,
    search: Annotated[
        bool, typer.Option("--search", help="Search for hyperparameters first.")
    ] = False,
    starts: Annotated[int, typer.Option(min=1, help="Random starts of --search.")] = 8,
    folds: Annotated[
        int | None, typer.Option(min=2, max=100, help="Also cross-validate on this many folds.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Of all that is random.")] = 0,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
    resume: Annotated[
        bool, typer.Option("--resume", help="Carry on an interrupted run of the same command.")
    ] = False,
) -> None:
    """Fit a model to labelled comments, calibrate it and measure its thresholds."""
    read = partial(read_dump_sheet, fields=parse_fields(field, rows, encoding))
    request = training.Request(
        recipe, data, out, settings or (), vectors or (), teacher, base, seed, folds or 0,
        starts if search else 0, device, resume, read,
    )  # fmt: skip
    try:
        with Progress(console=Console(stderr=True), transient=True) as progress:
            fitted = training.train(request, progress)
    except KeyboardInterrupt:
        raise UserError("interrupted: run the same command with --resume to carry on") from None
    _summarise(fitted, out)


def _summarise(fitted: Fitted, out: Path) -> None:
    metrics, thresholds = fitted.metrics, fitted.model.thresholds
    print(f"Measured on {metrics['validation_rows']:,} validation comments:")
    print(f"{'label':<14}{'AUC':>7}{'review':>8}{'block':>7}")
    for label in fitted.model.labels:
        auc = metrics["auc_by_label"].get(label)
        review, block = (thresholds[action].get(label, "off") for action in ("review", "block"))
        print(f"{label:<14}{'-' if auc is None else f'{auc:.4f}':>7}{review:>8}{block:>7}")
    if "auc" in metrics:
        print(f"{'mean':<14}{metrics['auc']:>7.4f}")
    if len(aucs := [fold["auc"] for fold in metrics.get("folds", ()) if "auc" in fold]) > 1:
        mean, spread = statistics.mean(aucs), statistics.stdev(aucs)
        print(f"Mean AUC over {len(aucs)} folds: {mean:.4f} (standard deviation {spread:.4f})")
    print(f"Wrote {out}. Serve it with DOUSE_MODEL={out.resolve()}")
