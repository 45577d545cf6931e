"""Debezium's events, in the shapes that its Postgres connector and MongoDB's give them."""

import json
import time

NOW = int(time.time())
YEAR_AGO = NOW - 365 * 86400
COLUMNS = {"text": "body", "author_id": "user_id", "community": "forum"}
COLUMN_SETTINGS = {f"DOUSE_FIELDS__{name.upper()}": column for name, column in COLUMNS.items()}


def row(id=1, body="fine", created=YEAR_AGO, updated=None, **columns):
    """Times are in microseconds, as for a `timestamp` column."""
    times = {"created_at": created * 10**6, "updated_at": (updated or created) * 10**6}
    return {"id": id, "body": body, "user_id": 7, "forum": "news", **times, **columns}


def key_only(id, **columns):
    """A delete's row under the default replica identity: NOT NULL columns are filled in."""
    filled = {"body": "", "user_id": 0, "forum": "", "created_at": 0, "updated_at": None}
    return {"id": id, **filled, **columns}


def event(op, before=None, after=None, at=NOW, **more):
    source = {"connector": "postgresql", "db": "site", "table": "comments", "ts_ms": at * 1000}
    envelope = {"before": before, "after": after, "source": source, "transaction": None}
    return {**envelope, "op": op, "ts_ms": at * 1000 + 500, **more}


def wrapped(payload):
    return {"schema": {"type": "struct", "fields": [], "optional": False}, "payload": payload}


def flattened(envelope, fields=("__op", "__deleted")):
    op = envelope["op"]
    added = {"__op": op, "__deleted": str(op == "d").lower()}
    return envelope["before" if op == "d" else "after"] | {name: added[name] for name in fields}


def mongo_event(op, after=None, updated=None, removed=None, before=None):
    update = {"removedFields": removed, "updatedFields": json.dumps(updated or {})}
    return event(
        op,
        before and json.dumps(before),
        after and json.dumps(after),
        updateDescription=update if updated or removed else None,
    )
