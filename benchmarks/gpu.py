"""Checks a GPU's scores against the CPU's, and times it from text to scores beside BERT-base.

    python benchmarks/gpu.py REDDIT_DUMP.zst JIGSAW_TEST.csv

Each row loads `default` afresh and warms it on other comments, so none is timed twice.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import torch
from corpora import distinct_texts
from peers import TOXIC_BERT, ToxicBert
from timing import rate

from douse.models.loading import load_scorer

TOLERANCE, INT8_TOLERANCE = 0.01, 0.15
CHECKED = 4000


def largest_gap(name: str, texts: list[str]) -> float:
    """Over large batches, small ones and single comments, which each take a different path."""
    expected, scorer = load_scorer(name, "cpu").score(texts), load_scorer(name, "cuda")
    gaps = []
    for batch, count in ((len(texts), len(texts)), (40, 1000), (1, 200)):
        scores = [scorer.score(texts[first : first + batch]) for first in range(0, count, batch)]
        gaps.append(np.abs(np.concatenate(scores) - expected[:count]).max())
    return float(np.max(gaps))


def compare(name: str, warm_up: list[str], timed: list[str], batch: int, bert: ToxicBert) -> None:
    rates = []
    for score in (load_scorer("default", "cuda").score, bert.score):
        rate(score, warm_up, batch, time.perf_counter)
        rates.append(rate(score, timed, batch, time.perf_counter))
    ours, theirs = rates
    print(f"| {name} | {ours:,.0f} | {theirs:,.0f} | {ours / theirs:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reddit", type=Path)
    parser.add_argument("jigsaw", type=Path)
    parser.add_argument("--bert", default=TOXIC_BERT, help="a repository or a folder")
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        print("There is no CUDA device, so the GPU path was not measured.")
        return
    torch.set_num_threads(1)
    # cuDNN's attention plans afresh for each shape, and length-sorted batches have many.
    torch.backends.cuda.enable_cudnn_sdp(False)
    posts, jigsaw = distinct_texts(arguments.reddit, arguments.jigsaw)
    bert = ToxicBert("cuda", arguments.bert)
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}; comments a second\n")
    print("| Comments | default | BERT-base | times |\n|---|--:|--:|--:|")
    compare("Reddit, in one call", jigsaw, posts, len(posts), bert)
    compare("Reddit, 4,000 at a time", jigsaw, posts, 4000, bert)
    compare("Reddit, 100 at a time", jigsaw[:2000], posts[:10_000], 100, bert)
    compare("Reddit, one at a time", jigsaw[:100], posts[:400], 1, bert)
    compare("Jigsaw, in one call", posts, jigsaw, len(posts), bert)

    mixed = [text for pair in zip(posts, jigsaw, strict=False) for text in pair][:CHECKED]
    gaps = {name: largest_gap(name, mixed) for name in ("fast", "bilstm", "cnn", "char-lstm")}
    print("\nLargest difference from the CPU:", *(f"{n} {gap:.4f}" for n, gap in gaps.items()))
    two_stage = largest_gap("default", mixed)
    print(f"default, whose second stage a CPU may run in 8 bits: {two_stage:.4f}")
    if not (all(gap <= TOLERANCE for gap in gaps.values()) and two_stage <= INT8_TOLERANCE):
        sys.exit("The GPU's scores differ too far from the CPU's.")


if __name__ == "__main__":
    main()
