"""The worker, Kafka to Kafka with Redis on, beside its peers in one run of about three minutes.

PYTHONPATH=tests python benchmarks/stream.py REDDIT_DUMP.zst
"""

import argparse
import json
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import psutil
import torch
from confluent_kafka import Consumer, TopicPartition
from corpora import reddit, spread
from more_itertools import chunked, divide, unique_everseen
from peers import ToxicBert
from timing import rate

from douse.schemas.settings import Settings
from douse.workers.core.fallback import load_with_fallback
from douse.workers.process import collect_less_often
from support.chaos import configure_topic, frozen
from support.deployment import DOUSE, Deployment, Worker
from support.servers import KafkaServer, RedisServer
from support.tools import wait_for

WORKER = (*DOUSE, "worker")
FAST_WORKER = ("env", "DOUSE_MODEL=fast", *WORKER)
BARE_BATCH, TURNS = 1000, 3
BERT_LOOP_SAMPLE, BERT_ALONE_SAMPLE = 300, 80
PACE, ROUNDS, ROUND_SECONDS = 500, 7, 3
NO_NAGLE = {"socket.nagle.disable": True}

Command = Sequence[str]


class Rate(NamedTuple):
    per_cpu_second: float
    per_second: float
    megabytes: float = 0.0


def peer(name: str) -> Command:
    return sys.executable, str(Path(__file__).with_name("stream_peers.py").absolute()), name


class BareScorer:
    """A model loaded and warmed as a worker's is, which adds up the time that it takes."""

    def __init__(self, model: str) -> None:
        scorer = load_with_fallback(Settings(model=model, device="cpu"))
        scorer.warm_up()
        self._score = scorer.primary.score
        self._count, self._cpu, self._wall = 0, 0.0, 0.0

    def __call__(self, comments: Sequence[dict]) -> None:
        texts, started = [comment["text"] for comment in comments], time.perf_counter()
        self._cpu += len(texts) / rate(self._score, texts, BARE_BATCH)
        self._wall += time.perf_counter() - started
        self._count += len(texts)

    @property
    def rate(self) -> Rate:
        return Rate(self._count / self._cpu, self._count / self._wall)


class Bench:
    def __init__(self, broker: KafkaServer, redis_server: RedisServer, folder: Path) -> None:
        self.services = (broker, redis_server.url, folder)
        self._reader_options = {"bootstrap.servers": broker.address, "group.id": "unused"}
        self._reader_options |= {"enable.auto.commit": False, **NO_NAGLE}
        self.watcher = Consumer(self._reader_options)

    @contextmanager
    def running(self, command: Command) -> Iterator[tuple[Deployment, Worker]]:
        """A worker that has answered one comment, so that its start-up is not measured."""
        env = {"DOUSE_KAFKA__SESSION_TIMEOUT": "30s", "DOUSE_DEVICE": "cpu", "OMP_NUM_THREADS": "1"}
        with Deployment(*self.services, **env) as deployment:
            configure_topic(
                deployment.create_topics(), "results", "message.timestamp.type", "LogAppendTime"
            )
            worker = deployment.start_worker(command)
            deployment.produce([{"id": "warm-up", "text": "Hello.", "author_id": "nobody"}])
            worker.wait_for(lambda: self.published(deployment), "the first verdict")
            yield deployment, worker

    def published(self, deployment: Deployment) -> int:
        return sum(self.watcher.get_watermark_offsets(p, 30)[1] for p in results(deployment))

    def rate(
        self, command: Command, comments: Sequence[dict], bare: Callable | None = None
    ) -> Rate:
        """Against a backlog. Fails unless each comment got exactly one verdict.

        `bare` takes turns with the worker over the same comments, since a machine's speed drifts.
        """
        with self.running(command) as (deployment, worker):
            process, due, wall = psutil.Process(worker.process.pid), 1, 0.0
            cpu = -sum(process.cpu_times()[:2])
            for part in map(list, divide(TURNS if bare else 1, comments)):
                with frozen(worker.process):
                    if bare:
                        bare(part)
                    deployment.produce(part)
                    due, started = due + len(part), time.time()
                wait_for(lambda due=due: self.published(deployment) >= due, "the verdicts", 900)
                with frozen(worker.process):
                    records = deployment.records("results")
                wall += max(record.timestamp()[1] for record in records) / 1000 - started
            cpu += sum(process.cpu_times()[:2])
            memory, records = process.memory_info().rss, deployment.records("results")
        answered = sorted(json.loads(record.value())["id"] for record in records)
        assert answered == sorted([*(comment["id"] for comment in comments), "warm-up"])
        return Rate(len(comments) / cpu, len(comments) / wall, memory / 1e6)

    @contextmanager
    def stopwatch(self, command: Command) -> Iterator[Callable[[Sequence[dict]], np.ndarray]]:
        """Gives the milliseconds from producing each comment, at PACE, to reading its verdict."""
        with (
            self.running(command) as (deployment, _),
            closing(cast(Any, Consumer(self._reader_options))) as reader,
            ThreadPoolExecutor(1) as thread,
        ):
            producer = deployment.producer(**{"linger.ms": 0}, **NO_NAGLE)
            topic = deployment.topic("comments")
            reader.assign(results(deployment))
            assert reader.poll(30), "the warm-up's verdict"

            # Both ends sleep between records: polling would take a core from the worker.
            def read(count: int) -> dict[str, float]:
                arrivals = [(reader.poll(30).value(), time.perf_counter()) for _ in range(count)]
                return {json.loads(value)["id"]: when for value, when in arrivals}

            def delays(comments: Sequence[dict]) -> np.ndarray:
                messages = [(c["id"], json.dumps(c), str(c["author_id"])) for c in comments]
                reading, sent, started = thread.submit(read, len(messages)), {}, time.perf_counter()
                for number, (id, value, key) in enumerate(messages):
                    time.sleep(max(0, started + number / PACE - time.perf_counter()))
                    sent[id] = time.perf_counter()
                    producer.produce(topic, value, key)
                producer.flush()
                return 1000 * np.array([when - sent[id] for id, when in reading.result().items()])

            yield delays


