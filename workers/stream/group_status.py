"""Where the consumer group stands, for start-up and for `douse status`."""

from datetime import UTC, datetime
from typing import NamedTuple

from kafka import KafkaAdminClient

from ...schemas.settings import Settings
from . import admin
from .resets import CommitMetadata, Reset, explain, find_reset


class Backlog(NamedTuple):
    records: int
    is_new: bool
    """The group has never committed an offset."""
    losses: list[str]
    """Offsets that Kafka's log no longer has, and those that a worker has lately had to reset."""


def backlog(settings: Settings, *, skip_if_new: bool = False) -> Backlog:
    """The comments that the group has yet to finish.

    A new group that is to start at the end commits the end now. Left to the worker's first
    commit, a crash before it would skip the comments that came in between.
    """
    with admin.connected(KafkaAdminClient, settings) as client:
        topic_ids = admin.input_topic_ids(client, settings)
    with admin.reader(settings, settings.group) as consumer:
        comments = admin.partitions(consumer, settings.topics.comments)
        inputs = comments + admin.partitions(consumer, settings.topics.decisions)
        # Read before the log's ends, which a busy group's offsets would otherwise pass.
        committed = {tp: found for tp in inputs if (found := consumer.committed(tp, metadata=True))}
        starts, ends = consumer.beginning_offsets(inputs), consumer.end_offsets(inputs)
        if skip_if_new and not committed:
            admin.commit(consumer, {tp: ends[tp] for tp in comments})
            return Backlog(0, True, [])
    offsets = dict(starts)
    present: list[tuple[str, Reset]] = []
    past: list[tuple[str, Reset]] = []
    for tp, (offset, text, _) in committed.items():
        metadata = CommitMetadata.parse(text)
        recreated = metadata.is_of_deleted_topic(topic_ids.get(tp.topic))
        if reset := find_reset(offset, starts[tp], recreated=recreated, past_end=offset > ends[tp]):
            present.append((tp.topic, reset))
        else:
            offsets[tp] = offset
        if metadata.reset:
            past.append((tp.topic, metadata.reset))
    last = datetime.fromtimestamp(max((reset.at for _, reset in past), default=0), UTC)
    losses = explain(present) + [f"{line} (by {last:%Y-%m-%d %H:%M} UTC)" for line in explain(past)]
    return Backlog(sum(max(0, ends[tp] - offsets[tp]) for tp in comments), not committed, losses)
