"""The entry point: gathers the commands, and turns a user's mistake into one line."""

import sys

import typer

from ...models.scorer import ModelError
from ...schemas.errors import UserError
from .demo.command import demo
from .evaluate import evaluate
from .history import history
from .inspect import config, schema, status
from .replay import replay
from .score import score
from .serve import serve
from .stream import redrive, tail, worker
from .train import train
from .tune import tune

app = typer.Typer(
    help="Score comments for abuse, remember repeat offenders and publish verdicts.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(demo)
app.command()(worker)
app.command()(score)
app.command()(serve)
app.command()(train)
app.command()(replay)
app.command()(tune)
app.command()(evaluate)
app.command()(tail)
app.command()(status)
app.command()(redrive)
app.command()(config)
app.command()(schema)
app.add_typer(history, name="history")


def main() -> None:
    try:
        app(prog_name="douse")
    except (UserError, ModelError, OSError) as error:
        print(f"douse: {error}", file=sys.stderr)
        sys.exit(2)
