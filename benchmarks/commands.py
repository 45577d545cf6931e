"""Cold starts, and how the commands' time with `fast` grows with ten times the input.

python benchmarks/commands.py JIGSAW_TRAIN.csv
"""

import argparse
import csv
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from douse.models.data.labelled import read_labelled

DOUSE = [sys.executable, "-m", "douse.workers.cli"]
ROWS = 15_000
COLD_RUNS = 7


def run(command: list, folder: str, stdin: str = "", model: str = "default") -> tuple[float, float]:
    """Seconds on the clock, and on the CPU."""
    cpu, started = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
    env = os.environ | {"OMP_NUM_THREADS": "1", "DOUSE_MODEL": model}
    done = subprocess.run(command, cwd=folder, env=env, input=stdin, text=True, capture_output=True)
    if done.returncode:
        sys.exit(done.stderr)
    wall = time.perf_counter() - started
    return wall, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu


def cold_starts(folder: str) -> None:
    commands = {
        "import torch": [sys.executable, "-c", "import torch"],
        "douse score hi": [*DOUSE, "score", "hi"],
        "douse --help": [*DOUSE, "--help"],
    }
    rounds = [[run(command, folder)[0] for command in commands.values()] for _ in range(COLD_RUNS)]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    for name, median in zip(commands, medians, strict=True):
        print(f"{name:16}{median:6.2f} s{median / medians[0]:6.2f} times torch's import")


def growth(data: Path, folder: str) -> None:
    labelled = read_labelled([data])
    seconds: dict[str, list[float]] = {}
    for rows in (ROWS, 10 * ROWS):
        with Path(folder, "in.csv").open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["id", "author_id", "comment_text", *labelled.labels])
            for row, text in enumerate(labelled.texts[:rows]):
                targets = [f"{t:.0f}".replace("nan", "") for t in labelled.targets[row]]
                writer.writerow([row, row % (rows // 10), text, *targets])
        lines = "".join(" ".join(text.split()) + "\n" for text in labelled.texts[:rows])
        commands = {
            "train linear": ["train", "linear", "in.csv", "--out", f"model-{rows}"],
            "evaluate": ["evaluate", "in.csv"],
            "replay --report": [
                "replay",
                "in.csv",
                "-o",
                f"{rows}.jsonl",
                "--report",
                f"{rows}.html",
            ],
            "tune": ["tune", f"{rows}.jsonl", "--block", "precision=95%"],
            "score --explain": ["score", "--explain"],
        }
        for name, arguments in commands.items():
            stdin = lines if arguments[0] == "score" else ""
            seconds.setdefault(name, []).append(run([*DOUSE, *arguments], folder, stdin, "fast")[1])
    print(f"\n{'CPU-seconds':18}{ROWS:10,}{10 * ROWS:10,} rows")
    for name, (small, large) in seconds.items():
        print(f"{name:18}{small:10.1f}{large:10.1f}{large / small:6.1f} times")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    with tempfile.TemporaryDirectory() as folder:
        cold_starts(folder)
        growth(data, folder)


if __name__ == "__main__":
    main()
