"""Checks a GPU's scores against the CPU's, and times it from text to scores beside BERT-base.

    python benchmarks/gpu.py REDDIT_DUMP.zst JIGSAW_TEST.csv

The check and the rate of `default` come first, and each figure is printed as it is measured.
Each rate loads `default` afresh and warms it on other comments, so none is timed twice.
"""

import argparse
import sys
import time
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from corpora import distinct_texts
from peers import TOXIC_BERT, ToxicBert
from timing import Score, rate

from douse.models.loading import load_scorer

TOLERANCE = 0.01
QUICK_CHECK, FULL_CHECK = 400, 4000
STARTED = time.perf_counter()


def agrees(name: str, texts: list[str]) -> bool:
    """Over large batches, small ones and single comments, which each take a different path."""
    # In floats, as on a CPU with no integer instructions: 8 bits would blur the comparison.
    with patch("torch.cpu._is_avx2_supported", return_value=False):
        expected = load_scorer(name, "cpu").score(texts)
    scorer = load_scorer(name, "cuda")
    gaps = []
    for batch, count in ((len(texts), len(texts)), (40, len(texts) // 160 * 40), (1, 50)):
        scores = [scorer.score(texts[first : first + batch]) for first in range(0, count, batch)]
        gaps.append(np.abs(np.concatenate(scores) - expected[:count]).max())
    gap = np.max(gaps)
    say(f"{name}, {len(texts):,} comments: at most {gap:.4f} from the CPU (limit {TOLERANCE})")
    return bool(gap <= TOLERANCE)


def timed(name: str, score: Score, warm_up: list[str], texts: list[str], batch: int) -> float:
    rate(score, warm_up, batch, time.perf_counter)
    found = rate(score, texts, batch, time.perf_counter)
    say(f"{name}: {found:,.0f} comments a second")
    return found


def say(line: str) -> None:
    print(f"[{time.perf_counter() - STARTED:4.0f} s] {line}", flush=True)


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
    say(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    mixed = [text for pair in zip(posts, jigsaw, strict=False) for text in pair]
    checks = [agrees("default", mixed[:QUICK_CHECK])]

    bert = cache(lambda: ToxicBert("cuda", arguments.bert))
    for name, *workload in [
        ("Reddit, 4,000 at a time", jigsaw[:4000], posts[:20_000], 4000),
        ("Reddit, in one call", jigsaw, posts, len(posts)),
        ("Reddit, 100 at a time", jigsaw[:2000], posts[:10_000], 100),
        ("Reddit, one at a time", jigsaw[:100], posts[:400], 1),
        ("Jigsaw, in one call", posts, jigsaw, len(jigsaw)),
    ]:
        ours = timed(f"{name}, default", load_scorer("default", "cuda").score, *workload)
        theirs = timed(f"{name}, BERT-base", bert().score, *workload)
        say(f"{name}: {ours / theirs:.1f} times BERT-base")

    for name in ("fast", "bilstm", "cnn", "char-lstm", "default"):
        checks.append(agrees(name, mixed[:FULL_CHECK]))
    if not all(checks):
        sys.exit("The GPU's scores differ too far from the CPU's.")


if __name__ == "__main__":
    main()
