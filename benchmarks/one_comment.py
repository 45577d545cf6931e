"""The time to a verdict for one comment at a time, through the library, HTTP and `douse score`.

    python benchmarks/one_comment.py REDDIT_DUMP.zst

Distinct comments go through each door, each once the last is answered. Then toxic-bert is put
behind the same door (DOUSE_MODEL=hf:...) for a sample with the same lengths. The door has one core,
and its client another. Needs Linux.
"""

import argparse
import json
import os
import random
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from corpora import reddit, spread
from http_door import CONTENT_LENGTH, MODERATE, server

import douse

PEER = "hf:unitary/toxic-bert"
DOUSE = ["-m", "douse.workers.cli"]
GREETING = "Thanks for writing this up."
PEER_SCRIPT = f"from peers import ToxicBert; print(ToxicBert().score([{GREETING!r}]))"
DOOR_CORE, CLIENT_CORE = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
PINNED = ["taskset", "-c", str(DOOR_CORE), sys.executable]

Ask = Callable[[str], Any]
"""From a text to its verdict."""


@contextmanager
def library(model: str) -> Iterator[Ask]:
    yield lambda text: douse.score(text, model=model)[0]


@contextmanager
def http(model: str) -> Iterator[Ask]:
    head = f"POST {MODERATE} HTTP/1.1\r\nHost: douse\r\nContent-Length: %d\r\n\r\n".encode()
    variables = {name: value for name, value in os.environ.items() if name.startswith("DOUSE_")}
    with (
        server([*DOUSE, "serve", "--model", model], DOOR_CORE, **variables) as port,
        socket.create_connection(("127.0.0.1", port)) as connection,
        connection.makefile("rb") as answers,
    ):

        def ask(text: str) -> Any:
            body = json.dumps({"id": "1", "text": text}).encode()
            connection.sendall(head % len(body) + body)
            length = CONTENT_LENGTH.search(b"".join(iter(answers.readline, b"\r\n")))
            return json.loads(answers.read(int(length[1])))["verdicts"][0]

        yield ask


@contextmanager
def command(model: str) -> Iterator[Ask]:
    arguments = [*PINNED, *DOUSE, "score", "--json", "--model", model]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def ask(text: str) -> Any:
            process.stdin.write(f"{text}\n".encode())
            process.stdin.flush()
            return json.loads(process.stdout.readline())

        yield ask


def milliseconds(
    door: AbstractContextManager[Ask], warm_up: Sequence[str], texts: Sequence[str]
) -> np.ndarray:
    times = []
    with door as ask:
        for text in (*warm_up, *texts):
            started = time.perf_counter()
            verdict = ask(text)
            times.append(time.perf_counter() - started)
            if verdict["degraded"]:
                sys.exit("the fallback scored a comment, so the figure would not be the model's")
    return 1000 * np.array(times[len(warm_up) :])


def seconds_to_run(*arguments: str) -> float:
    started = time.perf_counter()
    subprocess.run(
        [*PINNED, *arguments], cwd=Path(__file__).parent, capture_output=True, check=True
    )
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dump", type=Path)
    parser.add_argument("--model", default="default")
    parser.add_argument("--comments", type=int, default=2000)
    parser.add_argument("--peer-comments", type=int, default=40)
    options = parser.parse_args()
    os.environ |= {"OMP_NUM_THREADS": "1", "DOUSE_DEVICE": "cpu", "DOUSE_FALLBACK__DEADLINE": "1h"}
    # `score` reads a comment from each line, so every door gets them on one line.
    lines = list(dict.fromkeys(" ".join(each["text"].split()) for each in reddit(options.dump)))
    random.Random(0).shuffle(lines)
    warm_up, texts = lines[: options.comments // 5], lines[-options.comments :]
    sample = spread(texts, options.peer_comments)
    del lines
    for name, each in [(options.model, texts), ("toxic-bert", sample)]:
        print(f"{name}: {len(each):,} comments, of {np.mean([*map(len, each)]):.0f} characters")
    print("\n| Door | Mean, ms | Median | p99 | toxic-bert's mean | Times |\n|---|" + "--:|" * 5)
    for name, door in [("douse.score", library), (MODERATE, http), ("douse score", command)]:
        os.sched_setaffinity(0, {DOOR_CORE if door is library else CLIENT_CORE})
        ours = milliseconds(door(options.model), warm_up, texts)
        peer = milliseconds(door(PEER), warm_up[:2], sample).mean()
        figures = " | ".join(f"{ms:.2f}" for ms in (ours.mean(), *np.percentile(ours, [50, 99])))
        print(f"| `{name}` | {figures} | {peer:.0f} | {peer / ours.mean():.0f} |", flush=True)
    ours = seconds_to_run(*DOUSE, "score", "--model", options.model, GREETING)
    peer = seconds_to_run("-c", PEER_SCRIPT)
    print(
        f"\nFrom start to exit: `douse score TEXT` {ours:.1f} s, a toxic-bert script {peer:.1f} s"
    )


if __name__ == "__main__":
    main()
