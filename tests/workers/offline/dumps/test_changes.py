"""A saved topic of Debezium's events reads as the worker reads it."""

import csv
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from douse.workers.core.prepare.debezium import PLACEHOLDER
from douse.workers.core.prepare.documents import Preparer
from douse.workers.core.prepare.skips import Skip
from douse.workers.offline.dumps import Row
from support.changes import COLUMNS, NOW, event, flattened, key_only, mongo_event, row, wrapped

EVENTS = [
    event("r", None, row(updated=NOW)),
    event("d", key_only(2)),
    event("u", row(), row(likes=1)),
    event("u", row(), row(body="new")),
    event("u", None, row(body=PLACEHOLDER)),
]
DOCUMENT = row(user_id={"$numberLong": "7"}, created_at={"$date": NOW * 1000})
DOCUMENT["_id"] = {"$oid": f"{DOCUMENT.pop('id'):024}"}
MONGO = [mongo_event("c", DOCUMENT), mongo_event("u", DOCUMENT, {"likes": 1}), mongo_event("d")]
FLAT = [flattened(each) for each in EVENTS]


def as_lines(events):
    return "\n".join(map(json.dumps, events))


def as_csv(rows):
    writer = csv.DictWriter(file := io.StringIO(), [*rows[0]], extrasaction="ignore")
    writer.writeheader()
    writer.writerows(rows)
    return file.getvalue()


def as_parquet(rows):
    pq.write_table(pa.Table.from_pylist(rows), file := io.BytesIO())
    return file.getvalue()


def read(dump):
    return [each.comment if type(each) is Row else each.reason for each in dump]


@pytest.mark.parametrize("fields", [{}, {"text": "payload.after.body"}])
@pytest.mark.parametrize(
    ("events", "save"),
    [
        *((events, as_lines) for events in (EVENTS, [*map(wrapped, EVENTS)], FLAT, MONGO)),
        (EVENTS, json.dumps),
        (FLAT, as_csv),
        (FLAT, as_parquet),
    ],
)
def test_events_read_as_in_the_worker(dump_of, events, save, fields):
    live = [Preparer(COLUMNS).prepare(each) for each in events]
    expected = [each.reason if isinstance(each, Skip) else each for each in live]
    assert read(dump_of(save(events), **fields)) == expected


def test_tombstones_labels_and_the_source(dump_of):
    events = [event("c", None, row(status="removed")), event("d", key_only(1)), None]
    first, *rest = dump_of(as_lines(events), decision="status", community="source.db")
    assert (first.comment.community, first.labels) == ("site", {"decision": 1.0})
    assert read(rest) == ["deleted", "tombstone"]
