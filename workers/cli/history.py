"""`douse history`: an author's record in Redis."""

import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from functools import cache
from operator import itemgetter
from typing import Annotated, Any

import typer

from ...schemas.decision import DecisionKind
from ...schemas.environment import load_settings
from ...schemas.errors import UserError
from ...schemas.settings import Settings
from ...schemas.verdict import Label
from ...schemas.wire import encode
from ..core.history.escalator import Escalator
from ..core.history.export import export_record
from ..core.history.redis_store import RedisStore
from ..core.history.selection import StrikeFilter, Target, strikes_to_pardon, texts_of
from ..core.prepare.times import read_time
from ..core.review.queue import ReviewQueue
from ..core.rules.redis_counts import RedisCounts
from ..display import describe_escalation, plural, printable
from ..stream.admin import publisher
from .options import Json

history = typer.Typer(help="Show or change an author's record.", no_args_is_help=True)

Community = Annotated[
    str | None, typer.Option(help="The comment's community, where its id alone is ambiguous.")
]
Publish = Annotated[bool, typer.Option(help="Send a change of level to the escalations topic.")]

_DONE = {"uphold": "Upheld", "pardon": "Pardoned", "undo": "Undid the decisions on"}
_LEFT = {"upheld": "as moderators upheld them", "rule": "as your rules gave them points"}


@history.command()
def show(
    author: str,
    at: Annotated[str | None, typer.Option(help="Count points at this time, not now.")] = None,
    as_json: Json = False,
) -> None:
    """Print all that Redis holds on an author."""
    settings, store = _open()
    when = _parse_time("--at", at) or time.time()
    records = [export_record(*found, settings.escalation, when) for found in store.records(author)]
    if as_json:
        print(encode({"author_id": author, "records": records}).decode())
    elif not records:
        print(printable(f"{author} has no record."))
    else:
        print("\n".join(printable(line) for record in records for line in _describe(record)))


@history.command()
def uphold(
    author: str,
    comment: str,
    community: Community = None,
    label: Annotated[
        Label | None, typer.Option(help="What the comment was. Needed if it is no strike.")
    ] = None,
    publish: Publish = True,
) -> None:
    """Confirm a strike, or correct a miss, so that it earns its points."""
    miss = [Target(author, (community or "", comment), None)] if label else []
    targets = _texts_of(author, comment, community, miss, hint=": say what it was with --label")
    _decide("uphold", targets, publish, label)


@history.command()
def pardon(
    author: Annotated[str | None, typer.Argument()] = None,
    comment: Annotated[str | None, typer.Argument()] = None,
    community: Community = None,
    model: Annotated[
        str | None, typer.Option(help="Every strike by this model: NAME or NAME@HASH.")
    ] = None,
    since: Annotated[str | None, typer.Option(help="Every strike from this time on.")] = None,
    until: Annotated[str | None, typer.Option(help="Every strike before this time.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List the strikes, and change nothing.")
    ] = False,
    publish: Publish = True,
) -> None:
    """Withdraw one comment's strike or, after a bad deploy, all of one model or time range."""
    if bool(comment) == bool(model or since or until):
        raise UserError("give either AUTHOR and COMMENT, or any of --model, --since and --until")
    start, end = _parse_time("--since", since) or 0, _parse_time("--until", until) or float("inf")
    if author and comment:
        targets, left = _texts_of(author, comment, community), Counter[str]()
    else:
        settings, store = _open()
        wanted = StrikeFilter(model, community, start, end)
        targets, left = strikes_to_pardon(store.records(author), settings.escalation, wanted)
    if dry_run or not comment:
        authors = len({target.author_id for target in targets})
        plan = f"{plural(len(targets), 'strike')} of {plural(authors, 'author')}"
        plan += "".join(f"; {left[why]} stay, {_LEFT[why]}" for why in _LEFT if left[why])
        print(f"{'Would pardon' if dry_run else 'Pardoning'} {plan}.", file=sys.stderr)
    if not dry_run:
        _decide("pardon", targets, publish)
        return
    for target in sorted(targets, key=lambda target: target[:2]):
        print(printable(f"{target.author_id}  {'/'.join(filter(None, target.comment))}"))


