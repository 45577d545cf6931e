"""Sorts a fetch into comments, decisions and dead letters."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from ...schemas.comment import BadMessage, Comment
from ...schemas.decision import Decision
from ...schemas.settings import Settings
from ...schemas.wire import decision_from, decode_comment, parse_json
from ..core.prepare.html import html_to_text
from .dead_letters import dead_letter
from .outbox import Output
from .records import Fetched, Record

_CLOCK_SKEW = timedelta(minutes=1)


@dataclass
class Intake:
    comments: list[Comment] = field(default_factory=list)
    decisions: list[Decision] = field(default_factory=list)
    dead: list[Output] = field(default_factory=list)
    tombstones: int = 0


def sort_records(records: Sequence[Fetched], settings: Settings) -> Intake:
    intake = Intake()
    paths, decisions, html = settings.fields.paths, settings.topics.decisions, settings.html
    future = datetime.now(UTC) + _CLOCK_SKEW
    for source, record in records:
        if record.value is None:
            intake.tombstones += 1
            continue
        try:
            if source.topic == decisions:
                decision = decision_from(parse_json(record.value))
                if decision.decided_at is None or decision.decided_at > future:
                    decision.decided_at = _arrival(record)
                intake.decisions.append(decision)
                continue
            comment = decode_comment(record.value, paths)
        except BadMessage as error:
            intake.dead.append(dead_letter((source, record), str(error)))
            continue
        # The record's own timestamp, unlike the clock, is the same when it is delivered again.
        if comment.created_at is None or comment.created_at > future:
            comment.created_at = _arrival(record)
        if comment.updated_at and comment.updated_at > future:
            comment.updated_at = _arrival(record)
        if html:
            comment.text = html_to_text(comment.text)
        intake.comments.append(comment)
    return intake


def _arrival(record: Record) -> datetime:
    now = time.time()
    stamped = (record.timestamp or 0) / 1000
    # A year or less is a timestamp that was never set, or was given in seconds.
    return datetime.fromtimestamp(stamped if 365 * 86400 < stamped < now else now, UTC)
