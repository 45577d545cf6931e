"""A scorer whose reasons are known: it looks for a few words and phrases."""

import re

import numpy as np

PATTERNS = {
    "toxic": re.compile(r"(?<!not an )\b(idiot|moron|i d i o t)\b|hurt you", re.IGNORECASE),
    "threat": re.compile(r"hurt you", re.IGNORECASE),
}


class WordScorer:
    name = "words@00000000"
    labels = tuple(PATTERNS)
    languages = ()

    def __init__(self):
        self.thresholds = {"review": dict.fromkeys(self.labels, 0.5)}
        self.characters_read = 0

    def score(self, texts):
        self.characters_read += sum(map(len, texts))
        rows = [[0.95 if p.search(text) else 0.01 for p in PATTERNS.values()] for text in texts]
        return np.array(rows, np.float32).reshape(len(texts), len(self.labels))
