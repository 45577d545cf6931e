"""Debezium's events and a schema registry, through real workers and servers."""

import json

import pytest
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField

import douse as library
from douse.workers.core.prepare.debezium import PLACEHOLDER
from douse.workers.core.redis_client import connect
from douse.workers.core.review.queue import Filter, ReviewQueue
from support.changes import COLUMN_SETTINGS, NOW, event, key_only, row, wrapped
from support.door import Door
from support.registry import RegistryServer, serialize, serializer_options
from support.scripted import SCRIPTED_WORKER, scripted_moderator

INSULT = "insult=0.95"
DESK = {"DOUSE_DESK__ENABLED": "true"}

ROW = {
    "type": "record",
    "name": "Value",
    "fields": [
        {"name": name, "type": ["null", "string" if isinstance(value, str) else "long"]}
        for name, value in row().items()
    ],
}
ENVELOPE = {
    "type": "record",
    "name": "Envelope",
    "fields": [
        {"name": "before", "type": ["null", ROW]},
        {"name": "after", "type": ["null", "Value"]},
        {"name": "op", "type": "string"},
        {"name": "ts_ms", "type": ["null", "long"]},
    ],
}
KEY = {"type": "record", "name": "Key", "fields": [{"name": "id", "type": "long"}]}


@pytest.fixture
def registry():
    with RegistryServer() as server:
        yield server


def avro(registry, schema, form="prefix"):
    return AvroSerializer(registry.client, json.dumps(schema), conf=serializer_options(form))


def queued(settings):
    queue = ReviewQueue(connect(settings), settings)
    items = queue.hold("tab", Filter("block"), 100).items
    queue.hold("tab", Filter("block"), 0)
    return sorted((item.comment.community, item.comment.id) for item in items)


def posts_and_deletes(text):
    """They leave 2 of `sport`, 3 and 4 on the desk."""
    posts = [row(id, text, NOW) for id in (1, 2, 3, 4)] + [row(2, text, NOW, forum="sport")]
    return [
        *(event("c", None, post) for post in posts),
        event("d", key_only(1)),
        event("d", posts[1]),
        event("d", posts[2]),
        event("c", None, posts[2]),
    ]


STILL_QUEUED = [("news", "3"), ("news", "4"), ("sport", "2")]


def test_skips_are_counted_and_stop_nothing(deployment):
    events = [event("d", row(id, "secret")) for id in range(1200)]
    events += [event("u", row(), row(likes=1)), event("u", None, row(body=PLACEHOLDER)), event("t")]
    events += [event("u", row(None, "secret"), row(None, "gone")), event("c", None, row(5, INSULT))]
    deployment.produce(map(wrapped, events), key="all")
    worker = deployment.start_worker(SCRIPTED_WORKER, **COLUMN_SETTINGS)
    assert [(v["id"], v["action"]) for v in deployment.read("results", 1)] == [("5", "block")]
    counts = {"deleted": 1200, "unchanged": 1, "placeholder": 1, "no_row": 1}
    worker.wait_for(
        lambda: counts == {r: worker.metric("douse_skipped_total", reason=r) for r in counts},
        "the counts",
    )
    [letter] = deployment.read("dead")
    assert (letter["before"], letter["after"]["body"]) == (None, "gone")


@pytest.mark.parametrize("snapshot", [False, True])
def test_removing_old_insults_suspends_nobody_but_writing_them_anew_does(snapshot):
    old = [row(n, INSULT, NOW - (365 + 40 * n) * 86400, NOW, status="removed") for n in range(8)]
    with scripted_moderator("auto", **COLUMN_SETTINGS) as moderator:
        removals = [event(op, None, each) for op in ("ru" if snapshot else "u") for each in old]
        assert moderator.moderate(removals).escalations == []
        edits = [event("u", each, each | {"body": f"{INSULT} again"}) for each in old]
        assert moderator.moderate(edits).escalations[-1]["new_level"] == "suspend"


def test_the_worker_erases_deleted_comments_from_the_desk(deployment):
    deployment.produce(posts_and_deletes(INSULT), key="all")
    deployment.start_worker(SCRIPTED_WORKER, **COLUMN_SETTINGS, **DESK)
    deployment.drain()
    assert queued(deployment.settings) == STILL_QUEUED
    deployment.produce([None], key=json.dumps(wrapped({"id": 4})))
    deployment.produce([None], key="3")  # an author, on a topic that is keyed as the docs advise
    deployment.drain()
    assert queued(deployment.settings) == [("news", "3"), ("sport", "2")]


def test_the_library_erases_them_too(deployment):
    env = deployment.env | COLUMN_SETTINGS | DESK
    with scripted_moderator("auto", **env) as moderator:
        verdicts, _ = moderator.moderate(posts_and_deletes(INSULT))
        assert [verdict["id"] for verdict in verdicts] == list("123423")
        assert moderator.moderate([event("d", key_only(4))], record=False).verdicts == []
    assert queued(deployment.settings) == STILL_QUEUED


def test_http_erases_them_and_says_what_it_skipped(deployment, tmp_path):
    env = {name: deployment.env[name] for name in ("DOUSE_REDIS__URL", "DOUSE_NAMESPACE")}
    with Door(tmp_path / "door", **env, **COLUMN_SETTINGS, **DESK) as door:
        answer = door.post("/v1/moderate?record=true", posts_and_deletes("idiot")).body
        assert [verdict["id"] for verdict in answer["verdicts"]] == list("123423")
        assert answer["skipped"] == [{"index": n, "reason": "deleted"} for n in (5, 6, 7)]
        assert door.post("/v1/moderate", event("d", key_only(4))).body["verdicts"] == []
        assert door.metric("douse_skipped_total", reason="deleted") == 4
    assert queued(deployment.settings) == STILL_QUEUED


def test_a_plain_text_always_gets_its_verdict():
    assert len(library.score([PLACEHOLDER, "hello"], model="linear")) == 2


@pytest.mark.usefixtures("apache_kafka")
def test_a_worker_waits_for_the_registry_and_gives_way_to_a_rebalance(deployment, registry):
    for id in range(12):
        serializer = avro(registry, ENVELOPE, ["prefix", "header"][id % 2])
        value, headers = serialize(serializer, event("c", None, row(id, INSULT, NOW)))
        deployment.produce([value], headers=headers, partition=id % 3)
    registry.fault = (401, b"")
    env = registry.env | COLUMN_SETTINGS | DESK
    first = deployment.start_worker(SCRIPTED_WORKER, **env)
    first.wait_for_log("refused the credentials")
    registry.fault = (0, b"")
    assert first.metric("douse_waiting", service="registry") == 1
    assert first.get("/healthz")[0] == 200
    second = deployment.start_worker(SCRIPTED_WORKER, **env)
    second.wait_for_log("waiting, and nothing is lost")
    assert first.stop() == 0
    registry.fault = None
    deployment.drain()
    assert sorted(int(verdict["id"]) for verdict in deployment.read("results")) == [*range(12)]
    assert second.metric("douse_waiting", service="registry") == 0

    key, headers = serialize(avro(registry, KEY, "header"), {"id": 0}, field=MessageField.KEY)
    deployment.produce([None], key=key, headers=headers)
    deployment.drain()
    assert queued(deployment.settings) == sorted(("news", str(id)) for id in range(1, 12))
    assert deployment.records("dead") == []
    assert "s3cret" not in first.log + second.log
