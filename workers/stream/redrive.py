"""Sends dead letters back to their topics."""

from typing import NamedTuple

from kafka.structs import TopicPartition

from ...schemas.errors import UserError
from ...schemas.settings import Settings
from . import admin
from .dead_letters import HEADER_PREFIX


class Redriven(NamedTuple):
    sent: int
    truncated: list[str]
    """Where the originals are of the letters that could not be sent back."""


def send_back(settings: Settings) -> Redriven:
    """Sends each dead letter that was not yet redriven back to its topic, as it was."""
    sent, truncated = 0, []
    done: dict[TopicPartition, int] = {}
    inputs = (settings.topics.comments, settings.topics.decisions)
    with admin.reader(settings, f"{settings.group}.redrive") as consumer:
        with admin.publisher(settings) as send:
            for letter in admin.follow(consumer, [settings.topic_names.dead]):
                done[TopicPartition(letter.topic, letter.partition)] = letter.offset + 1
                source = {
                    name.removeprefix(HEADER_PREFIX): value.decode(errors="replace")
                    for name, value in letter.headers
                    if name.startswith(HEADER_PREFIX) and value
                }
                if source.get("topic") not in inputs:
                    raise UserError(
                        f"{letter.topic} holds a letter from {source.get('topic')!r}, which is "
                        "not an input topic: run redrive with the worker's DOUSE_TOPICS__*"
                    )
                if "truncated" in source:
                    truncated.append(
                        "{topic}, partition {partition}, offset {offset}".format(**source)
                    )
                    continue
                timestamp = int(source["timestamp"]) if source["timestamp"].isdecimal() else None
                send(
                    source["topic"],
                    letter.key,
                    letter.value,
                    headers=[(name, value or b"") for name, value in letter.headers[:-5]],
                    timestamp_ms=timestamp or None,
                )
                sent += 1
        if done:
            admin.commit(consumer, done)
    return Redriven(sent, truncated)
