"""Sorts a fetch into comments, decisions and dead letters."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ...schemas.comment import BadMessage, Comment
from ...schemas.decision import Decision
from ...schemas.settings import Settings
from ...schemas.wire import parse_json
from ..core.prepare.documents import Preparer, prepare_decision
from .dead_letters import dead_letter
from .kafka_records import Fetched, Outgoing


@dataclass
class Intake:
    comments: list[Comment] = field(default_factory=list)
    decisions: list[Decision] = field(default_factory=list)
    dead: list[Outgoing] = field(default_factory=list)
    tombstones: int = 0


def sort_records(records: Sequence[Fetched], settings: Settings, preparer: Preparer) -> Intake:
    intake = Intake()
    for source, record in records:
        if record.value is None:
            intake.tombstones += 1
            continue
        try:
            document, arrival = parse_json(record.value), (record.timestamp or 0) / 1000
            if source.topic == settings.topics.decisions:
                intake.decisions.append(prepare_decision(document, arrival))
            else:
                intake.comments.append(preparer.comment(document, arrival))
        except BadMessage as error:
            intake.dead.append(dead_letter((source, record), str(error)))
    return intake
