"""A labelled set so small and plain that any recipe learns it in a second."""

import csv
import random

from rich.progress import Progress

from douse.models.training.request import Request, train

PLAIN = ["the", "a", "page", "edit", "river", "song", "we", "read", "about", "this", "today", "it"]
INSULTS, THREATS = ["zorblax", "zorblaxes"], ["quuvim", "quuviming"]
SMALL_NETWORK = [
    "width=16",
    "hidden=16",
    "epochs=8",
    "patience=8",
    "batch=32",
    "learning_rate=0.02",
    "table_rate=0.02",
    "clean_share=1",
    "dropout=0",
    "token_dropout=0",
]


def comments(count, seed=0):
    """(text, insult, threat)"""
    rng = random.Random(seed)
    for _ in range(count):
        words = rng.choices(PLAIN, k=rng.randint(1, 3))
        insult, threat = rng.random() < 0.3, rng.random() < 0.2
        words += [rng.choice(INSULTS)] * insult + [rng.choice(THREATS)] * threat
        rng.shuffle(words)
        yield " ".join(words), int(insult), int(threat)


def write_csv(path, rows, header=("comment_text", "insult", "threat")):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def write_vectors(path, width=20):
    rng = random.Random(0)
    words = [*PLAIN, *INSULTS, *THREATS, "unseen"]
    lines = [" ".join([word, *(f"{rng.gauss(0, 1):.3f}" for _ in range(width))]) for word in words]
    path.write_text("\n".join(lines) + "\n")
    return str(path)


def fit(recipe, data, out, **options):
    files = data if isinstance(data, list) else [data]
    return train(Request(recipe, files, out, **options), Progress(disable=True))
