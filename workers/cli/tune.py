"""`douse tune`: choose thresholds, and see what a change would do, from a replay's scores."""

import json
import sys
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console

from ...schemas.environment import load_settings, read_env_file
from ...schemas.errors import UserError
from ...schemas.settings import Settings
from ..display import printable
from ..offline.dumps import parse_fields
from ..offline.replay.files import Files, check_outputs
from ..offline.replay.output import ReplayOutput
from ..offline.report.page import write_report
from ..offline.tuning.choosing import Choice, Tuner, with_thresholds
from ..offline.tuning.comparing import compare
from ..offline.tuning.goals import Goal
from ..offline.tuning.judging import as_replayed, judge
from ..offline.tuning.open_scores import open_scores
from ..offline.tuning.printing import choices_table, chosen_variables, comparison_tables, env_line
from ..process import collect_less_often
from ..terminal import say
from .options import Encoding, Json, Rows

_GOALS = "precision=95%, recall=80%, f1 or budget=2%"


def tune(
    verdicts: Annotated[
        Path, typer.Argument(help="The output of `douse replay`, or a file of labelled comments.")
    ],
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
    field: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=COLUMN", help="For a labelled file, as in decision=status."),
    ] = None,
    rows: Rows = None,
    encoding: Encoding = None,
    report: Annotated[Path | None, typer.Option(help="An HTML page to write as well.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier report.")] = False,
    as_json: Json = False,
) -> None:
    """Choose thresholds, or see what a change would do, from a replay or a labelled file."""
    has_goal = review is not None or block is not None
    if not (has_goal or what_if or against or report):
        raise UserError(
            f"pass --review or --block with a goal ({_GOALS}), --what-if, --against or --report"
        )
    if against and (has_goal or what_if):
        raise UserError("--against compares two replays as they ran: it takes no goal or --what-if")
    # `block` comes first, because it decides which comments are left to review.
    given = {"block": block, "review": review}
    goals = {action: Goal.parse(text) for action, text in given.items() if text is not None}
    if what_if and not what_if.exists():
        raise UserError(f"there is no file {what_if}")
    collect_less_often()
    present = load_settings()
    proposed = load_settings(read_env_file(what_if)) if what_if else present
    if report:
        beside = (Files.around(path) for path in (verdicts, against) if path)
        inputs = [what_if, *chain.from_iterable(beside)]
        check_outputs([report], [path for path in inputs if path and path.exists()], force=force)
    earlier = ReplayOutput(against) if against else None
    fields = parse_fields(field, rows, encoding)
    replay = ReplayOutput(verdicts) if against else open_scores(verdicts, present, fields)
    if proposed.model not in (present.model, replay.summary.model.setting):
        raise UserError(
            f"{what_if} changes DOUSE_MODEL: replay with that model, then compare with --against"
        )
    if proposed.rules not in (present.rules, Path(replay.summary.settings.get("DOUSE_RULES", ""))):
        raise UserError(
            f"{what_if} changes DOUSE_RULES: replay with those rules, then compare with --against"
        )
    proposed, choices = _tuned(replay, proposed, goals)
    judged = judge(replay, proposed) if report or not earlier else None
    comparison = None
    if earlier:
        comparison = compare(as_replayed(earlier), as_replayed(replay))
    elif judged and (has_goal or what_if or as_json):
        comparison = compare(judge(replay, present), judged)
    if comparison:
        _print_results(replay, present, choices, comparison, as_json=as_json)
    if report and judged:
        write_report(report, judged, comparison)


def _tuned(
    replay: ReplayOutput, settings: Settings, goals: dict[str, Goal]
) -> tuple[Settings, list[Choice]]:
    if goals and not replay.rows:
        raise UserError(f"{replay.path} has no comments to tune on")
    choices: list[Choice] = []
    for action, goal in goals.items():
        for choice in Tuner(replay, settings, action, goal).choose():
            settings = with_thresholds(settings, action, choice.thresholds)
            choices.append(choice)
    return settings, choices


def _print_results(
    replay: ReplayOutput,
    present: Settings,
    choices: list[Choice],
    comparison: dict[str, Any],
    *,
    as_json: bool,
) -> None:
    model, variables = replay.summary.model, chosen_variables(choices)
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
            print(f"\n# Chosen for {printable(model.name)} on {replay.rows:,} comments")
            print(*(env_line(*variable) for variable in variables.items()), sep="\n")
    for warning in dict.fromkeys(choice.warning for choice in choices if choice.warning):
        say(f"Warning: {warning}")
