"""`douse replay`: the verdicts that the live worker would have given to past comments."""

import time
from pathlib import Path
from typing import Annotated

import typer

from ...schemas.environment import load_settings
from ...schemas.errors import UserError
from ...schemas.settings import Settings
from ..offline.dumps import parse_fields
from ..offline.replay.files import Files, check_outputs
from ..offline.replay.inputs import Inputs
from ..offline.replay.output import ReplayOutput
from ..offline.replay.rule_effects import describe
from ..offline.replay.to_files import replay_to_files
from ..offline.replay.to_kafka import own_variables, publish
from ..offline.report.page import write_report
from ..offline.tuning.judging import judge
from ..stream.admin import ensure_topics
from ..terminal import say
from .options import Device, Encoding, Field, Model, Rows

_KAFKA = "Replay through Kafka"


def replay(
    dumps: Annotated[
        list[Path], typer.Argument(help="Files or folders, read as one history. - is stdin.")
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A .jsonl, .csv or .parquet file.")
    ] = None,
    model: Model = None,
    device: Device = None,
    field: Field = None,
    rows: Rows = None,
    encoding: Encoding = None,
    html: Annotated[bool, typer.Option("--html", help="Read the texts as HTML.")] = False,
    no_text: Annotated[
        bool, typer.Option("--no-text", help="Leave the comments' text out of the output.")
    ] = False,
    report: Annotated[Path | None, typer.Option(help="An HTML page to write as well.")] = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Scoring processes.", show_default="one a core")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Finish a stopped replay.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier output.")] = False,
    to_kafka: Annotated[
        bool,
        typer.Option("--to-kafka", help="Publish it for workers to share.", rich_help_panel=_KAFKA),
    ] = False,
    namespace: Annotated[
        str | None,
        typer.Option(help="Its own namespace.", show_default="a new one", rich_help_panel=_KAFKA),
    ] = None,
    rate: Annotated[
        float | None, typer.Option(help="The most comments a second.", rich_help_panel=_KAFKA)
    ] = None,
    live: Annotated[
        bool,
        typer.Option(
            "--live",
            help="Use the live topic: this seeds live history, and fires live escalations.",
            rich_help_panel=_KAFKA,
        ),
    ] = False,
) -> None:
    """Judge a dump of past comments as the live worker would have."""
    if to_kafka and (output or model or device or no_text or report or jobs or resume):
        raise UserError("with --to-kafka the workers score and write: pass only its own options")
    if not to_kafka and (namespace is not None or rate is not None or live):
        raise UserError("--namespace, --rate and --live need --to-kafka")
    if not to_kafka and not output:
        raise UserError("name the output with -o, as in -o verdicts.jsonl, or pass --to-kafka")
    if live and namespace is not None:
        raise UserError("pass --live or --namespace, not both")
    if rate is not None and not rate > 0:
        raise UserError("--rate must be above 0")
    settings = load_settings(
        {"DOUSE_MODEL": model, "DOUSE_DEVICE": device, "DOUSE_OUTPUT__TEXT": not no_text}
    )
    fields = settings.fields.paths | parse_fields(field, rows, encoding)
    inputs = Inputs(dumps, fields, html=html or settings.html)
    if output:
        _to_files(inputs, settings, output, report, jobs, resume=resume, force=force)
    else:
        name = namespace or time.strftime("replay-%Y%m%d-%H%M%S", time.gmtime())
        _to_kafka(inputs, settings, name, rate, live=live, force=force)


def _to_files(
    inputs: Inputs,
    settings: Settings,
    output: Path,
    report: Path | None,
    jobs: int | None,
    *,
    resume: bool,
    force: bool,
) -> None:
    files = Files.beside(output)
    if any(path.resolve().is_relative_to(files.work.resolve()) for path in inputs.paths):
        raise UserError(f"{files.work} holds an input: choose another name for the output")
    if files.work.exists() and not (resume or force):
        raise UserError(f"{files.work} is an unfinished replay: pass --resume, or --force")
    check_outputs(files, inputs.paths, force=force or files.work.exists())
    if report:
        if report.resolve() in map(Path.resolve, files):
            raise UserError("the report needs a name of its own")
        check_outputs([report], inputs.paths, force=force)
    try:
        summary = replay_to_files(inputs, files, settings, jobs, resume=resume)
    except KeyboardInterrupt:
        say("Stopped. Run it again with --resume to finish.")
        raise
    inputs.print_counts("scored", files.rejects)
    for kind, counts, path in [
        (f"Verdicts of {summary.model.name}", summary.actions, files.verdicts),
        ("Escalations", summary.escalations, files.escalations),
    ]:
        say(f"{kind}: {', '.join(f'{n:,} {name}' for name, n in counts.items())}, in {path}")
    for line in describe(summary.rules):
        say(line)
    if summary.undated:
        say(
            f"{summary.undated:,} comments have an author but no time, so they count as posted "
            "just now, in one window"
        )
    if report:
        write_report(report, judge(ReplayOutput(output), settings))
    inputs.require_whole(f"The rows that could be read are in {output}")


def _to_kafka(
    inputs: Inputs, settings: Settings, name: str, rate: float | None, *, live: bool, force: bool
) -> None:
    variables = {} if live else own_variables(settings, name)
    settings = load_settings(variables)
    inputs.open()
    rejects = Path(f"{name}.rejects.jsonl")
    if rejects.exists():
        check_outputs([rejects], inputs.paths, force=force)
        rejects.unlink()
    ensure_topics(settings)
    if not live:
        say("Start any number of workers for this replay, now or later, with:")
        print(*(f"{key}={value}" for key, value in variables.items()), "douse worker", flush=True)
    publish(inputs, settings, rejects, rate)
    inputs.print_counts("published", rejects)
    say(f"Published to {settings.topics.comments}. Verdicts go to {settings.topic_names.results}")
    inputs.require_whole("The rows that could be read were published")
