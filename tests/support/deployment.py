"""Workers as real processes, with topics, a group and Redis keys of one test's own."""

import json
import os
import subprocess
import sys
import time
import urllib.error
import urllib.request
import uuid
from contextlib import suppress
from pathlib import Path

from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from prometheus_client.parser import text_string_to_metric_families

from douse.schemas.environment import settings_from
from douse.schemas.errors import UserError
from douse.workers.core.history.redis_store import RedisStore
from douse.workers.stream import admin, group_status

from .tools import free_port, wait_for

DOUSE = [sys.executable, "-m", "douse.workers.cli"]
SHORT_SESSION = {"DOUSE_KAFKA__SESSION_TIMEOUT": "3s"}
"""Only where its expiry is tested: on a busy machine, it can cost a live worker its place."""


def process_env(variables):
    """This process's environment, with only the given DOUSE_* variables."""
    inherited = {k: v for k, v in os.environ.items() if not k.upper().startswith("DOUSE_")}
    return inherited | {name: str(value) for name, value in variables.items()}


class Worker:
    def __init__(self, command, env, log):
        env = {"DOUSE_METRICS__PORT": free_port(), **env}
        self.port = env["DOUSE_METRICS__PORT"]
        self._log = log
        with log.open("wb") as file:
            self.process = subprocess.Popen(
                command, env=process_env(env), stdout=file, stderr=file, cwd=log.parent
            )

    @property
    def log(self):
        return self._log.read_text()

    def get(self, path):
        try:
            with urllib.request.urlopen(f"http://127.0.0.1:{self.port}{path}", timeout=10) as reply:
                return reply.status, reply.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, ""
        except OSError:
            return None, ""

    def metric(self, name, **labels):
        return sum(
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics")[1])
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        )

    def wait_for(self, condition, what):
        def met():
            alive = self.process.poll() is None
            result = condition()
            assert result or alive, self.log
            return result

        return wait_for(met, lambda: f"{what}:\n{self.log[-3000:]}")

    def wait_until_ready(self):
        self.wait_for(lambda: self.get("/readyz")[0] == 200, "the worker to be ready")
        return self

    def wait_for_log(self, words):
        self.wait_for(lambda: words in self.log, words)

    def stop(self):
        """Returns its exit code."""
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()


class Deployment:
    """Roles are `comments`, `decisions`, `results`, `escalations` and `dead`."""

    def __init__(self, broker, redis_url, folder, **env):
        name = f"t{uuid.uuid4().hex[:10]}"
        self.env = {
            "DOUSE_KAFKA__BROKERS": broker.address,
            **getattr(broker, "env", {}),
            "DOUSE_KAFKA__PARTITIONS": "3",
            "DOUSE_KAFKA__SESSION_TIMEOUT": "60s",
            "DOUSE_REDIS__URL": redis_url,
            "DOUSE_NAMESPACE": name,
            "DOUSE_TOPICS__COMMENTS": f"{name}.comments",
            "DOUSE_TOPICS__DECISIONS": f"{name}.comments.decisions",
            **env,
        }
        self.broker = broker
        self.folder = Path(folder)
        self.workers = []
        self._readers = {}

    @property
    def settings(self):
        return settings_from(self.env)

    @property
    def store(self):
        return RedisStore(self.settings)

    def topic(self, role):
        return getattr(self.settings.topic_names, role)

    def create_topics(self):
        if hasattr(self.broker, "create_topic"):
            for _, topic in self.settings.topic_names:
                self.broker.create_topic(topic)
        admin.ensure_topics(self.settings)
        return self

    def admin_client(self):
        return AdminClient({"bootstrap.servers": self.broker.address, "log_level": 0})

    def delete_topic(self, role):
        client, topic = self.admin_client(), self.topic(role)
        client.delete_topics([topic])[topic].result()
        wait_for(lambda: topic not in client.list_topics().topics, "the topic to go")

    def producer(self, **config):
        options = {"bootstrap.servers": self.broker.address, "partitioner": "murmur2_random"}
        options |= {"message.max.bytes": 10**8, "log_level": 0, "enable.idempotence": True}
        return Producer(options | config)

    def produce(self, messages, role="comments", producer=None, **extras):
        """A dict is sent as JSON and keyed by its author. Bytes and None are sent as they are."""
        producer, topic, failures = producer or self.producer(), self.topic(role), []

        def note_failure(error, _):
            if error:
                failures.append(error)

        for number, message in enumerate(messages, 1):
            options = dict(extras)
            if isinstance(message, dict):
                options.setdefault("key", str(message.get("author_id", message.get("id"))))
                message = json.dumps(message).encode()
            producer.produce(topic, message, on_delivery=note_failure, **options)
            if number % 50_000 == 0:
                producer.flush()
        assert producer.flush(120) == 0 and not failures, failures[:1]

    def start_worker(self, command=(*DOUSE, "worker"), **env):
        log = self.folder / f"worker-{uuid.uuid4().hex[:6]}.log"
        self.workers.append(Worker(command, self.env | env, log))
        return self.workers[-1]

    def records(self, role, count=None):
        """Every Kafka record so far, once there are `count`; without one, up to the present end."""
        if role not in self._readers:
            self._readers[role] = _Reader(self.broker.address, self.topic(role))
        reader = self._readers[role]
        wait_for(
            lambda: len(reader.read_to_end()) >= (count or 0),
            lambda: f"{count} {role}, with {len(reader.records)} in:\n{self.logs}",
        )
        return list(reader.records)

    def read(self, role, count=None):
        return [json.loads(record.value()) for record in self.records(role, count)]

    def drain(self, timeout=120):
        """Waits until the group has committed every comment."""

        def is_drained():
            # Until the others miss a broker that was killed, they still send clients to it.
            with suppress(UserError):
                return group_status.backlog(self.settings).records == 0

        wait_for(lambda: is_drained() or time.sleep(0.2), lambda: f"no lag:\n{self.logs}", timeout)

    @property
    def logs(self):
        return "\n".join(worker.log[-3000:] for worker in self.workers[-3:])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self.workers:
            worker.kill()
        for reader in self._readers.values():
            reader.consumer.close()


class _Reader:
    """librdkafka reads what douse wrote, so that no client checks its own work."""

    def __init__(self, address, topic):
        self.consumer = Consumer(
            {
                "bootstrap.servers": address,
                "group.id": "unused",
                "enable.auto.commit": False,
                "fetch.wait.max.ms": 20,
                "fetch.queue.backoff.ms": 10,
                "log_level": 0,
            }
        )
        numbers = self.consumer.list_topics(topic, timeout=30).topics[topic].partitions
        self._partitions = [TopicPartition(topic, number, 0) for number in numbers]
        self._next = dict.fromkeys(numbers, 0)
        self.consumer.assign(self._partitions)
        self.records = []

    def read_to_end(self):
        for partition in self._partitions:
            _, end = self.consumer.get_watermark_offsets(partition, timeout=60)
            while self._next[partition.partition] < end:
                for record in self.consumer.consume(10_000, 0.05):
                    if not record.error():
                        self._next[record.partition()] = record.offset() + 1
                        self.records.append(record)
        return self.records
