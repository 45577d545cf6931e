"""Measures `douse replay`, on Linux.

    python benchmarks/replay.py rate COMMENTS     against the bare model, on one core
    python benchmarks/replay.py cores COMMENTS    on two cores against one
    python benchmarks/replay.py memory            at 200,000 and at 2,000,000 rows
    python benchmarks/replay.py large             on very long texts, above an idle replay

COMMENTS is any dump of real comments. Each distinct text is used once, under made-up authors and
times, newest first, so that history is always part of the job. Use 100,000 comments or more: on
fewer, the noise in start-up swamps the rest.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from douse.workers.offline.dumps import Row, read_dump

DOUSE = [sys.executable, "-m", "douse.workers.cli"]
BARE_MODEL = """
import json, sys, time
from douse.models.loading import load_scorer
scorer = load_scorer(sys.argv[1], "cpu")
texts = [json.loads(line)["text"] for line in open(sys.argv[2], "rb")]
started = time.process_time()
for first in range(0, len(texts), 2000):
    scorer.score(texts[first : first + 2000])
print(time.process_time() - started)
"""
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


def rate(dump: Path, rows: int, model: str) -> None:
    command = [sys.executable, "-c", BARE_MODEL, model, dump]
    bare = float(subprocess.check_output(command, env=os.environ | {"OMP_NUM_THREADS": "1"}))
    whole = replay(dump, model, 1).cpu_seconds
    start_up = replay(write_dump(dump.with_name("one.jsonl"), ["Hello."], 1), model, 1).cpu_seconds
    print(f"{rows:,} comments, {model}, comments per CPU-second:")
    for name, seconds in [
        ("bare model, loaded", bare),
        ("replay, less its start-up", whole - start_up),
        ("replay, whole command", whole),
    ]:
        print(f"  {name:28}{rows / seconds:9,.0f}{bare / seconds:7.0%}")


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
    parser.add_argument("--model", default="fast")
    parser.add_argument("--format", default="jsonl", help="of the output, for memory and large")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        if arguments.measure in ("memory", "large"):
            measure = memory if arguments.measure == "memory" else large
            measure(Path(name), arguments.model, f"out.{arguments.format}")
            return
        if not arguments.comments:
            parser.error("name a dump of real comments")
        rows = read_dump(arguments.comments)
        texts = dict.fromkeys(row.comment.text for row in rows if isinstance(row, Row))
        dump = write_dump(Path(name, "dump.jsonl"), texts, len(texts))
        measure = rate if arguments.measure == "rate" else cores
        measure(dump, len(texts), arguments.model)


if __name__ == "__main__":
    main()
