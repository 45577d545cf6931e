"""Streams comments through three workers under seeded faults, then reconciles.

`make soak` runs this module: python -m support.chaos COMMENTS FAULTS
"""

import random
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import redis
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from douse.workers.core.history.store import LocalStore

from .deployment import Deployment
from .scripted import SCRIPTED_WORKER, scripted_moderator
from .servers import KafkaServer, RedisServer
from .tools import wait_for
from .traffic import reconcile, traffic


def configure_topic(deployment, role, name, value):
    entry = ConfigEntry(name, str(value), incremental_operation=AlterConfigOpType.SET)
    resource = ConfigResource("topic", deployment.topic(role), incremental_configs=[entry])
    client = deployment.admin_client()
    client.incremental_alter_configs([resource])[resource].result()


@contextmanager
def frozen(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


@contextmanager
def stopped(server):
    server.stop()
    yield
    server.start()


@contextmanager
def full(redis_server):
    with redis.Redis.from_url(redis_server.url) as client:
        client.config_set("maxmemory", 1)
        yield
        client.config_set("maxmemory", 0)


@contextmanager
def refusing(deployment, role):
    configure_topic(deployment, role, "max.message.bytes", 50)
    yield
    configure_topic(deployment, role, "max.message.bytes", 2**20)


class Chaos:
    """Each fault is a method that is given `feed`, which produces the next share of comments."""

    def __init__(self, deployment, redis_server, seed):
        self.deployment, self.redis_server, self.rng = deployment, redis_server, random.Random(seed)
        self.workers = []
        self.replace_the_dead()

    def replace_the_dead(self):
        for worker in self.workers:
            # Only a fault of ours may end a worker.
            assert worker.process.poll() in (None, 0, -signal.SIGKILL), worker.log
        self.workers = [worker for worker in self.workers if worker.process.poll() is None]
        while len(self.workers) < 3:
            self.workers.append(self.deployment.start_worker(SCRIPTED_WORKER))

    def victim(self):
        return self.rng.choice(self.workers).wait_until_ready()

    def during(self, outage, feed, seconds):
        with outage:
            feed()
            time.sleep(seconds)

    def trigger(self, fault, feed):
        trigger = self.deployment.folder / fault
        trigger.touch()
        feed()
        wait_for(lambda: not trigger.exists(), f"{fault} to happen")

    def sigkill(self, feed):
        victim = self.victim()
        feed()
        time.sleep(self.rng.uniform(0, 0.1))
        victim.kill()

    def sigterm(self, feed):
        victim = self.victim()
        feed()
        assert victim.stop() == 0, victim.log

    def die_after_redis(self, feed):
        self.trigger("die-after-redis", feed)
        time.sleep(0.2)

    def freeze_worker(self, feed):
        victim = self.victim()
        feed()
        self.during(frozen(victim.process), lambda: None, 6)

    def restart_broker(self, feed):
        for worker in self.workers:
            worker.wait_until_ready()
        feed()
        self.during(stopped(self.deployment.broker), lambda: None, 1)

    def refuse_results(self, feed):
        self.during(refusing(self.deployment, "results"), feed, 3)

    def restart_redis(self, feed):
        self.redis_outage(stopped(self.redis_server), feed, 2)

    def freeze_redis(self, feed):
        self.redis_outage(frozen(self.redis_server.process), feed, 5)

    def fill_redis(self, feed):
        self.redis_outage(full(self.redis_server), feed, 2)

    def redis_outage(self, outage, feed, seconds):
        # A worker that starts without Redis refuses to start, by design.
        for worker in self.workers:
            worker.wait_until_ready()
        self.during(outage, feed, seconds)

    def scorer_raises(self, feed):
        self.trigger("raise", feed)

    def scorer_hangs(self, feed):
        self.trigger("hang", feed)

    def scorer_is_slow(self, feed):
        self.trigger("slow", feed)


FAULTS = (
    Chaos.sigkill,
    Chaos.sigterm,
    Chaos.die_after_redis,
    Chaos.freeze_worker,
    Chaos.restart_broker,
    Chaos.refuse_results,
    Chaos.restart_redis,
    Chaos.freeze_redis,
    Chaos.fill_redis,
    Chaos.scorer_raises,
    Chaos.scorer_hangs,
    Chaos.scorer_is_slow,
)


def run(folder, count, fault_count, seed=0):
    comments, rng = traffic(count, seed), random.Random(seed)
    plan = [FAULTS[number % len(FAULTS)] for number in range(fault_count)]
    rng.shuffle(plan)
    env = {
        "DOUSE_KAFKA__PARTITIONS": "6",
        "DOUSE_KAFKA__MAX_BATCH": str(max(20, count // fault_count // 40)),
        "DOUSE_FALLBACK__DEADLINE": "8s",
        "DOUSE_FALLBACK__COOLDOWN": "1s",
    }
    with (
        KafkaServer(folder / "kafka") as broker,
        RedisServer(folder / "redis") as redis_server,
        Deployment(broker, redis_server.url, folder, **env) as deployment,
    ):
        chaos = Chaos(deployment.create_topics(), redis_server, seed)
        for number, fault in enumerate(plan):
            print(f"fault {number + 1} of {fault_count}: {fault.__name__}", file=sys.stderr)
            share = comments[count * number // fault_count : count * (number + 1) // fault_count]
            mixed = [*share[:50], f"unreadable {number}".encode(), *share[50:]]
            fault(chaos, lambda mixed=mixed: deployment.produce(mixed))
            chaos.replace_the_dead()
        deployment.drain(timeout=120 + count / 1000)
        chaos.replace_the_dead()
        store = LocalStore()
        faults, totals = reconcile(deployment, comments, scripted_moderator(store), store)
        letters = {letter.value() for letter in deployment.records("dead")}
        faults["dead letters missing"] = fault_count - len(letters)
    return faults, totals | {"faults": dict(Counter(fault.__name__ for fault in plan))}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        found, counted = run(Path(scratch), *map(int, sys.argv[1:]))
    print("\n".join(f"{name}: {value}" for name, value in (counted | found).items()))
    sys.exit(any(found.values()))
