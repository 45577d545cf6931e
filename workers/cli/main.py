"""The entry point: finds the command, and turns a user's mistake into one line."""

import sys
from importlib import import_module
from importlib.metadata import version
from typing import Annotated, NamedTuple

import typer

from ...models.scorer import ModelError
from ...schemas.errors import UserError


class Command(NamedTuple):
    module: str
    """It has a function or a Typer of the command's name, and is imported only to be run."""
    summary: str


COMMANDS = {
    "demo": Command("demo.command", "Run the whole pipeline on an embedded broker and Redis."),
    "worker": Command("stream", "Moderate the comments on Kafka until stopped."),
    "score": Command("score", "Give verdicts for some texts."),
    "serve": Command("serve", "Give verdicts over HTTP, and stand in for the Perspective API."),
    "replay": Command("replay", "Judge a dump of past comments."),
    "tune": Command("tune", "Choose thresholds from a replay."),
    "rules": Command("rules", "Check a file of house rules, or print an example."),
    "train": Command("train", "Train or fine-tune a model."),
    "evaluate": Command("evaluate", "Measure models on labelled comments."),
    "history": Command("history", "Show or change an author's record."),
    "desk": Command("desk", "Let moderators in to the desk, and export their rulings."),
    "tail": Command("stream", "Watch verdicts and escalations."),
    "status": Command("inspect", "Check Kafka, Redis and the workers' lag."),
    "redrive": Command("stream", "Send dead letters back to their topic."),
    "config": Command("inspect", "Print the settings in effect."),
    "schema": Command("inspect", "Print the messages' JSON Schema."),
}


def _print_version(asked: bool) -> None:
    if asked:
        print(f"douse {version('douse')}")
        raise typer.Exit


def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print douse's version.")
    ] = False,
) -> None:
    pass


def application(wanted: str | None) -> typer.Typer:
    """The other commands are only listed, which keeps their imports out of this one's start."""
    app = typer.Typer(
        help="Score comments for abuse, remember repeat offenders and publish verdicts.",
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    for name, (module, summary) in COMMANDS.items():
        if name != wanted:
            app.command(name, help=summary)(lambda: None)
            continue
        found = getattr(import_module(f".{module}", __package__), name)
        if isinstance(found, typer.Typer):
            app.add_typer(found, name=name)
        else:
            app.command(name)(found)
    return app


def main() -> None:
    wanted = next((word for word in sys.argv[1:] if word in COMMANDS), None)
    try:
        application(wanted)(prog_name="douse")
    except (UserError, ModelError, OSError) as error:
        print(f"douse: {error}", file=sys.stderr)
        sys.exit(2)
