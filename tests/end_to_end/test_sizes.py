"""Large records, large batches, and brokers that take only small requests."""

import asyncio
import json
import random
from pathlib import Path

import pytest

from douse.workers.stream import admin, producer
from douse.workers.stream.dead_letters import truncate
from support import chaos
from support.deployment import Deployment
from support.scripted import SCRIPTED_WORKER
from support.servers import KafkaServer
from support.tools import require

pytestmark = pytest.mark.usefixtures("apache_kafka")

EVENT_HUBS_LIMIT = 1_046_528


@pytest.fixture(scope="module")
def strict_broker(tmp_path_factory):
    require("java"), require("mvn")
    config = {"socket.request.max.bytes": EVENT_HUBS_LIMIT}
    with KafkaServer(tmp_path_factory.mktemp("strict"), config=config) as server:
        yield server


@pytest.fixture
def strict(strict_broker, redis_url, tmp_path):
    with Deployment(strict_broker, redis_url, tmp_path) as deployment:
        yield deployment.create_topics()


def publish(deployment, outputs, shrink=None):
    """Returns the causes of its waits."""
    waits = []

    async def wait(cause):
        waits.append(cause)
        assert len(waits) < 20, waits

    async def run():
        client = producer.BatchProducer(deployment.settings.kafka)
        await client.start()
        await client.publish(deployment.topic("dead"), outputs, wait, shrink)
        await client._producer.stop()

    asyncio.run(run())
    return waits


def test_no_request_is_too_large_for_event_hubs(strict):
    with admin.publisher(strict.settings) as send:
        for n in range(60):
            comment = {"id": n, "text": "fine " * 19_000}
            send(strict.topic("comments"), b"%d" % n, json.dumps(comment).encode())
    worker = strict.start_worker(SCRIPTED_WORKER, DOUSE_OUTPUT__TEXT="true")
    strict.drain()
    assert len(strict.records("results")) == 60
    assert "waiting" not in worker.log and "InvalidReceive" not in strict.broker.log.read_text()


def test_requests_shrink_to_a_limit_that_the_broker_does_not_state(strict, monkeypatch):
    monkeypatch.setattr(producer, "MAX_REQUEST_BYTES", 3_000_000)
    monkeypatch.setattr(producer, "_TIMEOUT_MS", 1500)
    outputs = [(b"%d" % (n % 7), b"%06d" % n * 1000, []) for n in range(1000)]
    assert publish(strict, outputs)
    arrived = dict.fromkeys((record.key(), record.value(), ()) for record in strict.records("dead"))
    by_key = sorted(arrived, key=lambda record: record[0])
    assert by_key == sorted((key, value, ()) for key, value, _ in outputs)


def test_a_dead_letter_that_the_broker_hangs_up_on_is_cut(strict, monkeypatch):
    monkeypatch.setattr(producer, "_TIMEOUT_MS", 1500)
    values = [b"before", random.Random(0).randbytes(EVENT_HUBS_LIMIT), b"after" * 100_000]
    publish(strict, [(b"k", value, [("douse.cause", b"?")]) for value in values], truncate)
    arrived = dict.fromkeys(record.value() for record in strict.records("dead"))
    assert [*arrived] == [values[0], values[1][:1000], values[2]]


def test_an_unreadable_record_of_110_megabytes(deployment):
    zstd = deployment.producer(**{"compression.type": "zstd", "message.max.bytes": 2 * 10**8})
    messages = [b"x" * 110_000_000, {"id": "next", "text": "fine"}]
    deployment.produce(messages, producer=zstd, partition=0)
    deployment.start_worker(SCRIPTED_WORKER)
    deployment.drain()
    [letter] = deployment.records("dead")
    assert dict(letter.headers())["douse.truncated"]
    assert [verdict["id"] for verdict in deployment.read("results")] == ["next"]


def peak_megabytes(worker):
    status = Path(f"/proc/{worker.process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1000


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="needs Linux's /proc")
def test_memory_does_not_grow_with_a_compressed_backlog_of_long_records(deployment):
    """Their bulk is in a field that is not scored, which would take a minute."""
    worker = deployment.start_worker(SCRIPTED_WORKER)
    deployment.produce([{"id": "first", "text": "A first comment, in English."}])
    deployment.drain()
    idle = peak_megabytes(worker)
    with chaos.frozen(worker.process):
        deployment.produce(
            ({"id": n, "text": "fine", "unread": "x" * 100_000} for n in range(4000)),
            producer=deployment.producer(**{"compression.type": "zstd"}),
        )
    deployment.drain()
    assert len(deployment.records("results")) == 4001
    assert peak_megabytes(worker) - idle < 200
