"""Entries and logs to and from Redis. append_and_read.lua describes the stored format."""

from collections.abc import Mapping
from operator import itemgetter

import orjson

from ....schemas.errors import UserError
from .entries import Entry, Evidence, Ruling, Strike
from .store import EntryLog

FORMAT = "1"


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
    """From a record's hash, to which this call wrote `added` entries."""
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
