"""`douse evaluate`: measure models on labelled comments."""

import json
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console

from ...models.data.columns import listed
from ...models.data.labelled import GROUP_COLUMNS, read_labelled
from ...models.data.sheet import Sheet, decision_label
from ...models.evaluation.report import measure
from ...models.evaluation.scored import read_scores, score_rows
from ...models.evaluation.spans import has_spans, measure_spans, read_marked
from ...models.evaluation.tables import report_tables, span_tables
from ...models.folder import DESCRIPTION
from ...models.loading import model_folder
from ...models.scorer import Scorer
from ...schemas.environment import load_settings
from ...schemas.errors import UserError
from ..core.fallback import load_chosen
from ..offline.dumps import parse_fields
from ..offline.dumps.opened import OpenedDump
from ..offline.dumps.sheets import read_dump_sheet
from ..terminal import progress, say
from .options import Device, Encoding, Field, Json, Rows


def evaluate(
    data: Annotated[
        list[Path], typer.Argument(help="Files with labels or decisions, measured as one set.")
    ],
    model: Annotated[
        list[str] | None,
        typer.Option(help="A shipped name, a folder or hf:REPO. Repeat it to compare models."),
    ] = None,
    scores: Annotated[
        list[Path] | None,
        typer.Option(help="A file of stored scores by id, to compare like a model."),
    ] = None,
    field: Field = None,
    rows: Rows = None,
    encoding: Encoding = None,
    threshold: Annotated[float, typer.Option(help="The lowest score that counts as a flag.")] = 0.5,
    by: Annotated[
        list[str] | None, typer.Option(help="A column to group by, in place of the usual ones.")
    ] = None,
    as_json: Json = False,
    plots: Annotated[Path | None, typer.Option(help="A folder to draw figures in.")] = None,
    device: Device = None,
) -> None:
    """Measure models on labelled comments, or their explanations on marked spans."""
    if not 0 <= threshold <= 1:
        raise UserError("--threshold must be from 0 to 1")
    if plots and not find_spec("matplotlib"):
        raise UserError("--plots needs matplotlib: pip install 'douse[plots]'")
    settings = load_settings({"DOUSE_DEVICE": device})
    models = model or ([] if scores else [settings.model])
    fields = parse_fields(field, rows, encoding)
    sheets = [read_dump_sheet(path, fields, by or ()) for path in data]
    scorers = [load_chosen(settings.model_copy(update={"model": name})) for name in models]
    if any(map(has_spans, sheets)):
        if scores or plots or by:
            raise UserError("--scores, --plots and --by need labelled rows, not marked spans")
        report, tables = _measure_spans(sheets, scorers), span_tables
    else:
        about = "attack"
        if any(sheet.column_of("decision") for sheet in sheets):
            about = decision_label(*(s.labels for s in scorers), *map(_stored_labels, scores or ()))
            say(f"Decisions are taken as the label {about}")
        labelled = read_labelled(sheets, by or GROUP_COLUMNS, decisions_as=about)
        if absent := [column for column in by or () if column not in labelled.groups]:
            raise UserError(f"--by {absent[0]}: the columns are {listed(sheets[0].header)}")
        # All that can be refused comes before the slow part.
        scored = [read_scores(path, labelled) for path in scores or ()]
        if plots:
            plots.mkdir(parents=True, exist_ok=True)
        for scorer in scorers:
            with progress(f"Scoring with {scorer.name}") as update:
                scored.append(score_rows(scorer, labelled, update))
        report, tables = measure(labelled, scored, threshold), report_tables
        if plots:
            from ...models.evaluation.plots import draw_plots

            losses = {s.name: _losses(name) for s, name in zip(scorers, models, strict=True)}
            losses = {name: history for name, history in losses.items() if history}
            for path in draw_plots(plots, labelled, scored, report, losses):
                say(f"Drew {path}")
    if as_json:
        print(json.dumps(report, indent=2))
        return
    console = Console(width=None if sys.stdout.isatty() else 200)
    for table in tables(report):
        console.print(table)


def _measure_spans(sheets: list[Sheet], scorers: list[Scorer]) -> dict[str, Any]:
    marked, reports = read_marked(sheets), []
    for scorer in scorers:
        with progress(f"Explaining with {scorer.name}") as update:
            reports.append(measure_spans(scorer, marked, update))
    return {"rows": len(marked.texts), "models": reports}


def _stored_labels(path: Path) -> list[str]:
    with OpenedDump(path, {}) as file:
        return [column.removeprefix("scores.").lower() for column in file.columns]


def _losses(model: str) -> list[dict[str, float]]:
    if model.startswith("hf:"):
        return []
    return json.loads((model_folder(model) / DESCRIPTION).read_bytes()).get("history", [])
