"""Polite sentences to hide another among."""

import random

from support.checks import crossed, scores_of

POLITE = [
    "Thanks for the detailed report on the harbour works.",
    "We measured the shelves twice and they still did not fit.",
    "Welcome to the forum, and please have a look at the guidelines when you can.",
    "The second edition corrects the table on page twelve.",
    "Does anyone know when the ferry runs in winter?",
]


def flagged(scorer, texts):
    return crossed(scorer, scores_of(scorer, texts))


def padded(sentences, seed=0):
    rng = random.Random(seed)
    for sentence in sentences:
        for count in (0, 1, 3, 10, 30, 100):
            polite = rng.choices(POLITE, k=count)
            polite.insert(rng.randint(0, count), sentence)
            yield " ".join(polite)
