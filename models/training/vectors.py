"""Pretrained word vectors: from a GloVe or word2vec text file, or from a transformer."""

from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..hub import load_pretrained
from ..loading import find_device
from ..scorer import ModelError
from ..text.lexicon import STEM_END
from .disk_cache import cached
from .job import Job

_COMPONENTS = 96


def listed_words(job: Job) -> list[str]:
    """The plain words of the job's vector files, which list the commonest first."""
    files = (_read(source) for source in job.vectors if not source.startswith("hf:"))
    return [word for file in files for word in file if word.isascii() and word.isalpha()]


def vectors_for(job: Job, entries: Sequence[str]) -> NDArray[np.float32]:
    """Every source's vectors side by side, with zeros for a word that a source lacks."""
    words = [entry.removesuffix(STEM_END) for entry in entries]
    return np.hstack(
        [
            _from_transformer(job, source, words)
            if source.startswith("hf:")
            else _from_file(source, words)
            for source in job.vectors
        ]
    )


def _from_file(path: str, words: Sequence[str]) -> NDArray[np.float32]:
    numbers = _read(path)
    table = np.zeros((len(words), len(next(iter(numbers.values())).split())), np.float32)
    for row, word in enumerate(words):
        # Most files hold "you" and "'re", but not "you're".
        if line := numbers.get(word) or numbers.get(word.partition("'")[0]):
            try:
                values = np.array(line.split(), np.float32)
            except ValueError:
                values = np.empty(0)
            if len(values) != table.shape[1] or not np.isfinite(values).all():
                raise ModelError(
                    f"{path} is not a GloVe or word2vec text file: {word!r} is not followed by "
                    f"{table.shape[1]} numbers, as the first word is"
                )
            table[row] = values
    if not table.any():
        raise ModelError(f"{path} has a vector for none of the words of these comments")
    return table


@lru_cache(maxsize=4)
def _read(path: str) -> dict[str, str]:
    """Each word's numbers, left unparsed as most are never wanted."""
    numbers: dict[str, str] = {}
    try:
        with Path(path).open(encoding="utf-8-sig") as lines:
            for line in lines:
                word, *rest = line.split(None, 1) or [""]
                is_header = not numbers and word.isdigit() and "".join(rest).strip().isdigit()
                # A few of GloVe's own entries hold spaces, as in "at name@domain.com".
                if rest and not is_header and (word.islower() or word.lower() not in numbers):
                    numbers.setdefault(word.lower(), rest[0])
    except UnicodeDecodeError:
        raise ModelError(f"{path} is not UTF-8 text: give vectors in text format") from None
    except OSError as error:
        raise ModelError(f"cannot read the vectors in {path}: {error.strerror}") from None
    if not numbers:
        raise ModelError(f"{path} holds no word vectors")
    return numbers


def _from_transformer(job: Job, source: str, words: Sequence[str]) -> NDArray[np.float32]:
    """What the transformer's first and last layers make of each word alone."""
    import torch

    from .precision import fast_precision

    device = find_device(job.device)
    load = cache(lambda: load_pretrained(source, "AutoModel"))

    @torch.inference_mode()
    def compute(step: list[str]) -> np.ndarray:
        model, tokenizer, _ = load()
        model.to(device).eval()
        ids = tokenizer(step)["input_ids"]
        lengths = np.array([len(row) for row in ids])
        vectors = np.empty((len(step), 2 * model.config.hidden_size), np.float32)
        for length in np.unique(lengths):
            same = np.flatnonzero(lengths == length)
            for rows in np.array_split(same, 1 + len(same) * length // 2048):
                batch = torch.tensor([ids[row] for row in rows], device=device)
                with fast_precision(device):
                    last = model(input_ids=batch).last_hidden_state.float().mean(1)
                first = model.get_input_embeddings()(batch).sum(1) / length**0.5
                vectors[rows] = torch.cat([first, last], dim=1).cpu().numpy()
        return vectors

    layers = np.hsplit(cached(job, f"vectors of {source}", words, compute), 2)
    return np.hstack([_principal_components(layer) for layer in layers])


def _principal_components(vectors: np.ndarray) -> np.ndarray:
    """Half whitened, and scaled to about the size of GloVe's numbers."""
    centred = vectors - vectors.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred)
    reduced = centred @ axes[:, -_COMPONENTS:] / variances[-_COMPONENTS:].clip(1e-9) ** 0.25
    return reduced * (0.5 / reduced.std())
