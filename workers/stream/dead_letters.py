"""Records that cannot be read: how they are set aside, and how many may be."""

from collections import deque
from collections.abc import Sequence

from ...schemas.errors import UserError
from .kafka_records import Fetched, Outgoing

HEADER_PREFIX = "douse."
_TRUNCATED = "douse.truncated"
_WATCHED = 1000


def dead_letter(fetched: Fetched, cause: str) -> Outgoing:
    (topic, partition), record = fetched
    source = {
        "topic": topic,
        "partition": partition,
        "offset": record.offset,
        "timestamp": record.timestamp or -1,
        "cause": cause,
    }
    ours = [(HEADER_PREFIX + name, str(value).encode()) for name, value in source.items()]
    return record.key, record.value, [*record.headers, *ours]


def truncate(letter: Outgoing) -> Outgoing:
    """For a topic too small for the whole record. The headers still say where the original is."""
    key, value, headers = letter
    if headers[-1][0] == _TRUNCATED:
        return letter
    return key and key[:1000], value and value[:1000], [*headers[-5:], (_TRUNCATED, b"true")]


class DeadLetterLimit:
    """Stops a worker that would set aside a whole topic, as under a wrong field mapping."""

    def __init__(self, max_share: float | None) -> None:
        self._max_share = max_share
        self._recent: deque[tuple[int, int]] = deque()
        self._records = self._dead = 0

    def check(self, records: int, letters: Sequence[Outgoing]) -> None:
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
