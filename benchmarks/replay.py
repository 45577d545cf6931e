"""Measures `douse replay`, on Linux.

    python benchmarks/replay.py rate REDDIT_DUMP  against the bare scorer, on one core
    python benchmarks/replay.py cores COMMENTS    on two cores against one
    python benchmarks/replay.py memory            at 200,000 and at 2,000,000 rows
    python benchmarks/replay.py large             on very long texts, above an idle replay

`rate` replays a Pushshift dump's own rows, less those that repeat a text. It counts the CPU time of
all processes after start-up, and takes the best of a few rounds, each in new processes.

For `cores`, COMMENTS is any dump of real comments. Each distinct text is used once, under made-up
authors and times, newest first, so that history is always part of the job. Use 100,000 comments or
more: on fewer, the noise in start-up swamps the rest.
"""

import argparse
import io
import multiprocessing
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr, suppress
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import orjson
import pyarrow as pa
import pyarrow.parquet as pq
import timing
from xopen import xopen

from douse.models.data.streams import Source
from douse.models.loading import load_scorer
from douse.workers.cli.replay import replay as replay_command
from douse.workers.offline.dumps import Row, read_dump
from douse.workers.process import collect_less_often

DOUSE = [sys.executable, "-m", "douse.workers.cli"]
ROUNDS = {"fast": 5, "default": 2}
WARM_UP = 2000
"""Comments that count as start-up, which is one of replay's batches."""
YEAR = 365 * 86400


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    """The peak, summed over the command's processes."""
    largest: float
    """The peak of its largest process."""


def write_dump(path: Path, texts: Iterable[str], rows: int) -> Path:
    """A few authors write much and most write little, 20 comments each on average."""
    chance = random.Random(0)
    with path.open("wb") as file:
        for number, text in enumerate(texts):
            comment = {
                "id": f"c{number}",
                "text": text,
                "author_id": f"u{int(chance.random() ** 3 * rows / 20)}",
                "created_at": 1_700_000_000 - number * YEAR // rows,
            }
            file.write(orjson.dumps(comment) + b"\n")
    return path


def short_texts(rows: int) -> Iterator[str]:
    for number in range(rows):
        rude = number % 50 == 0
        yield f"shut up you stupid idiot {number}" if rude else f"thanks for part {number} of this"


def resident_megabytes(pid: int) -> float:
    """Without mapped files. Pages that forked processes share count once."""
    with suppress(OSError, IndexError):
        own = (
            int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss_Anon:")[1].split()[0])
            / 1024
        )
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return own + sum(resident_megabytes(int(child)) for child in children)
    return 0


def replay(dump: Path, model: str, cores: int, output: str = "out.jsonl") -> Usage:
    allowed = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
    command = [*DOUSE, "replay", dump, "-o", output, "--model", model, "--force"]
    started, peak = time.perf_counter(), 0.0
    process = subprocess.Popen(
        ["taskset", "-c", allowed, *command],
        cwd=dump.parent,
        env=os.environ | {"DOUSE_DEVICE": "cpu"},
        stderr=subprocess.DEVNULL,
    )
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        peak = max(peak, resident_megabytes(process.pid))
        time.sleep(0.05)
    _, process.returncode, usage = ended
    if process.returncode:
        sys.exit(f"this failed: {' '.join(map(str, command))}")
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return Usage(time.perf_counter() - started, cpu_seconds, peak, usage.ru_maxrss / 1024)


