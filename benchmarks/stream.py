"""The worker, Kafka to Kafka with Redis on, beside its peers in one run.

PYTHONPATH=tests python benchmarks/stream.py REDDIT_DUMP.zst
"""

import argparse
import json
import random
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
import torch
from confluent_kafka import Consumer, TopicPartition
from corpora import reddit
from peers import ToxicBert

from douse.models.loading import load_scorer
from douse.models.logits import LogitScorer
from douse.workers.core.fallback import OTHER_SCRIPTS, PROBE
from support.chaos import configure_topic, frozen
from support.deployment import DOUSE, Deployment, Worker
from support.servers import KafkaServer, RedisServer
from support.tools import wait_for

WORKER = (*DOUSE, "worker")
FAST_WORKER = ("env", "DOUSE_MODEL=fast", *WORKER)
BERT_SAMPLE = 300
PACE, PACED_SECONDS = 500, 20


class Rate(NamedTuple):
    per_cpu_second: float
    per_second: float
    megabytes: float = 0.0


def peer(name: str) -> tuple[str, ...]:
    return sys.executable, str(Path(__file__).with_name("stream_peers.py").absolute()), name


def cpu_seconds(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])


def bare_rate(scorer: Any, comments: Sequence[dict]) -> Rate:
    texts = [comment["text"] for comment in comments]
    for unmeasured in (OTHER_SCRIPTS, PROBE):  # As a worker does before its first comment.
        scorer.score(unmeasured)
    if isinstance(scorer, LogitScorer):
        scorer.warm_up()
    cpu, wall = time.process_time(), time.perf_counter()
    for start in range(0, len(texts), 4000):
        scorer.score(texts[start : start + 4000])
    return Rate(len(texts) / (time.process_time() - cpu), len(texts) / (time.perf_counter() - wall))


