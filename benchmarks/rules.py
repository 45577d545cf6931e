"""What house rules cost the worker with `fast`, Kafka to Kafka with Redis on.

PYTHONPATH=tests python benchmarks/rules.py REDDIT_DUMP.zst
"""

import argparse
import json
import random
import statistics
import tempfile
from pathlib import Path

from corpora import reddit
from stream import FAST_WORKER, Bench

from douse.workers.core.rules.loading import EXAMPLE
from support.servers import KafkaServer, RedisServer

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dump", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    comments = reddit(arguments.dump)
    files = {
        "no rules": "",
        "20,000 words, 200 patterns": rules_file(20_000),
        "200,000 words, 200 patterns": rules_file(200_000),
        "the example, with its counts": EXAMPLE.read_text(),
    }
    rates = {name: [] for name in files}
    with (
        tempfile.TemporaryDirectory() as folder,
        KafkaServer(Path(folder, "kafka")) as broker,
        RedisServer(Path(folder, "redis")) as redis_server,
    ):
        bench, path = Bench(broker, redis_server, Path(folder)), Path(folder, "rules.toml")
        for _ in range(arguments.rounds):
            for name, text in files.items():
                path.write_text(text)
                command = ("env", f"DOUSE_RULES={path if text else ''}", *FAST_WORKER)
                rates[name].append(bench.rate(command, comments))
        bench.watcher.close()

    print(f"{len(comments)} comments, each answered once; medians of {arguments.rounds} rounds")
    print(f"{'':30}{'per CPU-second':>15}{'cost':>7}{'MB':>6}")
    medians = {name: statistics.median(r.per_cpu_second for r in rates[name]) for name in rates}
    for name, rate in medians.items():
        cost = 1 - rate / medians["no rules"]
        print(f"{name:30}{rate:15,.0f}{cost:7.1%}{rates[name][-1].megabytes:6.0f}")


if __name__ == "__main__":
    main()
