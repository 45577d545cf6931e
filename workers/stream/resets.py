"""Finds committed offsets that Kafka's log no longer has, for the worker and for `status`."""

import time
from collections import Counter
from collections.abc import Iterable
from typing import Literal, NamedTuple, Self

from pydantic import BaseModel, ValidationError

_REMEMBERED_SECONDS = 7 * 86400
_EXPLANATIONS = {
    "deleted": "{lost} records of {topic} were deleted before they were read",
    "past_end": "the group's offset was past the end of {topic}, so it goes back to the start",
    "recreated": "{topic} was deleted and created again. What was unread in the old one is lost",
}


class TopicId(NamedTuple):
    """Unlike its name, it changes when a topic is deleted and created again."""

    cluster: str
    topic: str


class Reset(NamedTuple):
    """Why a partition went back, or forward, to the start of its log."""

    cause: Literal["deleted", "past_end", "recreated"]
    lost: int
    at: int


class CommitMetadata(BaseModel):
    """Committed with each offset, so that the next worker and `status` can read it."""

    topic_id: TopicId | None = None
    reset: Reset | None = None
    """The last, with the records lost in those before it."""

    @classmethod
    def parse(cls, text: str | None) -> Self:
        try:
            metadata = cls.model_validate_json(text or "{}")
        except ValidationError:  # Another program committed this offset.
            return cls()
        if metadata.reset and metadata.reset.at < time.time() - _REMEMBERED_SECONDS:
            metadata.reset = None
        return metadata

    def is_of_deleted_topic(self, present: TopicId | None) -> bool:
        """Offsets that were mirrored from another cluster are good, though the ids differ."""
        old = self.topic_id
        return bool(old and present and old.cluster == present.cluster and old != present)

    def updated(self, present: TopicId | None, reset: Reset | None) -> Self:
        if reset and self.reset:
            reset = reset._replace(lost=reset.lost + self.reset.lost)
        return type(self)(topic_id=present or self.topic_id, reset=reset or self.reset)


def find_reset(offset: int | None, start: int, *, recreated: bool, past_end: bool) -> Reset | None:
    now = int(time.time())
    if recreated:
        return Reset("recreated", 0, now)
    if offset is not None and offset < start:
        return Reset("deleted", start - offset, now)
    return Reset("past_end", 0, now) if past_end else None


def explain(resets: Iterable[tuple[str, Reset]]) -> list[str]:
    """A line for each topic and cause, from each partition's topic and reset."""
    totals: Counter[tuple[str, str]] = Counter()
    for topic, reset in resets:
        totals[topic, reset.cause] += 0
        if reset.lost:
            totals[topic, "deleted"] += reset.lost
    return [
        _EXPLANATIONS[cause].format(topic=topic, lost=lost)
        for (topic, cause), lost in sorted(totals.items())
    ]
