"""`douse rules`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from ...schemas.environment import load_settings
from ...schemas.errors import UserError
from ..core.rules.loading import EXAMPLE, load_rules

rules = typer.Typer(help="Check a file of house rules, or print an example.", no_args_is_help=True)


@rules.command()
def check(
    file: Annotated[Path | None, typer.Argument(help="Without it, DOUSE_RULES.")] = None,
) -> None:
    """Find any mistake in a rules file, and run the examples that its rules carry."""
    if not (path := file or load_settings().rules):
        raise UserError("name a rules file, or set DOUSE_RULES")
    loaded = load_rules(path).rules
    for rule in loaded:
        print(f"{rule.action:6}  {rule.name}{'  (shadow)' if rule.shadow else ''}")
    examples = sum(len(rule.must_match) + len(rule.must_not_match) for rule in loaded)
    print(f"{path} is valid. Rules: {len(loaded)}. Examples passed: {examples}.")


@rules.command()
def example() -> None:
    """Print a commented rules file to start from."""
    sys.stdout.buffer.write(EXAMPLE.read_bytes())
