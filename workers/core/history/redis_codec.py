"""Entries and logs to and from Redis. append_and_read.lua describes the stored format."""

from collections import OrderedDict
from collections.abc import Mapping
from operator import itemgetter

import orjson

from ....schemas.errors import UserError
from .entries import Entry, Evidence, Ruling, Strike
from .store import EntryLog

FORMAT = "1"

_CACHED_BYTES = 5 * 2**20
"""As stored. Unpacked, they take about five times that."""
_OVERHEAD_BYTES = 500


class LogCache:
    """Spares parsing a record that is unchanged since the last batch."""

    def __init__(self) -> None:
        self._logs: OrderedDict[bytes, tuple[bytes, EntryLog]] = OrderedDict()
        self._size = 0

    def unpack(self, key: bytes, lines: bytes, added: int) -> EntryLog:
        """`lines` has the hash's names and values in turn. This call wrote `added` entries."""
        if cached := self._logs.get(key):
            if cached[0] == lines and not added:
                self._logs.move_to_end(key)
                return cached[1]
            self._drop(key)
        flat = lines.split(b"\n")
        log = unpack(dict(zip(flat[::2], flat[1::2], strict=True)), added)
        if not added:
            self._logs[key] = lines, log
            self._size += len(lines) + _OVERHEAD_BYTES
            while self._size > _CACHED_BYTES:
                self._drop(next(iter(self._logs)))
        return log

    def _drop(self, key: bytes) -> None:
        self._size -= len(self._logs.pop(key)[0]) + _OVERHEAD_BYTES


def as_json(value: object) -> str:
    return orjson.dumps(value, default=list).decode()


def pack(entry: Entry) -> dict[str, object]:
    fields = entry._asdict()
    if isinstance(entry, Strike):
        fields["evidence"] = [item[:4] if item.points is None else item for item in entry.evidence]
    else:
        fields = {name: v for name, v in fields.items() if v is not None or name == "digest"}
    return {"id": entry.id, "time": entry.time, "json": as_json(fields)}


def unpack(fields: Mapping[bytes, bytes], added: int = 0) -> EntryLog:
    if fields.get(b"format") != FORMAT.encode():
        raise UserError("Redis holds a record from a newer douse: upgrade this one")
    entries = [_numbered(value) for name, value in fields.items() if name[:2] == b"e:"]
    entries.sort(key=itemgetter(0))
    return EntryLog(entries, int(fields.get(b"last", 0)) - added, float(fields.get(b"floor", 0)))


def _numbered(stored: bytes) -> tuple[int, Entry]:
    number, _, payload = stored.partition(b" ")
    fields = orjson.loads(payload)
    comment, digest, when = tuple(fields["comment"]), fields["digest"], fields["time"]
    if "decision" in fields:
        details = fields["decision"], fields.get("label"), fields.get("moderator")
        return int(number), Ruling(comment, digest, when, *details)
    evidence = tuple(Evidence(*item) for item in fields["evidence"])
    return int(number), Strike(comment, digest, when, fields["edited"], fields["model"], evidence)
