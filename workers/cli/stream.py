"""The commands that work on Kafka's topics."""

import os
import sys
from typing import Annotated

import orjson
import typer

from ...models.scorer import ModelError
from ...schemas.environment import load_settings
from ...schemas.errors import UserError
from ..display import describe_escalation, describe_verdict
from ..observe.logs import configure_logging
from ..stream import admin
from ..stream.redrive import send_back
from ..stream.worker import run_worker
from .options import Device, Json, Model


def worker(model: Model = None, device: Device = None) -> None:
    """Moderate the comments on Kafka until stopped."""
    settings = load_settings({"DOUSE_MODEL": model, "DOUSE_DEVICE": device})

    configure_logging(settings.log)
    try:
        code = run_worker(settings)
    except (UserError, ModelError) as error:
        print(f"douse: {error}", file=sys.stderr)
        code = 2
    sys.stderr.flush()
    os._exit(code)  # A thread may be stuck in a call to a dead service, or in the model.


def tail(
    from_start: Annotated[
        bool, typer.Option("--from-start", help="Begin with the oldest.")
    ] = False,
    follow: Annotated[bool, typer.Option(help="Wait for more.")] = True,
    flagged: Annotated[bool, typer.Option("--flagged", help="Leave out what was allowed.")] = False,
    as_json: Json = False,
) -> None:
    """Watch verdicts and escalations."""
    settings = load_settings()
    topics = settings.topic_names
    with admin.reader(settings) as consumer:
        for record in admin.follow(
            consumer,
            [topics.results, topics.escalations],
            from_end=follow and not from_start,
            forever=follow,
        ):
            describe = describe_verdict if record.topic == topics.results else describe_escalation
            try:
                message = orjson.loads(record.value)
                line = record.value.decode() if as_json else describe(message)
            except (ValueError, LookupError, TypeError):
                print(f"{record.topic}: offset {record.offset} is not douse's", file=sys.stderr)
                continue
            if not (flagged and message.get("action") == "allow"):
                print(line, flush=True)


def redrive() -> None:
    """Send dead letters back to their topic, once their cause is fixed."""
    sent, truncated = send_back(load_settings())
    for source in truncated:
        print(f"Too large to have been kept whole. The original is at {source}.", file=sys.stderr)
    print(f"Sent {sent} dead letters back.")