def in_new_process(job: Callable[..., float], *arguments: object) -> float:
    """It is forked, and so has this process's imports but nothing that an earlier job cached."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
        return process.submit(job, *arguments).result()


def scorer_seconds(texts: list[str], model: str) -> float:
    scorer = load_scorer(model, "cpu")
    collect_less_often()
    scorer.score(texts[:WARM_UP])
    return len(texts[WARM_UP:]) / timing.rate(scorer.score, texts[WARM_UP:], WARM_UP)


def replay_seconds(dump: Path, model: str, output: str) -> float:
    with redirect_stderr(io.StringIO()):
        replay_command([dump], dump.with_name(output), model, "cpu", jobs=1, force=True)
    usages = map(resource.getrusage, [resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN])
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def rate(reddit: Path, folder: Path, models: Iterable[str], output: str) -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    import_module("torch")
    with Source(reddit) as source:
        lines = list(source.lines())
    rows = (row for row in read_dump(reddit) if isinstance(row, Row))
    distinct = {row.comment.text: lines[row.position - 1] for row in rows}
    texts, whole, start = list(distinct), folder / "whole.zst", folder / "start.zst"
    for path, count in [(whole, None), (start, WARM_UP)]:
        with xopen(path, "wt", threads=0) as file:
            file.writelines(islice(distinct.values(), count))
    count = len(texts) - WARM_UP
    print(f"Comments per CPU-second, over {count:,}, to {output}:\n")
    print(
        "| Model | Bare scorer | Replay | Share | Replay's own µs a comment |\n|---|" + "--:|" * 4
    )
    for model in models:
        jobs = [(scorer_seconds, texts, model)]
        jobs += [(replay_seconds, dump, model, output) for dump in (whole, start)]
        rounds = [[in_new_process(*job) for job in jobs] for _ in range(ROUNDS.get(model, 3))]
        bare, with_start_up, start_up = map(min, zip(*rounds, strict=True))
        seconds = with_start_up - start_up
        print(
            f"| `{model}` | {count / bare:,.0f} | {count / seconds:,.0f} | {bare / seconds:.0%} "
            f"| {1e6 * (seconds - bare) / count:.1f} |",
            flush=True,
        )


def cores(dump: Path, rows: int, model: str) -> None:
    if len(os.sched_getaffinity(0)) < 2:
        sys.exit("this needs two cores")
    one, two = (replay(dump, model, count).seconds for count in (1, 2))
    print(f"{rows:,} comments, {model}: {one:.1f} s on one core, {two:.1f} s on two")
    print(f"  {one / two:.2f} times as fast")


def memory(folder: Path, model: str, output: str) -> None:
    peaks = []
    for rows in (200_000, 2_000_000):
        usage = replay(write_dump(folder / "dump.jsonl", short_texts(rows), rows), model, 2, output)
        peaks.append(usage)
        print(f"{rows:,} rows: {usage.megabytes:.0f} MB, largest process {usage.largest:.0f} MB")
    small, large = peaks
    print(
        f"  {large.megabytes / small.megabytes:.2f} times in all, "
        f"{large.largest / small.largest:.2f} times in the largest process"
    )


def large(folder: Path, model: str, output: str) -> None:
    """Idle is a replay of just enough short rows for every process to load the model."""
    idle = replay(write_dump(folder / "idle.jsonl", short_texts(8000), 8000), model, 2, output)
    sentence = "Thanks for part {} of this, which I read twice. "
    texts = (sentence.format(number) * 320_000 for number in range(150))
    dumps = {"150 rows of 15 MB": write_dump(folder / "rows.jsonl", texts, 150)}
    path = dumps["Parquet, 10,000 texts of 100 kB"] = folder / "long.parquet"
    table = pa.table({"text": [sentence.format(number) * 2000 for number in range(10_000)]})
    pq.write_table(table, path)
    del table
    for name, dump in dumps.items():
        peak = replay(dump, model, 2, output).megabytes
        print(f"{name}: {peak:.0f} MB, {peak - idle.megabytes:.0f} MB above {idle.megabytes:.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("measure", choices=["rate", "cores", "memory", "large"])
    parser.add_argument("comments", type=Path, nargs="?")
    parser.add_argument("--model", help="fast unless named, and for rate also default")
    parser.add_argument("--format", default="jsonl", help="of the output, except for cores")
    arguments = parser.parse_args()
    model, output = arguments.model or "fast", f"out.{arguments.format}"
    with tempfile.TemporaryDirectory() as name:
        if arguments.measure in ("memory", "large"):
            (memory if arguments.measure == "memory" else large)(Path(name), model, output)
        elif not arguments.comments:
            parser.error("name a dump of real comments")
        elif arguments.measure == "rate":
            rate(arguments.comments, Path(name), [model] if arguments.model else ROUNDS, output)
        else:
            rows = read_dump(arguments.comments)
            texts = dict.fromkeys(row.comment.text for row in rows if isinstance(row, Row))
            cores(write_dump(Path(name, "dump.jsonl"), texts, len(texts)), len(texts), model)


if __name__ == "__main__":
    main()
