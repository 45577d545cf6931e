"""The commands' CPU time and peak memory, start-up included, at a usual size and at ten times it.

python benchmarks/commands.py JIGSAW_TRAIN.csv [COMMAND ...]

The model is `fast`, except for `train`. Authors and communities grow with the rows.
"""

import argparse
import csv
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle
from pathlib import Path
from subprocess import DEVNULL, Popen
from typing import NamedTuple

from douse.models.data.labelled import read_labelled

SCALES = (1, 10)
ROWS, TRAINING_ROWS, CHARACTERS, LONG_COMMENTS = 15_000, 200, 10_000, 100


class Command(NamedTuple):
    size: int
    unit: str
    arguments: str


COMMANDS = {
    "explain": Command(CHARACTERS, f"characters, {LONG_COMMENTS} times", "score --explain"),
    "train": Command(TRAINING_ROWS, "rows", "train default few.csv --from default --out model"),
    "evaluate": Command(ROWS, "rows", "evaluate rows.csv --by community"),
    "replay": Command(ROWS, "rows", "replay rows.csv -o out.jsonl --report out.html"),
    "tune": Command(ROWS, "rows", "tune out.jsonl --block precision=95% --review budget=2%"),
}


def write_inputs(data: Path, folders: dict[int, Path]) -> None:
    labelled = read_labelled([data])
    abusive = (labelled.targets >= 0.5).any(axis=1)
    header = ["id", "author_id", "community", "created_at", "text", *labelled.labels]

    def write_rows(path: Path, rows: list[int]) -> None:
        with path.open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(header)
            for row in rows:
                targets = [f"{t:.0f}".replace("nan", "") for t in labelled.targets[row]]
                author, community = row % (len(rows) // 10), row % (len(rows) // 100)
                at = 1_700_000_000 + 60 * row
                writer.writerow([row, author, community, at, labelled.texts[row], *targets])

    # A few rows must still have each label, so half of them are abusive, the worst first.
    worst = (-labelled.targets.sum(axis=1)).argsort(kind="stable").tolist()
    clean = (~abusive).nonzero()[0].tolist()
    words = cycle(" ".join(labelled.texts[row] for row in abusive.nonzero()[0]).split())
    for scale, folder in folders.items():
        half = scale * TRAINING_ROWS // 2
        write_rows(folder / "few.csv", worst[:half] + clean[:half])
        write_rows(folder / "rows.csv", [*range(scale * ROWS)])
        with (folder / "stdin.txt").open("w") as file:
            for _ in range(LONG_COMMENTS):
                text = " ".join(next(words) for _ in range(scale * CHARACTERS // 4))
                print(text[: scale * CHARACTERS], file=file)


def run(arguments: str, folder: Path) -> tuple[float, float]:
    """CPU-seconds with its children, and the megabytes of its largest process."""
    command = [sys.executable, "-m", "douse.workers.cli", *arguments.split()]
    env = os.environ | {"OMP_NUM_THREADS": "1", "DOUSE_MODEL": "fast", "DOUSE_DEVICE": "cpu"}
    log = folder / "stderr.txt"
    with (folder / "stdin.txt").open() as stdin, log.open("w") as stderr:
        process = Popen(command, cwd=folder, env=env, stdin=stdin, stdout=DEVNULL, stderr=stderr)
        _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        sys.exit(f"douse {arguments} failed:\n{log.read_text()}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", help=f"Of {', '.join(COMMANDS)}. tune needs replay.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        folders = {scale: Path(root, str(scale)) for scale in SCALES}
        for folder in folders.values():
            folder.mkdir()
        # A command's peak memory starts from its parent's, so this process must stay small.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_inputs, arguments.data, folders).result()
        print(
            f"{'':10}{'CPU-s':>7}{'x10':>7}{'ratio':>7}{'MB':>7}{'x10':>7}{'ratio':>7}  Usual size"
        )
        for name in arguments.names or COMMANDS:
            size, unit, command = COMMANDS[name]
            (cpu, megabytes), (large_cpu, large_megabytes) = (
                run(command, folder) for folder in folders.values()
            )
            print(
                f"{name:10}{cpu:7.1f}{large_cpu:7.1f}{large_cpu / cpu:7.1f}"
                f"{megabytes:7.0f}{large_megabytes:7.0f}{large_megabytes / megabytes:7.1f}"
                f"  {size:,} {unit}: douse {command}",
                flush=True,
            )


if __name__ == "__main__":
    main()
