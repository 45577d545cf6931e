"""Comments per CPU-second from text to scores, on one thread, beside the peers.

    python benchmarks/scorers.py REDDIT_DUMP.zst JIGSAW_TEST.csv

Each scorer is loaded afresh for each row and warmed on other comments, and no timed comment is
scored twice.
"""

import argparse
import random
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from corpora import distinct_texts, spread
from peers import ToxicBert
from profanity_check import predict_prob
from timing import Score, rate
from torch import nn

from douse.models.data.labelled import read_labelled
from douse.models.loading import load_scorer

WRITTEN = Path(__file__).parents[1] / "labels" / "written"
BATCH = 1000
TOXIC_BERT_SAMPLE = 60


class StockBiLstm(nn.Module):
    """Bhattarai's network on a comment's first 100 words. Untrained, which changes no timing."""

    _WORD = re.compile(r"[\w']+")

    def __init__(self, texts: Sequence[str]) -> None:
        super().__init__()
        counts = Counter(self._WORD.findall(" ".join(texts).lower()))
        self._ids = {word: id_ for id_, (word, _) in enumerate(counts.most_common(39_998), 2)}
        self._embed = nn.Embedding(40_000, 100)
        self._lstm = nn.LSTM(100, 60, bidirectional=True)
        self._output = nn.Linear(120, 6)

    @torch.inference_mode()
    def score(self, texts: Sequence[str]) -> np.ndarray:
        words = (self._WORD.findall(text.lower())[:100] for text in texts)
        ids = [[self._ids.get(word, 1) for word in row] or [1] for row in words]
        order = sorted(range(len(ids)), key=lambda row: -len(ids[row]))
        scores = np.empty((len(ids), 6), np.float32)
        for start in range(0, len(order), 64):
            rows = order[start : start + 64]
            longest = len(ids[rows[0]])
            padded = np.array([ids[row] + [0] * (longest - len(ids[row])) for row in rows])
            states, _ = self._lstm(self._embed(torch.from_numpy(padded).T))
            scores[rows] = self._output(states.amax(0)).sigmoid().numpy()
        return scores


def compare(name: str, texts: list[str], batch: int, bert: ToxicBert, stock: StockBiLstm) -> None:
    warm_up, timed = texts[: len(texts) // 4], texts[len(texts) // 4 :]
    scorers: dict[str, Score] = {
        "default": load_scorer("default", "cpu").score,
        "fast": load_scorer("fast", "cpu").score,
        "bilstm": stock.score,
        "linear": load_scorer("linear").score,
        "profanity": predict_prob,
    }
    rates = {}
    for key, score in scorers.items():
        rate(score, warm_up, batch)
        rates[key] = rate(score, timed, batch)
    count = TOXIC_BERT_SAMPLE if np.mean([len(text) for text in timed]) < 2000 else 8
    rates["bert"] = rate(bert.score, spread(timed, count), batch)
    default, fast, linear = rates["default"], rates["fast"], rates["linear"]
    print(
        f"| {name} | {default:,.0f} | {rates['bert']:.1f} | {default / rates['bert']:,.0f} "
        f"| {fast:,.0f} | {fast / rates['bert']:,.0f} "
        f"| {rates['bilstm']:,.0f} | {fast / rates['bilstm']:.2f} "
        f"| {linear:,.0f} | {rates['profanity']:,.0f} | {linear / rates['profanity']:.2f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reddit", type=Path)
    parser.add_argument("jigsaw", type=Path)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    posts, jigsaw = distinct_texts(arguments.reddit, arguments.jigsaw)
    prose = " ".join(posts)
    long = [prose[start : start + 10_000] for start in range(0, len(prose) - 10_000, 10_000)]
    written = read_labelled([path for path in WRITTEN.glob("*.csv") if path.stem != "en"]).texts
    foreign = random.Random(0).sample(sorted(written), 4000)
    bert, stock = ToxicBert(), StockBiLstm(posts + jigsaw)
    print(
        "| Comments | default | toxic-bert | times | fast | times | stock BiLSTM | times "
        "| linear | alt-profanity-check | times |\n|---|" + "--:|" * 10
    )
    compare("Jigsaw", jigsaw, BATCH, bert, stock)
    compare("Reddit", posts, BATCH, bert, stock)
    compare("Short lines", [text for text in posts if len(text) <= 80], BATCH, bert, stock)
    compare("10,000 characters", long, BATCH, bert, stock)
    compare("Other languages, short", foreign, BATCH, bert, stock)
    compare("Reddit, one at a time", posts[:4000], 1, bert, stock)


if __name__ == "__main__":
    main()
