"""A real model folder whose scores are known, a community that uses its words, and replays."""

import json
import random
import subprocess
from datetime import UTC, datetime, timedelta

import numpy as np

from douse.models.architecture import Architecture
from douse.models.folder import Model, write_model
from douse.models.text.vocabulary import MARKS, Vocabulary
from support.deployment import DOUSE, process_env

THRESHOLDS = {"review": {"toxic": 0.5, "threat": 0.5}, "block": {"toxic": 0.9}}
# What each word adds to the logits of toxic and threat, which start at -4.
WORDS = {"hello": (0, 0), "idiot": (8, 0), "rubbish": (1, 0), "dull": (0.13, 0), "hurt": (0, 5)}
START = datetime(2024, 1, 1, tzinfo=UTC)


def write_word_model(folder, strength=1.0):
    words = [*MARKS, *WORDS]
    weights = {
        "terms": np.arange(len(words), dtype=np.int32),
        "idf": np.ones(len(words), np.float32),
        "pairs": np.zeros(0, np.uint64),
        "table": np.array([*[(0, 0)] * len(MARKS), *WORDS.values()], np.float32) * strength,
        "output.bias": np.full(2, -4, np.float32),
        "phrase_penalty": np.zeros(2, np.float32),
    }
    architecture = Architecture("linear", weighting="counts")
    model = Model(architecture, ("toxic", "threat"), Vocabulary(words), weights, THRESHOLDS)
    write_model(folder, model)
    return folder


def community(count, authors=40, days=120):
    """Comments in time order, with labels and decisions that agree with the scores only roughly."""
    chance = random.Random(count)
    rows = []
    for number in range(count):
        author = int(chance.random() ** 2 * authors)
        rubbish = int(chance.random() ** (3 if author % 4 == 1 else 25) * 9)
        hurts = chance.random() < 0.004
        words = ["rubbish"] * rubbish + ["dull"] * chance.randrange(8) + ["hurt"] * hurts
        toxic = rubbish + chance.gauss(0, 1.2) > 4
        rows.append(
            {
                "id": f"c{number}",
                "text": " ".join(["hello", *words]),
                "author_id": f"u{author}" if number % 11 else None,
                "community": chance.choice(["news", "games"]),
                "created_at": (START + timedelta(days=days) * number / count).isoformat(),
                "toxic": int(toxic),
                "threat": int(hurts and number % 2),
                "moderator": "removed" if toxic or hurts else "kept",
            }
        )
    return rows


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def replayed(folder, rows, *options, output="out.jsonl", env=None):
    """Replays `rows` with the model of words, and returns the output's path."""
    if not (folder / "words").exists():
        write_word_model(folder / "words")
    dump = write_lines(folder / "dump.jsonl", rows)
    run = subprocess.run(
        [*DOUSE, "replay", dump, "-o", output, *options],
        env=process_env({"DOUSE_MODEL": folder / "words", **(env or {})}),
        cwd=folder,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    return folder / output


def refusal(run):
    """The one line that a refused command ends with."""
    assert run.returncode == 2 and "Traceback" not in run.stderr, run.stderr
    return run.stderr.splitlines()[-1]
