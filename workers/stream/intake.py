"""Sorts a fetch into comments, skipped events, decisions and dead letters."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from aiokafka import TopicPartition

from ...schemas.comment import BadMessage, Comment
from ...schemas.decision import Decision
from ...schemas.settings import Settings
from ..core.prepare.debezium import BadUpdate
from ..core.prepare.documents import Preparer, prepare_decision
from ..core.prepare.skips import Skip
from .dead_letters import dead_letter
from .framing import KEY_HEADER, VALUE_HEADER, Decoder
from .kafka_records import Fetched, Outgoing


@dataclass
class Intake:
    comments: list[Comment] = field(default_factory=list)
    skips: list[Skip] = field(default_factory=list)
    in_order: list[Comment | Skip] = field(default_factory=list)
    """Both of those, with the deletes that tombstones stand for."""
    decisions: list[Decision] = field(default_factory=list)
    dead: list[Outgoing] = field(default_factory=list)
    tombstones: int = 0
    arrivals: dict[TopicPartition, list[float]] = field(default_factory=lambda: defaultdict(list))
    """The records' timestamps, in epoch seconds."""


class RecordSorter:
    def __init__(self, settings: Settings, preparer: Preparer) -> None:
        self._decisions_topic = settings.topics.decisions
        self._preparer = preparer
        self._erases = settings.desk.enabled
        self._decode = Decoder(settings.registry).decode

    def sort(self, records: Sequence[Fetched]) -> Intake:
        """Raises RegistryUnavailable, after which it is safe to call again."""
        intake, decode, prepare = Intake(), self._decode, self._preparer.prepare
        record: Any = None

        def key() -> Any:  # of the record in hand
            return record.key and decode(record.key, record.headers, KEY_HEADER)

        for source, record in records:
            if (arrival := (record.timestamp or 0) / 1000) > 0:  # A producer may leave it as -1.
                intake.arrivals[source].append(arrival)
            if record.value is None:
                intake.tombstones += 1
                if self._erases and source.topic != self._decisions_topic:
                    intake.in_order.append(self._preparer.changes.read_tombstone(key))
                continue
            try:
                document = decode(record.value, record.headers)
                if source.topic == self._decisions_topic:
                    intake.decisions.append(prepare_decision(document, arrival))
                    continue
                intake.in_order.append(prepared := prepare(document, arrival, key))
                if isinstance(prepared, Skip):
                    intake.skips.append(prepared)
                else:
                    intake.comments.append(prepared)
            except BadMessage as error:
                intake.dead.append(_set_aside((source, record), error))
        return intake


def _set_aside(fetched: Fetched, error: BadMessage) -> Outgoing:
    key, value, headers = dead_letter(fetched, str(error))
    if isinstance(error, BadUpdate):
        value = json.dumps(error.event, default=str).encode()
        headers = [header for header in headers if header[0] != VALUE_HEADER]
    return key, value, headers
