"""What the transformer learns from in an epoch: rows of many files, by one standard."""

import random
from dataclasses import replace

import numpy as np

from ..scorer import AIMED, Scorer
from ..text.windows import passages
from ..two_stage import PASSAGE_LENGTH
from .examples import Rows, joined
from .hardening import disguised
from .teachers import mix
from .templates import template_rows

_LABEL_SHARE, _ATTACK_LABEL_SHARE = 0.75, 0.95
_GUESS_WEIGHT = 0.25
"""Of a label that no one gave, but that a teacher or the row's other labels suggest."""
_ATTACK_WEIGHT = 3.0
_IMPLIED_ATTACK = 0.85
_FIRST_FILE_DRAWS, _FOREIGN_DRAWS = 2.2, 1.7
_SHORT = 140
_BURIED, _DISGUISED = 0.12, 0.04
_TEMPLATE_SHARE = 0.025


def drawn(rows: Rows, labels: tuple[str, ...], doubts: np.ndarray, draws: float, seed: int) -> Rows:
    """All rows labelled for attacks, and from each file `draws` times the root of its size.

    Abusive rows come first, with the clean ones that a teacher has `doubts` about.
    """
    generator, rng = np.random.default_rng(seed), random.Random(seed)
    chosen = rows.known(labels, "attack")
    interest = np.where(rows.abusive(), 1, np.where(rows.english, 0.12 + doubts**0.5, 0.7))
    turns = generator.exponential(size=len(rows)) / interest
    for source in np.unique(rows.sources):
        (own,) = ((rows.sources == source) & ~chosen).nonzero()
        foreign = not rows.english[own].any()
        factor = _FIRST_FILE_DRAWS if source == 0 else _FOREIGN_DRAWS if foreign else 1
        chosen[own[turns[own].argsort()[: int(factor * draws * len(own) ** 0.5)]]] = True
    written = template_rows(labels, ["Sam", "Priya", "Kowalski", "Dickson", "Oyelaran"], rng)
    count = int(_TEMPLATE_SHARE * chosen.sum())
    written = written.take(generator.permutation(len(written))[:count])
    return joined([rows.take(chosen), written])


def shortened(rows: Rows, teacher: Scorer) -> Rows:
    """Cuts a long English row to its worst passage, which is what the transformer will read."""
    texts = list(rows.texts)
    long = [
        row for row, text in enumerate(texts) if len(text) > PASSAGE_LENGTH and rows.english[row]
    ]
    cut = [passages(texts[row], PASSAGE_LENGTH) for row in long]
    scores = iter(teacher.score([each for theirs in cut for each in theirs]).sum(axis=1))
    for row, theirs in zip(long, cut, strict=True):
        texts[row] = theirs[int(np.argmax([next(scores) for _ in theirs]))]
    return replace(rows, texts=texts)


def completed(
    rows: Rows, labels: tuple[str, ...], opinions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A target and a weight for every label of every row. A missing opinion is NaN."""
    given, column = rows.targets, {label: index for index, label in enumerate(labels)}
    # Rows labelled for attacks are there to correct the teacher, so it has little say in them.
    shares = np.where(rows.known(labels, "attack"), _ATTACK_LABEL_SHARE, _LABEL_SHARE)
    targets = mix(given, opinions, shares[:, None])
    weights = np.where(np.isnan(given), _GUESS_WEIGHT, 1) * rows.weights[:, None]
    if toxic := [column[label] for label in ("toxic",) if label in column]:
        clean = given[:, toxic] < 0.1
        targets = np.where(np.isnan(targets) & clean, 0, targets)
        if "obscene" in column:
            # Jigsaw counts swearing as toxic, and many other files do not.
            swearing = np.where(rows.sources > 0, opinions[:, column["obscene"]], 0)
            targets[:, toxic[0]] = np.fmax(targets[:, toxic[0]], swearing)
    if "attack" in column:
        attack = column["attack"]
        aimed = np.any(given[:, [label in AIMED for label in labels]] >= 0.5, axis=1)
        targets[aimed & np.isnan(targets[:, attack]), attack] = _IMPLIED_ATTACK
        weights[~np.isnan(given[:, attack]), attack] *= _ATTACK_WEIGHT
    weights[np.isnan(targets)] = 0
    return np.nan_to_num(targets).astype(np.float32), weights.astype(np.float32)


def hardened(rows: Rows, labels: tuple[str, ...], seed: int) -> list[str]:
    """The texts, with some disguised, and some buried among clean text of any language."""
    rng = random.Random(seed)
    plain = rows.take(~np.any(rows.targets > 0.1, axis=1) & (rows.sources >= 0))
    filler = [text for text in plain.texts if len(text) <= _SHORT] or [""]

    def changed(text: str, labelled: bool) -> str:
        if rng.random() < _DISGUISED:
            return disguised(text, rng)
        if len(text) <= _SHORT and rng.random() < (_BURIED if labelled else _BURIED / 6):
            parts = [text, *rng.choices(filler, k=rng.randint(1, 3))]
            rng.shuffle(parts)
            return " ".join(parts)
        return text

    return list(map(changed, rows.texts, rows.known(labels, "attack")))
