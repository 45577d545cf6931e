"""Caches a transformer's results on disk, as they can take longer than the training itself."""

import hashlib
import re
from collections.abc import Callable, Sequence

import numpy as np
import safetensors.numpy

from .job import Job

_STEP = 4096


def cached(
    job: Job, name: str, texts: Sequence[str], compute: Callable[[list[str]], np.ndarray]
) -> np.ndarray:
    """`compute(texts)`, less what an interrupted run has already computed."""
    path = job.workspace / (re.sub(r"\W+", "-", name) + ".safetensors")
    known: dict[int, np.ndarray] = {}
    if path.exists():
        stored = safetensors.numpy.load_file(path)
        known = dict(zip(stored["keys"].tolist(), stored["rows"], strict=True))
    missing = sorted({text for text in texts if _key(text) not in known}, key=lambda t: (len(t), t))
    for start in job.track(range(0, len(missing), _STEP), name):
        step = missing[start : start + _STEP]
        known.update(zip(map(_key, step), compute(step).astype(np.float16), strict=True))
        stored = {"keys": np.array(list(known), np.uint64), "rows": np.stack(list(known.values()))}
        safetensors.numpy.save_file(stored, path.with_suffix(".part"))
        path.with_suffix(".part").replace(path)
    return np.array([known[_key(text)] for text in texts], np.float32)


def _key(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest())
