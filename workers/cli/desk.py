"""`douse desk`: who may sign in to the moderators' desk, and what they have ruled."""

import sys
from typing import Any

import typer

from ...schemas.environment import load_settings
from ...schemas.errors import UserError
from ...schemas.settings import Settings
from ...schemas.wire import encode
from ..core.redis_client import connect
from ..core.review.queue import ReviewQueue
from ..core.review.tokens import SignInTokens, is_name

desk = typer.Typer(help="Let moderators in, and export their rulings.", no_args_is_help=True)


@desk.command()
def add(name: str) -> None:
    """Print a new token for a moderator. Any that they had stops working."""
    if not is_name(name):
        raise UserError("a name is 1 to 200 printable characters, with no space at either end")
    print(SignInTokens(*_open()).issue(name))
    print(f"{name} signs in at /desk with that token. It is not shown again.", file=sys.stderr)


@desk.command()
def revoke(name: str) -> None:
    """End a moderator's token, and sign them out everywhere."""
    if not (is_name(name) and SignInTokens(*_open()).revoke(name)):
        raise UserError(f"{name!r} has no token: see `douse desk list`")


@desk.command("list")
def list_moderators() -> None:
    """Print the moderators who have a token."""
    for name in SignInTokens(*_open()).names():
        print(name)


@desk.command()
def export() -> None:
    """Print the rulings as JSON Lines, with their texts, for `train` and `tune`."""
    count = 0
    for item, ruling in ReviewQueue(*_open()).ruled():
        assert ruling
        comment, upheld = item.comment, ruling["decision"] == "uphold"
        row = {
            "id": comment.id,
            "text": comment.text,
            "text_format": "plain",
            "text_digest": item.text_digest,
            "community": comment.community,
            "created_at": comment.created_at,
            "decision": ruling["decision"],
        }
        # Only a label that the moderator chose: the model's own would teach it nothing.
        labels = {ruling["label"]: 1} if upheld and "label" in ruling else {}
        sys.stdout.buffer.write(encode(row | labels) + b"\n")
        count += 1
    print(f"Exported {count:,} rulings.", file=sys.stderr)


def _open() -> tuple[Any, Settings]:
    settings = load_settings()
    return connect(settings), settings
