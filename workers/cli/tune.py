"""`douse tune`: choose thresholds, and see what a change would do, from a replay's scores."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ...schemas.errors import UserError
from .options import Json

if TYPE_CHECKING:
    from ...schemas.settings import Settings
    from ..offline.replay.stored import Stored
    from ..offline.tuning.choosing import Choice

_GOALS = "precision=95%, recall=80%, f1 or budget=2%"


def tune(
    verdicts: Annotated[Path, typer.Argument(help="The output of `douse replay`.")],
    review: Annotated[
        str | None, typer.Option(metavar="GOAL", help=f"What the review rules aim at: {_GOALS}.")
    ] = None,
    block: Annotated[
        str | None, typer.Option(metavar="GOAL", help="What the block rules aim at, likewise.")
    ] = None,
    what_if: Annotated[
        Path | None, typer.Option(help="An env file to try on top of the present settings.")
    ] = None,
    against: Annotated[
        Path | None, typer.Option(help="An earlier replay of the same comments to compare with.")
    ] = None,
    report: Annotated[Path | None, typer.Option(help="An HTML page to write as well.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier report.")] = False,
    as_json: Json = False,
) -> None:
    """Choose thresholds, or see what a change would do, from a replay's stored scores."""
    from ...schemas.environment import load_settings
    from ..offline.replay.files import check_outputs
    from ..offline.replay.stored import Stored
    from ..offline.report.page import write_report
    from ..offline.tuning.comparing import compare
    from ..offline.tuning.judging import as_replayed, judge

    has_goal = review is not None or block is not None
    if not (has_goal or what_if or against or report):
        raise UserError(
            f"pass --review or --block with a goal ({_GOALS}), --what-if, --against or --report"
        )
    if against and (has_goal or what_if):
        raise UserError("--against compares two replays as they ran: it takes no goal or --what-if")
    present, stored = load_settings(), Stored(verdicts)
    earlier = Stored(against) if against else None
    if report:
        inputs = [*stored.files, *(earlier.files if earlier else ()), what_if]
        check_outputs([report], [path for path in inputs if path and path.exists()], force=force)
    proposed = _proposed(what_if, present, stored) if what_if else present
    proposed, choices = _tuned(stored, proposed, {"block": block, "review": review})
    judged = judge(stored, proposed) if report or not earlier else None
    comparison = None
    if earlier:
        comparison = compare(as_replayed(earlier), as_replayed(stored))
    elif judged and (has_goal or what_if or as_json):
        comparison = compare(judge(stored, present), judged)
    if comparison:
        _tell(stored, present, choices, comparison, as_json=as_json)
    if report and judged:
        write_report(report, judged, comparison)


def _proposed(path: Path, present: "Settings", stored: "Stored") -> "Settings":
    from ...schemas.environment import load_settings, read_env_file

    if not path.exists():
        raise UserError(f"there is no file {path}")
    proposed = load_settings(read_env_file(path))
    if proposed.model not in (present.model, stored.summary.model.setting):
        raise UserError(
            f"{path} changes DOUSE_MODEL: replay with that model, then compare with --against"
        )
    return proposed


def _tuned(
    stored: "Stored", settings: "Settings", goals: dict[str, str | None]
) -> tuple["Settings", list["Choice"]]:
    """`block` comes first, because it decides which comments are left to review."""
    from ..offline.tuning.choosing import choose, with_thresholds
    from ..offline.tuning.goals import Goal

    parsed = {action: Goal.parse(text) for action, text in goals.items() if text is not None}
    if parsed and not stored.rows:
        raise UserError(f"{stored.path} has no comments to tune on")
    choices: list[Choice] = []
    for action, goal in parsed.items():
        for choice in choose(stored, settings, action, goal):
            settings = with_thresholds(settings, action, choice.thresholds)
            choices.append(choice)
    return settings, choices


def _tell(
    stored: "Stored",
    present: "Settings",
    choices: list["Choice"],
    comparison: dict[str, Any],
    *,
    as_json: bool,
) -> None:
    from rich.console import Console

    from ..display import printable
    from ..offline.tuning.telling import (
        choices_table,
        chosen_variables,
        comparison_tables,
        env_line,
    )
    from ..terminal import say

    model, variables = stored.summary.model, chosen_variables(choices)
    if variables and model.setting != present.model:
        variables = {"DOUSE_MODEL": model.setting} | variables
    if as_json:
        rules = [choice._asdict() for choice in choices]
        print(json.dumps({"variables": variables, "rules": rules, **comparison}, indent=2))
    else:
        # With a goal, stdout is left to the lines for .env.
        stream = sys.stderr if choices else sys.stdout
        console = Console(file=stream, width=None if stream.isatty() else 200, highlight=False)
        if choices:
            console.print(choices_table(choices))
        for table in comparison_tables(comparison):
            console.print(table)
        if variables:
            # The empty line parts it from a file that it is appended to.
            print(f"\n# Chosen for {printable(model.name)} on {stored.rows:,} comments")
            print(*(env_line(*variable) for variable in variables.items()), sep="\n")
    for warning in dict.fromkeys(choice.warning for choice in choices if choice.warning):
        say(f"Warning: {warning}")
