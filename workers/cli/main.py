"""The entry point: gathers the commands, and turns a user's mistake into one line."""

import sys

import typer

from ...models.scorer import ModelError
from ...schemas.errors import UserError
from .evaluate import evaluate
from .train import train

app = typer.Typer(
    help="Score comments for abuse, remember repeat offenders and publish verdicts.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(evaluate)
app.command()(train)


def main() -> None:
    try:
        app()
    except (UserError, ModelError, OSError) as error:
        print(f"douse: {error}", file=sys.stderr)
        sys.exit(2)