@history.command()
def undo(author: str, comment: str, community: Community = None, publish: Publish = True) -> None:
    """Put a comment back as if nobody had ruled on it."""
    _decide("undo", _texts_of(author, comment, community), publish)


@history.command()
def forget(author: str) -> None:
    """Erase an author's records, their comments on the desk, and the rules' counts of them."""
    settings, store = _open()
    # Whatever DOUSE_DESK__ENABLED says here: it may be on for the workers, or have been.
    comments = ReviewQueue(store.client, settings).forget(author)
    RedisCounts(store.client, settings).forget(author)
    also = f" and {plural(comments, 'comment')} on the desk" if comments else ""
    print(f"Erased {plural(store.forget(author), 'record')}{also}.")


@cache
def _open() -> tuple[Settings, RedisStore]:
    settings = load_settings()
    return settings, RedisStore(settings)


def _parse_time(flag: str, text: str | None) -> float | None:
    if text is None:
        return None
    with suppress(ValueError):
        if when := read_time(text):
            return when.timestamp()
    raise UserError(f"{flag} needs a time such as 2026-05-01 or 2026-05-01T12:00Z")


def _texts_of(
    author: str,
    comment: str,
    community: str | None,
    otherwise: list[Target] | None = None,
    hint: str = "",
) -> list[Target]:
    settings, store = _open()
    targets = texts_of(store.records(author), settings.escalation, comment)
    targets = [target for target in targets if community in (None, target.comment[0])]
    if len(communities := sorted({target.comment[0] for target in targets})) > 1:
        raise UserError(f"{comment!r} is in each of {communities}: choose with --community")
    if found := targets or otherwise:
        return found
    raise UserError(f"{author!r} has no strike for the comment {comment!r}{hint}")


def _decide(
    kind: DecisionKind, targets: Sequence[Target], publish: bool, label: Label | None = None
) -> None:
    settings, store = _open()
    with publisher(settings) if publish else nullcontext() as send:
        for start in range(0, len(targets), 1000):
            decisions = [target.decision(kind, label) for target in targets[start : start + 1000]]
            # A new Escalator never prunes, so a second try publishes what the first could not.
            for escalation in Escalator(store, settings.escalation).decide(decisions):
                print(describe_escalation(escalation))
                if send:
                    key = escalation["author_id"].encode()
                    send(settings.topic_names.escalations, key, encode(escalation))
            if settings.desk.enabled:
                ReviewQueue(store.client, settings).close(decisions)
    print(f"{_DONE[kind]} {plural(len(targets), 'strike')}.", file=sys.stderr)


def _describe(record: dict[str, Any]) -> Iterator[str]:
    place = f" in {record['community']}" if record["community"] else ""
    lapse = f", until {record['lapses_at']:%Y-%m-%d %H:%M} UTC" if record["lapses_at"] else ""
    standing = f"{plural(record['points'], 'point')}, level {record['level']}"
    yield f"{record['author_id']}{place}: {standing}{lapse}"
    misses = [decision for decision in record["decisions"] if decision["points"]]
    for entry in sorted([*record["strikes"], *misses], key=itemgetter("at")):
        evidence = entry.get("evidence", ())
        rules = ", ".join("{action}.{label} {score:.2f}".format_map(item) for item in evidence)
        notes = [entry["decision"], entry["points"] and not entry["counted"] and "not counted"]
        parts = [
            f"  {entry['at']:%Y-%m-%d %H:%M}",
            "/".join(filter(None, (entry["community"], entry["id"]))),
            plural(entry["points"], "point"),
            rules or entry["label"],
            *(f"({note})" for note in notes if note),
        ]
        yield "  ".join(parts)
