"""Comments per CPU-second from text to scores, on one thread, beside the peers.

    python benchmarks/scorers.py DATA_FOLDER

docs/models.md says what the folder holds. Each scorer is loaded afresh for each row and warmed
on other comments, and no timed comment is scored twice. The scorers take turns, so that a change in
the machine's speed falls on all of them.
"""

import argparse
import random
import re
from collections import Counter
from collections.abc import Sequence
from itertools import compress
from pathlib import Path

import numpy as np
import torch
from corpora import distinct_texts, spread
from more_itertools import divide
from peers import XLM_R, ToxicBert
from profanity_check import predict_prob
from timing import Score, rate
from torch import nn

from douse.models.data.sheet import read_sheet
from douse.models.loading import load_scorer

BATCH = 1000
TURNS = 4
PEER_SAMPLE = 80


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


def compare(name: str, texts: list[str], batch: int, peer: ToxicBert, stock: StockBiLstm) -> None:
    warm_up, timed = texts[: len(texts) // 4], texts[len(texts) // 4 :]
    scorers: dict[str, Score] = {
        "default": load_scorer("default", "cpu").score,
        "fast": load_scorer("fast", "cpu").score,
        "bilstm": stock.score,
        "linear": load_scorer("linear").score,
        "profanity": predict_prob,
    }
    for score in scorers.values():
        rate(score, warm_up, batch)
    sample = spread(timed, PEER_SAMPLE if np.mean([*map(len, timed)]) < 2000 else 2 * TURNS)
    seconds = Counter[str]()
    for turn, part in enumerate(map(list, divide(TURNS, timed))):
        for key, score in scorers.items():
            seconds[key] += len(part) / rate(score, part, batch) / len(timed)
        seconds["peer"] += 1 / rate(peer.score, sample[turn::TURNS], batch) / TURNS
    rates = {key: 1 / each for key, each in seconds.items()}
    default, fast, linear = rates["default"], rates["fast"], rates["linear"]
    print(
        f"| {name} | {default:,.0f} | {rates['peer']:.1f} | {default / rates['peer']:,.0f} "
        f"| {fast:,.0f} | {fast / rates['peer']:,.0f} "
        f"| {rates['bilstm']:,.0f} | {fast / rates['bilstm']:.2f} "
        f"| {linear:,.0f} | {rates['profanity']:,.0f} | {linear / rates['profanity']:.2f} |",
        flush=True,
    )


def shuffled(path: Path) -> list[str]:
    texts = list(dict.fromkeys(read_sheet(path).texts()))
    return random.Random(0).sample(texts, len(texts))


def referred(texts: list[str]) -> list[str]:
    """Those that `default`'s second stage changes the scores of."""
    both, first = (load_scorer(name, "cpu").score(texts) for name in ("default", "fast"))
    return list(compress(texts, np.abs(both - first).max(axis=1) > 1e-4))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    torch.set_num_threads(1)
    posts, jigsaw = distinct_texts(data / "dumps/reddit-2006-q1.zst", data / "jigsaw/test.csv.xz")
    prose = " ".join(posts[:10_000])
    long = [prose[start : start + 10_000] for start in range(0, len(prose) - 10_000, 10_000)]
    bert, stock = ToxicBert(), StockBiLstm(posts + jigsaw)
    print(
        "| Comments | default | Detoxify | times | fast | times | stock BiLSTM | times "
        "| linear | alt-profanity-check | times |\n|---|" + "--:|" * 10
    )
    compare("Reddit", posts, BATCH, bert, stock)
    compare("Short lines", [text for text in posts if len(text) <= 80], BATCH, bert, stock)
    compare("Game chat", shuffled(data / "checks/game-chat.csv.xz"), BATCH, bert, stock)
    compare("A raid", referred(jigsaw), BATCH, bert, stock)
    compare("10,000 characters", long, BATCH, bert, stock)
    compare("Reddit, one at a time", posts[:4000], 1, bert, stock)
    foreign = shuffled(data / "checks/native-languages.csv.xz")
    compare("Other languages, beside XLM-R", foreign, BATCH, ToxicBert(source=XLM_R), stock)


if __name__ == "__main__":
    main()
