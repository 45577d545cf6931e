"""Streams comments through three workers and two clusters under seeded faults, then reconciles.

`make soak` runs this module: python -m support.chaos COMMENTS FAULTS
"""

import random
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path

from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from douse.workers.core.history.store import LocalStore
from douse.workers.stream import group_status

from .deployment import SHORT_SESSION, Deployment
from .redis_nodes import RedisCluster, ask
from .scripted import SCRIPTED_WORKER, scripted_moderator
from .servers import KafkaCluster
from .tools import wait_for
from .traffic import reconcile, traffic

PARTITIONS = 6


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
def stopped(*servers):
    for server in servers:
        server.stop()
    yield
    for server in servers:
        server.start()


@contextmanager
def full(redis_server):
    ask(redis_server, "CONFIG SET", "maxmemory", 1)
    yield
    ask(redis_server, "CONFIG SET", "maxmemory", 0)


@contextmanager
def refusing(deployment, role):
    configure_topic(deployment, role, "max.message.bytes", 50)
    yield
    configure_topic(deployment, role, "max.message.bytes", 2**20)


class Chaos:
    """Each fault is a method that is given `feed`, which produces the next share of comments."""

    def __init__(self, deployment, redis, seed):
        self.deployment, self.kafka, self.redis = deployment, deployment.broker, redis
        self.rng = random.Random(seed)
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
        wait_for(lambda: any(w.process.poll() for w in self.workers), "a worker to die")

    def freeze_worker(self, feed):
        victim = self.victim()
        feed()
        self.during(frozen(victim.process), lambda: None, 6)

    def kill_partition_leader(self, feed):
        topic = self.deployment.topic(self.rng.choice(["comments", "results"]))
        self.kill_leader(topic, self.rng.randrange(PARTITIONS), feed)

    def kill_group_coordinator(self, feed):
        self.kill_leader("__consumer_offsets", 0, feed)

    def kill_leader(self, topic, partition, feed):
        self.wait_for_workers()
        leader = self.kafka.leader(topic, partition)
        feed()
        with stopped(leader):
            self.deployment.drain()  # The other two brokers are enough.
        self.kafka.wait_until_in_sync()

    def restart_kafka(self, feed):
        self.wait_for_workers()
        feed()
        self.during(stopped(self.kafka), lambda: None, 1)

    def refuse_results(self, feed):
        self.during(refusing(self.deployment, "results"), feed, 3)

    def kill_redis_primary(self, feed):
        """It has taken writes that no replica has, so the one that is promoted lacks them."""
        self.wait_for_workers()
        primary = self.primary()
        with ExitStack() as cut_off:
            for replica in self.redis.replicas_of(primary):
                cut_off.enter_context(frozen(replica.process))
            ask(primary, "CLIENT KILL", "TYPE", "replica")
            feed()
            time.sleep(1)
            primary.stop()
        self.redis.wait_for_promotion()
        self.redis.rejoin(primary)

    def restart_redis(self, feed):
        self.redis_outage(stopped(*self.redis.nodes), feed, 2)

    def freeze_redis_primary(self, feed):
        """For long enough that it is replaced, which it does not know when it wakes."""
        self.redis_outage(frozen(self.primary().process), feed, 5)

    def fill_redis_primary(self, feed):
        self.redis_outage(full(self.primary()), feed, 2)

    def primary(self):
        return self.rng.choice(self.redis.primaries())

    def redis_outage(self, outage, feed, seconds):
        self.wait_for_workers()
        self.during(outage, feed, seconds)
        self.redis.wait_until_whole()

    def wait_for_workers(self):
        """A worker that starts without Kafka or Redis refuses to start, by design."""
        for worker in self.workers:
            worker.wait_until_ready()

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
    Chaos.kill_partition_leader,
    Chaos.kill_group_coordinator,
    Chaos.restart_kafka,
    Chaos.refuse_results,
    Chaos.kill_redis_primary,
    Chaos.restart_redis,
    Chaos.freeze_redis_primary,
    Chaos.fill_redis_primary,
    Chaos.scorer_raises,
    Chaos.scorer_hangs,
    Chaos.scorer_is_slow,
)


def run(folder, count, fault_count, seed=0):
    comments, rng = traffic(count, seed), random.Random(seed)
    plan = [FAULTS[number % len(FAULTS)] for number in range(fault_count)]
    rng.shuffle(plan)
    env = {
        **SHORT_SESSION,
        "DOUSE_KAFKA__PARTITIONS": str(PARTITIONS),
        "DOUSE_KAFKA__MAX_BATCH": str(max(20, count // fault_count // 40)),
        "DOUSE_FALLBACK__DEADLINE": "8s",
        "DOUSE_FALLBACK__COOLDOWN": "1s",
    }
    with (
        KafkaCluster(folder / "kafka") as kafka,
        RedisCluster(folder / "redis", replicas=2) as redis,
        Deployment(kafka, redis.url, folder, **env) as deployment,
    ):
        chaos = Chaos(deployment.create_topics(), redis, seed)
        for number, fault in enumerate(plan):
            progress = f"fault {number + 1} of {fault_count}: {fault.__name__}"
            print(time.strftime("%X"), progress, file=sys.stderr)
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
        faults["losses reported"] = len(group_status.backlog(deployment.settings).losses)
    return faults, totals | {"faults": dict(Counter(fault.__name__ for fault in plan))}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        found, counted = run(Path(scratch), *map(int, sys.argv[1:]))
    print("\n".join(f"{name}: {value}" for name, value in (counted | found).items()))
    sys.exit(any(found.values()))
