"""`douse history`: an author's record in Redis."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple

import typer
from pydantic import TypeAdapter, ValidationError

from ...schemas.comment import Time
from ...schemas.decision import Decision
from ...schemas.environment import load_settings
from ...schemas.errors import UserError
from ...schemas.settings import Settings
from ...schemas.wire import encode
from ..core.history.entries import Strike
from ..core.history.escalator import Escalator
from ..core.history.export import export_record
from ..core.history.redis_store import RedisStore
from ..display import describe_escalation, printable
from ..stream.admin import publisher
from .options import Json

history = typer.Typer(help="Show or change an author's record.", no_args_is_help=True)

Community = Annotated[
    str | None, typer.Option(help="The comment's community, where its id alone is ambiguous.")
]
Publish = Annotated[bool, typer.Option(help="Send a change of level to the escalations topic.")]


class Found(NamedTuple):
    author_id: str
    strike: Strike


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
def uphold(author: str, comment: str, community: Community = None, publish: Publish = True) -> None:
    """Confirm a strike, so that it earns its points."""
    _rule("uphold", _strikes_of(author, comment, community), publish)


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
    publish: Publish = True,
) -> None:
    """Withdraw one comment's strike or, after a bad deploy, all of one model or time range."""
    if bool(comment) == bool(model or since or until):
        raise UserError("give either AUTHOR and COMMENT, or any of --model, --since and --until")
    start, end = _parse_time("--since", since) or 0, _parse_time("--until", until) or float("inf")
    if author and comment:
        found = _strikes_of(author, comment, community)
    else:
        found = [
            one
            for one in _strikes(author, community)
            if start <= one.strike.time < end
            and model in (None, one.strike.model, one.strike.model.partition("@")[0])
        ]
    _rule("pardon", found, publish)


@history.command()
def forget(author: str) -> None:
    """Erase all that Redis holds on an author."""
    _, store = _open()
    print(f"Erased {store.forget(author)} records.")


@cache
def _open() -> tuple[Settings, RedisStore]:

    settings = load_settings()
    return settings, RedisStore(settings)


def _parse_time(flag: str, text: str | None) -> float | None:

    try:
        return None if text is None else TypeAdapter(Time).validate_python(text).timestamp()
    except ValidationError:
        raise UserError(f"{flag} needs a time such as 2026-05-01 or 2026-05-01T12:00Z") from None


def _strikes(author_id: str | None, community: str | None) -> Iterator[Found]:

    _, store = _open()
    for author, log in store.records(author_id):
        for _, entry in log.entries:
            if isinstance(entry, Strike) and community in (None, entry.comment[0]):
                yield Found(author.id, entry)


def _strikes_of(author: str, comment: str, community: str | None) -> list[Found]:
    found = [one for one in _strikes(author, community) if one.strike.comment[1] == comment]
    if not found:
        raise UserError(f"{author!r} has no strike for the comment {comment!r}")
    if len(communities := sorted({one.strike.comment[0] for one in found})) > 1:
        raise UserError(f"{comment!r} is in each of {communities}: choose with --community")
    return found


def _rule(decision: Literal["uphold", "pardon"], found: Sequence[Found], publish: bool) -> None:

    decisions = [
        Decision(
            decision=decision,
            id=strike.comment[1],
            community=strike.comment[0] or None,
            author_id=author_id,
            text_digest=strike.digest,
            decided_at=None,
        )
        for author_id, strike in found
    ]
    settings, store = _open()
    with publisher(settings) if publish else nullcontext() as send:
        for start in range(0, len(decisions), 1000):
            # A new one never prunes, so a second try publishes what the first could not.
            escalator = Escalator(store, settings.escalation)
            for escalation in escalator.decide(decisions[start : start + 1000]):
                print(describe_escalation(escalation))
                if send:
                    key = escalation["author_id"].encode()
                    send(settings.topic_names.escalations, key, encode(escalation))
    done = "Upheld" if decision == "uphold" else "Pardoned"
    print(f"{done} {len(decisions)} strikes.", file=sys.stderr)


def _describe(record: dict[str, Any]) -> Iterator[str]:
    place = f" in {record['community']}" if record["community"] else ""
    lapse = f", until {record['lapses_at']:%Y-%m-%d %H:%M} UTC" if record["lapses_at"] else ""
    standing = "{points:g} points, level {level}".format_map(record)
    yield f"{record['author_id']}{place}: {standing}{lapse}"
    for strike in record["strikes"]:
        rules = ", ".join("{action}.{label} {score:.2f}".format_map(e) for e in strike["evidence"])
        notes = [strike["decision"], strike["points"] and not strike["counted"] and "not counted"]
        parts = [
            f"  {strike['at']:%Y-%m-%d %H:%M}",
            "/".join(filter(None, (strike["community"], strike["id"]))),
            f"{strike['points']:g} points",
            rules,
            *(f"({note})" for note in notes if note),
        ]
        yield "  ".join(parts)
