"""What house rules cost the worker with `fast`, Kafka to Kafka with Redis on.

PYTHONPATH=tests python benchmarks/rules.py REDDIT_DUMP.zst
"""

import argparse
import json
import random
import statistics
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import psutil
from corpora import reddit
from more_itertools import divide
from stream import FAST_WORKER, Bench

from douse.workers.core.rules.loading import EXAMPLE
from support.servers import KafkaServer, RedisServer
from support.tools import wait_for

TURNS = 6
# Real words, so that some comments match: about one in a hundred.
REAL = ["idiot*", "moron*", "viagra", "casino", "shut up", "scumbag*", "bullshit", "a$$", "🖕"]
LEADS = ["buy", "free", "cheap", "you", "the", "get", "my", "best"]
SHAPES = [
    r"\b{0}\w*\s+{1}\b",
    r"\b({2}|{0})\W+{1}s?\b",
    r"{0}[-_ ]?\d{{2,6}}",
    r"\b{2}\b.{{0,20}}\b{0}\b",
    r"[\w.]+@{0}\.(com|net)",
]


class Cost(NamedTuple):
    microseconds: float
    megabytes: float


def made_up(chance: random.Random) -> str:
    count = chance.randint(3, 4)
    syllables = (chance.choice("bcdfgklmnprstvz") + chance.choice("aeiou") for _ in range(count))
    return "".join(syllables) + chance.choice("klnrstx")


def rules_file(words: int, patterns: int = 200) -> str:
    """Twenty rules of each kind. A fifth of the entries are phrases, and a tenth have a `*`."""
    chance = random.Random(0)
    forms = ["{0}"] * 14 + ["{1} {0}"] * 4 + ["{0}*", "*{0}"]
    entries = REAL + [
        chance.choice(forms).format(made_up(chance), chance.choice(LEADS))
        for _ in range(words - len(REAL))
    ]
    shapes = [
        chance.choice(SHAPES).format(made_up(chance), made_up(chance), chance.choice(LEADS))
        for _ in range(patterns)
    ]
    return "".join(
        f'[[rule]]\nname = "{key}-{n}"\naction = "review"\n'
        f"{key} = {json.dumps(values[n::20], ensure_ascii=False)}\n"
        for key, values in (("words", entries), ("patterns", shapes))
        for n in range(20)
    )


def one_round(bench: Bench, paths: dict[str, str], comments: list[dict]) -> dict[str, Cost]:
    """A fresh worker for each file. They take short turns, since a machine's speed drifts."""
    with ExitStack() as stack:
        workers = {}
        for name, path in paths.items():
            command = ("env", f"DOUSE_RULES={path}", *FAST_WORKER)
            deployment, worker = stack.enter_context(bench.running(command))
            workers[name] = deployment, psutil.Process(worker.process.pid)
        before = {}
        for name, (_, process) in workers.items():
            process.suspend()
            stack.callback(process.resume)
            before[name] = sum(process.cpu_times()[:2])
        due = 1
        for part in map(list, divide(TURNS, comments)):
            due += len(part)
            for deployment, process in workers.values():
                deployment.produce(part)
                process.resume()
                wait_for(lambda d=deployment, due=due: bench.published(d) >= due, "the verdicts")
                process.suspend()
                assert bench.published(deployment) == due
        return {
            name: Cost(
                1e6 * (sum(process.cpu_times()[:2]) - before[name]) / len(comments),
                process.memory_info().rss / 1e6,
            )
            for name, (_, process) in workers.items()
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dump", type=Path)
    parser.add_argument("--rounds", type=int, default=2)
    arguments = parser.parse_args()
    comments = reddit(arguments.dump)
    with (
        tempfile.TemporaryDirectory() as folder,
        KafkaServer(Path(folder, "kafka")) as broker,
        RedisServer(Path(folder, "redis")) as redis_server,
    ):
        paths = {"no rules": ""}
        for words in (20_000, 200_000):
            (path := Path(folder, f"{words}.toml")).write_text(rules_file(words))
            paths[f"{words:,} words, 200 patterns"] = str(path)
        paths["the example, with its counts"] = str(EXAMPLE)
        bench = Bench(broker, redis_server, Path(folder))
        rounds = [one_round(bench, paths, comments) for _ in range(arguments.rounds)]
        bench.watcher.close()

    print(f"{len(comments):,} comments; means of {len(rounds)} rounds")
    print(f"{'':30}{'per CPU-second':>15}{'added us':>10}{'cost':>7}{'MB':>6}  cost by round")
    means = {name: statistics.mean(costs[name].microseconds for costs in rounds) for name in paths}
    for name, mean in means.items():
        added = mean - means["no rules"]
        shares = (1 - c["no rules"].microseconds / c[name].microseconds for c in rounds)
        print(
            f"{name:30}{1e6 / mean:15,.0f}{added:10.1f}{added / mean:7.1%}"
            f"{rounds[-1][name].megabytes:6.0f}  {' '.join(f'{share:.1%}' for share in shares)}"
        )


if __name__ == "__main__":
    main()
