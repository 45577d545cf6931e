"""The desk's decisions, and the escalations that they caused, in a Redis stream."""

import time
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import orjson

from ....schemas.decision import Decision
from ....schemas.escalation import Escalation
from ....schemas.wire import encode
from ..history.entries import as_datetime
from ..redis_client import reporting_failure
from .keys import DeskKeys

START = "0-0"
Reader = Literal["history", "kafka"]
_PAGE = 1000
# Of two servers that deliver the same page, only the first moves the cursor and adds escalations.
_ADVANCE = """
if (redis.call('HGET', KEYS[2], ARGV[1]) or '0-0') ~= ARGV[2] then return end
redis.call('HSET', KEYS[2], ARGV[1], ARGV[3])
for index = 4, #ARGV do redis.call('XADD', KEYS[1], '*', 'escalation', ARGV[index]) end
"""


class Page(NamedTuple):
    decisions: list[Decision]
    escalations: list[dict[str, Any]]
    cursor: str


class Feed(DeskKeys):
    def read(self, cursor: str = START) -> Page:
        """What came after `cursor`, and the cursor to go on from."""
        entries = self._call("xrange", "feed", f"({cursor}", "+", _PAGE)
        decisions = [_decision(fields) for _, fields in entries if b"decision" in fields]
        escalations = [orjson.loads(f[b"escalation"]) for _, f in entries if b"escalation" in f]
        return Page(decisions, escalations, entries[-1][0].decode() if entries else cursor)

    def readers(self) -> list[Reader]:
        """Kafka is one if it is named, or if a worker queues comments from the default broker."""
        named = "brokers" in self._settings.kafka.model_fields_set
        return ["history", "kafka"] if named or self._call("exists", "from_kafka") else ["history"]

    def deliver(
        self, reader: Reader, take: Callable[[list[Decision]], Sequence[Escalation]]
    ) -> None:
        """Gives `take` each decision that `reader` has not had, at least once."""
        if reader not in self.readers():
            return
        while (page := self.read(cursor := self._cursor(reader))).cursor != cursor:
            escalations = map(encode, take(page.decisions) if page.decisions else ())
            keys = (self._prefix + "feed", self._prefix + "cursors")
            with reporting_failure(self._client, self._settings):
                self._client.eval(_ADVANCE, 2, *keys, reader, cursor, page.cursor, *escalations)

    def undelivered_seconds(self) -> float:
        readers = self.readers()
        pending = [d.decided_at for r in readers for d in self.read(self._cursor(r)).decisions[:1]]
        return max((time.time() - at.timestamp() for at in pending if at), default=0.0)

    def trim(self) -> None:
        """Drops old entries, but none that a reader has yet to take."""
        taken = (int(self._cursor(reader).partition("-")[0]) for reader in self.readers())
        oldest = min(int((time.time() - self._memory) * 1000), *taken)
        self._call("xtrim", "feed", minid=max(oldest, 0), approximate=False)

    def forget(self, author_id: str) -> None:
        """Deletes an author's escalations, and takes their id off their comments' decisions.

        A stream's entry cannot be changed, and the platform may not have had it, so it is repeated.
        """
        cursor = START
        while entries := self._call("xrange", "feed", f"({cursor}", "+", _PAGE):
            for entry_id, fields in entries:
                message = orjson.loads(fields.get(b"decision") or fields[b"escalation"])
                if message["author_id"] == author_id:
                    if b"decision" in fields:
                        anonymous = encode(message | {"author_id": None})
                        self._call("xadd", "feed", fields | {b"decision": anonymous})
                    self._call("xdel", "feed", entry_id)
            cursor = entries[-1][0].decode()

    def _cursor(self, reader: Reader) -> str:
        return (self._call("hget", "cursors", reader) or START.encode()).decode()


def _decision(fields: dict[bytes, bytes]) -> Decision:
    decision = Decision.model_validate_json(fields[b"decision"])
    decision.decided_at = as_datetime(float(fields[b"at"]))
    return decision