def results(deployment: Deployment) -> list[TopicPartition]:
    topic, count = deployment.topic("results"), deployment.settings.kafka.partitions
    return [TopicPartition(topic, number, 0) for number in range(count)]


def sample(comments: Sequence[dict], count: int) -> list[dict]:
    by_text = {comment["text"]: comment for comment in comments}
    return [by_text[text] for text in spread(list(by_text), count)]


def measure_rates(bench: Bench, comments: Sequence[dict]) -> dict[str, Rate]:
    rates: dict[str, Rate] = {}

    def note(name: str, rate: Rate) -> None:
        rates[name], memory = rate, f"{rate.megabytes:6.0f}" if rate.megabytes else ""
        print(f"{name:24}{rate.per_cpu_second:15,.1f}{rate.per_second:12,.1f}{memory}", flush=True)

    print(f"\n{'':24}{'per CPU-second':>15}{'per second':>12}{'MB':>6}")
    note("Faust take(), no-op", bench.rate(peer("faust_take"), comments))
    note("worker, no-op", bench.rate(peer("no_op"), comments))
    for model, command in (("fast", FAST_WORKER), ("default", WORKER)):
        note(f"worker, {model}", bench.rate(command, comments, bare := BareScorer(model)))
        note(f"{model} alone", bare.rate)
    note("toxic-bert loop", bench.rate(peer("toxic_bert_loop"), sample(comments, BERT_LOOP_SAMPLE)))
    return rates


def measure_delays(bench: Bench, comments: Sequence[dict]) -> dict[str, np.ndarray]:
    """Each worker's median and p99. They take turns, and the middle round of each figure counts."""
    commands = {"worker, default": WORKER, "worker, fast": FAST_WORKER, "relay": peer("relay")}
    rounds: dict[str, list[np.ndarray]] = {name: [] for name in commands}
    with ExitStack() as stack:
        watches = {name: stack.enter_context(bench.stopwatch(c)) for name, c in commands.items()}
        for part in list(chunked(comments, PACE * ROUND_SECONDS))[: 1 + ROUNDS]:
            for name, delays in watches.items():
                rounds[name].append(np.percentile(delays(part), [50, 99]))
    # The first round is left out, while the broker's JIT and the connections settle.
    figures = {name: np.percentile(theirs[1:], [50, 0, 100], 0) for name, theirs in rounds.items()}
    print(f"\nDelay in ms at {PACE} a second: the middle of {ROUNDS} rounds, and their range")
    for name, table in figures.items():
        median, p99 = ("{:.1f} ({:.1f} to {:.1f})".format(*column) for column in table.T)
        print(f"{name:24}median {median}, p99 {p99}", flush=True)
    return {name: table[0] for name, table in figures.items()}


def print_ratios(rates: dict[str, Rate], delays: dict[str, np.ndarray], bert_ms: float) -> None:
    print(f"\ntoxic-bert on one comment alone: {bert_ms:.0f} ms on average\n")
    for ours, theirs in [
        ("worker, default", "default alone"),
        ("worker, fast", "fast alone"),
        ("worker, default", "toxic-bert loop"),
        ("worker, no-op", "Faust take(), no-op"),
    ]:
        cpu, wall = np.divide(rates[ours][:2], rates[theirs][:2])
        print(f"{ours} / {theirs}: {cpu:,.2f} per CPU-second, {wall:,.2f} per second")
    median, p99 = bert_ms / delays["worker, default"]
    print(f"delay, worker, default / toxic-bert alone: median 1/{median:.1f}, p99 1/{p99:.1f}")
    print(f"p99, worker, fast / relay: {delays['worker, fast'][1] / delays['relay'][1]:.2f}")
    memory = rates["worker, default"].megabytes / rates["toxic-bert loop"].megabytes
    print(f"memory, worker, default / toxic-bert loop: {memory:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dump", type=Path)
    comments = list(unique_everseen(reddit(parser.parse_args().dump), itemgetter("text")))
    mean = np.mean([len(comment["text"]) for comment in comments])
    print(f"{len(comments):,} comments with distinct texts, of {mean:.0f} characters on average")
    torch.set_num_threads(1)
    collect_less_often()  # As in a worker. A collection here would also pass for a delay.
    with (
        tempfile.TemporaryDirectory() as folder,
        KafkaServer(Path(folder, "kafka")) as broker,
        RedisServer(Path(folder, "redis")) as redis_server,
    ):
        bench = Bench(broker, redis_server, Path(folder))
        bench.rate(peer("no_op"), comments)  # Warms the broker.
        rates, delays = measure_rates(bench, comments), measure_delays(bench, comments)
        bench.watcher.close()
    texts = [comment["text"] for comment in sample(comments, BERT_ALONE_SAMPLE)]
    print_ratios(rates, delays, 1000 / rate(ToxicBert().score, texts, 1, time.perf_counter))


if __name__ == "__main__":
    main()