class Bench:
    def __init__(self, broker: KafkaServer, redis_server: RedisServer, folder: Path) -> None:
        self.services = (broker, redis_server.url, folder)
        self.watcher = Consumer({"bootstrap.servers": broker.address, "group.id": "unused"})

    @contextmanager
    def running(self, command: Sequence[str]) -> Iterator[tuple[Deployment, Worker]]:
        """A worker that has answered one comment, so that its start-up is not measured."""
        env = {"DOUSE_KAFKA__SESSION_TIMEOUT": "30s", "OMP_NUM_THREADS": "1"}
        with Deployment(*self.services, **env) as deployment:
            configure_topic(
                deployment.create_topics(), "results", "message.timestamp.type", "LogAppendTime"
            )
            worker = deployment.start_worker(command)
            deployment.produce([{"id": "warm-up", "text": "Hello.", "author_id": "nobody"}])
            worker.wait_for(lambda: self.published(deployment), "the first verdict")
            yield deployment, worker

    def results(self, deployment: Deployment) -> list[TopicPartition]:
        topic, count = deployment.topic("results"), deployment.settings.kafka.partitions
        return [TopicPartition(topic, number, 0) for number in range(count)]

    def published(self, deployment: Deployment) -> int:
        ends = [self.watcher.get_watermark_offsets(p, 30)[1] for p in self.results(deployment)]
        return sum(ends)

    def rate(self, command: Sequence[str], comments: Sequence[dict]) -> Rate:
        """Against a backlog. Fails unless each comment got exactly one verdict."""
        with self.running(command) as (deployment, worker):
            process = psutil.Process(worker.process.pid)
            with frozen(worker.process):
                deployment.produce(comments)
                cpu, started = cpu_seconds(process), time.time()
            wait_for(lambda: self.published(deployment) > len(comments), "the verdicts", 900)
            cpu, memory = cpu_seconds(process) - cpu, process.memory_info().rss
            records = deployment.records("results")
        answered = sorted(json.loads(record.value())["id"] for record in records)
        assert answered == sorted([*(comment["id"] for comment in comments), "warm-up"])
        wall = max(record.timestamp()[1] for record in records) / 1000 - started
        return Rate(len(comments) / cpu, len(comments) / wall, memory / 1e6)

    def delays(self, command: Sequence[str], comments: Sequence[dict]) -> np.ndarray:
        """Milliseconds from producing a comment to reading its verdict, as a platform would."""
        with self.running(command) as (deployment, _):
            producer, sent, answered = deployment.producer(**{"linger.ms": 0}), {}, {}
            self.watcher.assign(self.results(deployment))

            def read_until(deadline: float) -> None:
                while (left := deadline - time.perf_counter()) > 0:
                    if record := self.watcher.poll(left):
                        answered[json.loads(record.value())["id"]] = time.perf_counter() * 1000

            topic, started = deployment.topic("comments"), time.perf_counter()
            for number, comment in enumerate(comments):
                read_until(started + number / PACE)
                sent[comment["id"]] = time.perf_counter() * 1000
                producer.produce(topic, json.dumps(comment), str(comment["author_id"]))
                producer.poll(0)
            read_until(time.perf_counter() + 2)
            self.watcher.unassign()
        # The first quarter is left out, while the broker's JIT and the connections settle.
        return np.array([answered[id] - when for id, when in sent.items()][len(sent) // 4 :])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dump", type=Path)
    comments = reddit(parser.parse_args().dump)
    sample = random.Random(0).sample(comments, BERT_SAMPLE)
    torch.set_num_threads(1)
    with (
        tempfile.TemporaryDirectory() as folder,
        KafkaServer(Path(folder, "kafka")) as broker,
        RedisServer(Path(folder, "redis")) as redis_server,
    ):
        bench = Bench(broker, redis_server, Path(folder))
        bench.rate(peer("no_op"), comments)  # Warms the broker.
        rates = {
            "douse worker": bench.rate(WORKER, comments),
            "default alone": bare_rate(load_scorer("default", "cpu"), comments),
            "douse worker, fast": bench.rate(FAST_WORKER, comments),
            "fast alone": bare_rate(load_scorer("fast", "cpu"), comments),
            "toxic-bert alone": bare_rate(ToxicBert(), sample),
            "toxic-bert loop": bench.rate(peer("toxic_bert_loop"), sample),
            "douse worker, no-op scorer": bench.rate(peer("no_op"), comments),
            "Faust take(), no-op scorer": bench.rate(peer("faust_take"), comments),
        }
        paced = comments[: PACE * PACED_SECONDS]
        delays = {
            "douse worker": bench.delays(WORKER, paced),
            "douse worker, fast": bench.delays(FAST_WORKER, paced),
            "relay": bench.delays(peer("relay"), paced),
        }
        bench.watcher.close()

    for name, comments_read in (("all", comments), ("toxic-bert's sample", sample)):
        mean = np.mean([len(comment["text"]) for comment in comments_read])
        print(
            f"{name}: {len(comments_read)} comments, {mean:.0f} characters each, all answered once"
        )
    print(f"\n{'':28}{'per CPU-second':>15}{'per second':>12}{'MB':>6}")
    for name, rate in rates.items():
        memory = f"{rate.megabytes:6.0f}" if rate.megabytes else ""
        print(f"{name:28}{rate.per_cpu_second:15,.1f}{rate.per_second:12,.1f}{memory}")
    print()
    for ours, theirs in [
        ("douse worker", "toxic-bert alone"),
        ("douse worker", "toxic-bert loop"),
        ("douse worker", "default alone"),
        ("douse worker, fast", "fast alone"),
        ("douse worker, no-op scorer", "Faust take(), no-op scorer"),
    ]:
        cpu, wall = (a / b for a, b in zip(rates[ours][:2], rates[theirs][:2], strict=True))
        print(f"{ours} / {theirs}: {cpu:,.2f} per CPU-second, {wall:,.2f} per second")
    memory = rates["douse worker"].megabytes / rates["toxic-bert loop"].megabytes
    print(f"memory, douse worker / toxic-bert loop: {memory:.2f}")
    for name, values in delays.items():
        median, p99 = np.percentile(values, [50, 99])
        print(f"{name} at {PACE} a second: median {median:.1f} ms, p99 {p99:.1f} ms")
    ours, theirs = (np.percentile(delays[name], 99) for name in ("douse worker, fast", "relay"))
    print(f"p99, douse worker with fast / relay: {ours / theirs:.2f}")


if __name__ == "__main__":
    main()
