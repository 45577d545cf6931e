"""What producers and brokers really put in a topic."""

import json
import random

import pytest

from douse.workers.stream import admin, group_status
from support.chaos import configure_topic
from support.scripted import SCRIPTED_WORKER
from support.tools import wait_for

pytestmark = pytest.mark.usefixtures("apache_kafka")


def comments(prefix, count):
    return [{"id": f"{prefix}{n}", "text": "fine " * 50} for n in range(count)]


def ids(messages):
    return sorted(message["id"] for message in messages)


def test_compressed_and_transactional_producers(deployment):
    expected = []
    for codec in ("gzip", "snappy", "lz4", "zstd"):
        expected += (batch := comments(codec, 30))
        deployment.produce(batch, producer=deployment.producer(**{"compression.type": codec}))
    producer = deployment.producer(**{"transactional.id": deployment.topic("comments")})
    producer.init_transactions()
    for name in ("aborted", "committed", "aborted-last"):
        producer.begin_transaction()
        deployment.produce(comments(name, 20), producer=producer)
        producer.commit_transaction() if name == "committed" else producer.abort_transaction()
    deployment.start_worker(SCRIPTED_WORKER)
    deployment.drain()
    assert ids(deployment.read("results")) == ids(expected + comments("committed", 20))


def test_tail_and_redrive_read_every_codec(deployment, douse):
    codecs = ("gzip", "lz4", "snappy", "zstd")
    source = {"topic": deployment.topic("comments"), "partition": 0, "offset": 0, "timestamp": 1}
    headers = [(f"douse.{name}", str(value)) for name, value in (source | {"cause": "?"}).items()]
    for codec in codecs:
        producer = deployment.producer(**{"compression.type": codec})
        deployment.produce([{"id": codec * 200}], "results", producer)
        deployment.produce([codec.encode() * 200], "dead", producer, headers=headers)
    lines = douse("tail", "--no-follow", "--json", env=deployment.env).stdout.splitlines()
    assert ids(map(json.loads, lines)) == [codec * 200 for codec in codecs]
    assert "Sent 4 " in douse("redrive", env=deployment.env).stdout
    assert {r.value() for r in deployment.records("comments")} == {c.encode() * 200 for c in codecs}


def test_a_record_without_a_timestamp_is_not_late(deployment, douse):
    with admin.publisher(deployment.settings) as send:
        for value in (b'{"id": "undated", "text": "fine"}', b"unreadable"):
            send(deployment.topic("comments"), b"k", value, timestamp_ms=-1)
    assert {record.timestamp()[1] for record in deployment.records("comments", 2)} == {-1}
    worker = deployment.start_worker(SCRIPTED_WORKER, DOUSE_FALLBACK__SHED_AFTER="1h")
    assert deployment.read("results", 1)[0]["degraded"] == []
    deployment.drain()
    assert worker.metric("douse_comments_total") == 1
    assert worker.metric("douse_delay_seconds_sum") == 0
    assert "Sent 1 " in douse("redrive", env=deployment.env).stdout


def test_a_header_whose_name_is_not_text(deployment):
    deployment.produce(comments("before", 9))
    with admin.publisher(deployment.settings) as send:
        name = type("Name", (str,), {"encode": lambda *_: b"\xff"})("x")
        send(
            deployment.topic("comments"), None, b'{"id": "odd", "text": ""}', headers=[(name, b"")]
        )
    deployment.produce(
        comments("after", 9), producer=deployment.producer(**{"compression.type": "lz4"})
    )
    deployment.start_worker(SCRIPTED_WORKER).wait_for_log("lenient parser")
    deployment.drain()
    assert len({*ids(deployment.read("results"))}) == 19


def test_a_compacted_topic_with_gaps(deployment):
    for name, value in {"cleanup.policy": "compact", "min.cleanable.dirty.ratio": 0}.items():
        configure_topic(deployment, "comments", name, value)
    configure_topic(deployment, "comments", "segment.ms", 100)

    def surviving():
        with admin.reader(deployment.settings) as consumer:
            return list(admin.follow(consumer, [deployment.topic("comments")]))

    def has_gaps():
        deployment.produce(comments("again", 3), partition=0)
        return (records := surviving())[-1].offset >= len(records)

    deployment.produce(comments("once", 5), partition=0)
    wait_for(has_gaps, "compaction")
    deployment.start_worker(SCRIPTED_WORKER)
    deployment.drain()
    assert {*ids(deployment.read("results"))} == {*ids(comments("once", 5) + comments("again", 3))}


def test_a_record_at_the_size_limit_is_dead_lettered_whole_or_else_cut(deployment, douse):
    huge = b"{" + random.Random(0).randbytes(2**20 - 100)
    deployment.produce([huge, {"id": "next", "text": "fine"}], partition=0)
    deployment.start_worker(SCRIPTED_WORKER)
    assert deployment.records("dead", 1)[0].value() == huge
    assert ids(deployment.read("results", 1)) == ["next"]

    configure_topic(deployment, "dead", "max.message.bytes", 100_000)
    wait_for(
        lambda: (
            deployment.produce([huge], partition=0)
            or deployment.drain()
            or dict(deployment.records("dead")[-1].headers()).get("douse.truncated")
        ),
        "the smaller limit to apply",
    )
    assert "The original is at" in douse("redrive", env=deployment.env).stderr


def test_a_flood_of_dead_letters_stops_the_worker_and_redrive_recovers_them(deployment, douse):
    messages = [json.dumps({"id": n, "body": "fine"}).encode() for n in range(1500)]
    deployment.produce(messages, partition=0, headers=[("trace", b"7")])
    worker = deployment.start_worker(SCRIPTED_WORKER)
    assert worker.process.wait(120) == 2
    assert "missing text" in worker.log.splitlines()[-1]
    assert "DOUSE_DEAD__MAX_SHARE=off" in worker.log.splitlines()[-1]
    assert group_status.backlog(deployment.settings).records == 1500

    worker = deployment.start_worker(SCRIPTED_WORKER, DOUSE_DEAD__MAX_SHARE="off")
    deployment.drain()
    assert worker.stop() == 0
    assert "Sent 1500" in douse("redrive", env=deployment.env).stdout
    assert "Sent 0" in douse("redrive", env=deployment.env).stdout
    assert {tuple(r.headers()) for r in deployment.records("comments")} == {(("trace", b"7"),)}
    deployment.start_worker(SCRIPTED_WORKER, DOUSE_FIELDS__TEXT="body")
    assert len({*ids(deployment.read("results", 1500))}) == 1500
