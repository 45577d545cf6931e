"""Requests a second through `douse serve`, beside toxic-bert behind the same server.

    python benchmarks/http_door.py REDDIT_DUMP.zst [--redis URL]

Each server has one core, and the clients have another. Each connection sends a comment, waits for
the answer and sends the next. The limit is aiohttp answering with no work. Needs Linux.
"""

import argparse
import asyncio
import json
import os
import random
import re
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import uvloop
from corpora import reddit

CONNECTIONS = 64
MODERATE = "/v1/moderate"
CONTENT_LENGTH = re.compile(rb"Content-Length: (\d+)")


class Result(NamedTuple):
    per_second: float
    per_cpu_second: float
    p50_ms: float
    p99_ms: float
    failed: int


def serve_peer() -> None:
    from peers import ToxicBert

    from douse.models.scorer import LABELS
    from douse.schemas.environment import load_settings
    from douse.workers.core.fallback import FallbackScorer
    from douse.workers.http.server import run

    class Peer(ToxicBert):
        name, languages, thresholds = "toxic-bert", (), {"review": {"toxic": 0.5}}
        labels = tuple(label for label in LABELS if label != "attack")

    settings = load_settings({"DOUSE_FALLBACK__DEADLINE": "1h"})
    scorer = FallbackScorer(Peer, Peer, settings.fallback)
    run(settings, scorer)


def serve_limit() -> None:
    from aiohttp import web

    from douse.workers.observe.probes import probe_routes

    async def echo(request: web.Request) -> web.Response:
        return web.Response(body=await request.read())

    app = web.Application()
    app.add_routes([web.post(MODERATE, echo), *probe_routes(lambda: True, lambda: True)])
    port, loop = int(os.environ["DOUSE_HTTP__PORT"]), uvloop.new_event_loop()
    web.run_app(app, host="127.0.0.1", port=port, access_log=None, print=None, loop=loop)


@contextmanager
def server(command: list[str], core: int, **variables: str) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    env = {name: value for name, value in os.environ.items() if not name.startswith("DOUSE_")}
    env |= {"DOUSE_HTTP__PORT": str(port), "DOUSE_LOG__LEVEL": "warning", "OMP_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as folder:
        pinned = ["taskset", "-c", str(core), sys.executable, *command]
        process = subprocess.Popen(
            pinned, env=env | {"DOUSE_DEVICE": "cpu"} | variables, cwd=folder
        )
        try:
            while not _accepts(port):
                if process.poll() is not None:
                    sys.exit("a server did not start")
                time.sleep(0.2)
            yield port
        finally:
            process.kill()
            process.wait()


def _accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _metric(port: int, series: str) -> float:
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as page:
        lines = page.read().decode().splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(series))


async def _load(port: int, requests: list[bytes], connections: int, seconds: float) -> Result:
    pending, latencies, failed = cycle(requests), [], 0

    async def client() -> None:
        nonlocal failed
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while (sent := time.perf_counter()) < started + seconds:
            writer.write(next(pending))
            head = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(CONTENT_LENGTH.search(head)[1]))
            latencies.append(time.perf_counter() - sent)
            failed += not head.startswith(b"HTTP/1.1 200")
        writer.close()

    cpu_before, started = _metric(port, "process_cpu_seconds"), time.perf_counter()
    await asyncio.gather(*(client() for _ in range(connections)))
    elapsed = time.perf_counter() - started
    cpu = _metric(port, "process_cpu_seconds") - cpu_before
    if _metric(port, "douse_degraded_total"):
        sys.exit("the fallback scored some comments, so the figure would not be the model's")
    answered = len(latencies) - failed
    p50, p99 = np.percentile(latencies, [50, 99]) * 1000
    return Result(answered / elapsed, answered / cpu, p50, p99, failed)


def measure(
    name: str, port: int, path: str, bodies: list[Any], seconds: float, connections: int
) -> Result:
    head = f"POST {path} HTTP/1.1\r\nHost: douse\r\nContent-Length: %d\r\n\r\n".encode()
    requests = [head % len(body) + body for body in (json.dumps(b).encode() for b in bodies)]
    result = uvloop.run(_load(port, requests, connections, seconds))
    figures = " | ".join(f"{figure:,.1f}" for figure in result[:-1])
    print(f"| {name} | {connections} | {figures} | {result.failed} |", flush=True)
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dump", type=Path)
    parser.add_argument("--seconds", type=float, default=10, help="for each row; 6x for the peer")
    parser.add_argument("--redis", help="a URL: adds a row that records strikes there")
    options = parser.parse_args()
    comments = [comment for comment in reddit(options.dump) if comment["text"]]
    random.Random(0).shuffle(comments)
    analyses = [
        {
            "comment": {"text": c["text"]},
            "requestedAttributes": {"TOXICITY": {}},
            "languages": ["en"],
        }
        for c in comments
    ]
    lists = [comments[start : start + 100] for start in range(0, len(comments) - 100, 100)]
    cores, seconds = sorted(os.sched_getaffinity(0)), options.seconds
    core = cores[0]
    os.sched_setaffinity(0, {cores[-1]})
    douse, here = ["-m", "douse.workers.cli", "serve"], str(Path(__file__).resolve())

    print("| Server | Connections | Requests/s | Per CPU-second | p50 ms | p99 ms | Failed |")
    print("|---" * 7 + "|")
    with server([here, "limit"], core) as port:
        limit = measure("aiohttp, no work", port, MODERATE, comments, seconds, CONNECTIONS)
    with server(douse, core) as port:
        ours = measure("douse", port, MODERATE, comments, seconds, CONNECTIONS)
        measure("douse", port, MODERATE, comments, seconds, 1)
        path = "/v1alpha1/comments:analyze"
        measure("douse, comments:analyze", port, path, analyses, seconds, CONNECTIONS)
        measure("douse, lists of 100", port, MODERATE, lists, seconds, 4)
    with server(douse, core, DOUSE_MODEL="linear") as port:
        measure("douse, linear", port, MODERATE, comments, seconds, CONNECTIONS)
    if options.redis:
        history = {"DOUSE_REDIS__URL": options.redis, "DOUSE_NAMESPACE": uuid.uuid4().hex}
        with server(douse, core, **history) as port:
            path = f"{MODERATE}?record=true"
            measure("douse, recording", port, path, comments, seconds, CONNECTIONS)
    with server([here, "peer"], core) as port:
        peer = measure("toxic-bert", port, MODERATE, comments, 6 * seconds, CONNECTIONS)
    print(
        f"\ndouse answers {ours.per_second / peer.per_second:,.0f} times the requests a second of "
        f"toxic-bert ({ours.per_cpu_second / peer.per_cpu_second:,.0f} times by CPU), and "
        f"{ours.per_second / limit.per_second:.0%} of aiohttp's with no work."
    )


if __name__ == "__main__":
    {"peer": serve_peer, "limit": serve_limit}.get(sys.argv[-1], main)()
