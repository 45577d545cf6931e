"""Records that cannot be read: how they are set aside, limited and sent back."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from kafka.structs import TopicPartition

from ...schemas.errors import UserError
from ...schemas.settings import Settings
from . import admin
from .outbox import Output
from .records import Fetched

_OWN = "douse."
_TRUNCATED = "douse.truncated"
_WATCHED = 1000


def dead_letter(fetched: Fetched, cause: str) -> Output:
    (topic, partition), record = fetched
    source = {
        "topic": topic,
        "partition": partition,
        "offset": record.offset,
        "timestamp": record.timestamp,
        "cause": cause,
    }
    ours = [(_OWN + name, str(value).encode()) for name, value in source.items()]
    return record.key, record.value, [*record.headers, *ours]


def truncate(letter: Output) -> Output:
    """For a topic too small for the whole record. The headers still say where the original is."""
    key, value, headers = letter
    if headers[-1][0] == _TRUNCATED:
        return letter
    return key and key[:1000], value and value[:1000], [*headers[-5:], (_TRUNCATED, b"true")]


class FloodGuard:
    """Stops a worker that would set aside a whole topic, as under a wrong field mapping."""

    def __init__(self, max_share: float | None) -> None:
        self._max_share = max_share
        self._recent: deque[tuple[int, int]] = deque()
        self._records = self._dead = 0

    def check(self, records: int, letters: Sequence[Output]) -> None:
        if self._max_share is None or not records:
            return
        self._recent.append((records, len(letters)))
        self._records += records
        self._dead += len(letters)
        while self._records - self._recent[0][0] >= _WATCHED:
            oldest = self._recent.popleft()
            self._records -= oldest[0]
            self._dead -= oldest[1]
        if letters and self._records >= _WATCHED and self._dead > self._max_share * self._records:
            cause = (letters[-1][2][-1][1] or b"").decode()
            raise UserError(
                f"{self._dead} of the last {self._records} records cannot be read ({cause}). "
                "Check DOUSE_FIELDS__*, or set DOUSE_DEAD__MAX_SHARE=off to dead-letter them all"
            )


class Redriven(NamedTuple):
    sent: int
    truncated: list[str]
    """Where the originals are of the letters that could not be sent back."""


def redrive(settings: Settings) -> Redriven:
    """Sends each dead letter that was not yet redriven back to its topic, as it was."""
    sent, truncated = 0, []
    done: dict[TopicPartition, int] = {}
    inputs = (settings.topics.comments, settings.topics.decisions)
    with admin.reader(settings, f"{settings.group}.redrive") as consumer:
        with admin.publisher(settings) as send:
            for letter in admin.follow(consumer, [settings.topic_names.dead]):
                done[TopicPartition(letter.topic, letter.partition)] = letter.offset + 1
                source = {
                    name.removeprefix(_OWN): value.decode(errors="replace")
                    for name, value in letter.headers
                    if name.startswith(_OWN) and value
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
                timestamp = int(source["timestamp"])
                send(
                    source["topic"],
                    letter.key,
                    letter.value,
                    headers=[(name, value or b"") for name, value in letter.headers[:-5]],
                    timestamp_ms=timestamp if timestamp > 0 else None,
                )
                sent += 1
        if done:
            admin.commit(consumer, done)
    return Redriven(sent, truncated)
