"""A model's scores on labelled rows: computed, or read from a file."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..data.cells import parse_label
from ..data.columns import listed
from ..data.labelled import Labelled
from ..data.sheet import Sheet, read_sheet
from ..scorer import LABELS, ModelError, Scorer
from .bootstrap import Floats

_TEXTS_AT_ONCE = 2048


@dataclass(frozen=True)
class Scored:
    name: str
    scores: dict[str, Floats]
    """For each label that both the model and the data have, a score for every row."""


def score_rows(
    scorer: Scorer, data: Labelled, update: Callable[[int, float], None] = lambda *_: None
) -> Scored:
    """`update` takes the rows done so far, and their share of all."""
    labels = _shared_labels(scorer.name, scorer.labels, data)
    batches = []
    for start in range(0, len(data.texts), _TEXTS_AT_ONCE):
        update(start, start / len(data.texts))
        batches.append(scorer.score(data.texts[start : start + _TEXTS_AT_ONCE]))
    scores = np.concatenate(batches).astype(np.float64)
    return Scored(scorer.name, {label: scores[:, scorer.labels.index(label)] for label in labels})


def read_scores(path: Path, data: Labelled) -> Scored:
    """Reads a table of `id` and label columns, or verdicts as JSON Lines, and joins it by id."""
    sheet = read_sheet(path)
    verdict_scores = [
        cell if type(cell) is dict else {} for cell in sheet.columns.get("scores", ())
    ]
    for label in LABELS:
        if any(label in scores for scores in verdict_scores):
            sheet.columns[label] = [scores.get(label) for scores in verdict_scores]
    ids, columns = sheet.ids(), sheet.label_columns()
    if ids is None or not columns:
        raise ModelError(
            f"{sheet.name} needs an id column and a column of scores named for each label; "
            f"its columns are {listed(sheet.header)}"
        )
    row_of = {id_: row for row, id_ in enumerate(ids)}
    if len(row_of) < len(ids):
        raise ModelError(f"{sheet.name} repeats an id, so its scores cannot be joined")
    if len(set(data.ids)) < len(data.ids):
        raise ModelError(f"the labelled rows repeat an id, so {sheet.name} cannot be joined")
    if missing := [id_ for id_ in data.ids if id_ not in row_of]:
        raise ModelError(
            f"{sheet.name} has no scores for {len(missing):,} of the {len(data.ids):,} labelled "
            f"rows, such as id {listed(missing[:1])}"
        )
    rows = np.array([row_of[id_] for id_ in data.ids])
    labels = _shared_labels(sheet.name, tuple(columns), data)
    scores = {label: _score_column(sheet, columns[label])[rows] for label in labels}
    return Scored(sheet.name, scores)


def _shared_labels(name: str, labels: tuple[str, ...], data: Labelled) -> list[str]:
    known = data.known_labels()
    if shared := [label for label in known if label in labels]:
        return shared
    raise ModelError(f"{name} scores {', '.join(labels)}, but the data has {', '.join(known)}")


def _score_column(sheet: Sheet, column: str) -> Floats:
    with suppress(TypeError, ValueError, OverflowError):
        scores = np.fromiter(map(float, sheet.columns[column]), np.float64)
        if ((scores >= 0) & (scores <= 1)).all():
            return scores
    # Slower, but it reads decimal commas and names the bad cell.
    return np.array(sheet.parsed(column, _parse_score))


def _parse_score(cell: Any) -> float:
    try:
        score = parse_label(cell)
    except ValueError:
        score = math.nan
    if math.isnan(score):
        raise ValueError("a score must be from 0 to 1")
    return score
