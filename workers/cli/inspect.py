"""The commands that only look: at the settings, the messages' shapes and the services."""

import json
from enum import StrEnum
from typing import Annotated

import typer
from pydantic import TypeAdapter

from ...schemas.comment import Comment
from ...schemas.decision import Decision
from ...schemas.environment import as_variables, load_settings, variable_name
from ...schemas.errors import UserError
from ...schemas.escalation import Escalation
from ...schemas.verdict import Verdict
from ..core.fallback import load_chosen
from ..core.history.redis_store import RedisStore
from ..core.policy import Policy, require_labels
from ..stream import admin, group_status
from .options import Device, Json, Model


class Message(StrEnum):
    comment = "comment"
    verdict = "verdict"
    escalation = "escalation"
    decision = "decision"


def config(model: Model = None, device: Device = None, as_json: Json = False) -> None:
    """Print the settings in effect, the model's thresholds included. Secrets are masked."""
    settings = load_settings({"DOUSE_MODEL": model, "DOUSE_DEVICE": device})
    scorer = load_chosen(settings)
    require_labels(settings, scorer.labels, settings.model)
    variables = as_variables(settings) | {
        variable_name((action, label)): str(rules.get(label, "off"))
        for action, rules in Policy(settings, scorer.labels, scorer.thresholds).rules().items()
        for label in scorer.labels
    }
    if as_json:
        print(json.dumps(variables, indent=2))
    else:
        print("\n".join(f"{name}={value}" for name, value in variables.items()))


def schema(
    message: Annotated[Message | None, typer.Argument(help="Without one, all of them.")] = None,
) -> None:
    """Print the messages' JSON Schema."""
    schemas = {
        shape.__name__.lower(): TypeAdapter(shape).json_schema()
        for shape in (Comment, Verdict, Escalation, Decision)
    }
    print(json.dumps(schemas[message] if message else schemas, indent=2))


def status() -> None:
    """Check Kafka and Redis, and show the lag. Exits with 1 if either cannot serve."""
    settings = load_settings()
    failed = False
    try:
        with admin.reader(settings) as consumer:
            existing = consumer.topics()
            print(f"kafka   ok  {settings.kafka.brokers}")
            for _, topic in settings.topic_names:
                count = len(admin.partitions(consumer, topic)) if topic in existing else 0
                state = f"{count} partitions" if count else "missing: a worker creates it"
                print(f"topic   {topic}: {state}")
        if settings.topics.comments in existing:
            backlog = group_status.backlog(settings)
            note = " (it has committed nothing yet)" if backlog.is_new else ""
            print(f"lag     {backlog.records} comments for the group {settings.group}{note}")
            for loss in backlog.losses:
                print(f"LOST    {loss}")
    except UserError as error:
        print(f"kafka   FAILED  {error}")
        failed = True
    try:
        store = RedisStore(settings)
        risks = store.check()
        print(f"redis   ok  {store.address}")
        for risk in risks:
            print(f"warning Redis {risk}")
    except UserError as error:
        print(f"redis   FAILED  {error}")
        failed = True
    raise typer.Exit(failed)
