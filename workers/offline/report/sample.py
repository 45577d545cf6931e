"""The comments that travel in the page, so that its sliders can count and show examples."""

from bisect import bisect_right
from collections.abc import Mapping
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.history.record import MAX_STRIKES
from ..replay.output import Chunk
from ..tuning.judging import Rejudgement
from ..tuning.labels import truth
from .period import Period
from .profiles import Profiles

MOST_ROWS = 30_000
_LEAST_IMPORTANCE = 0.01
_FLAGGED_IMPORTANCE = 0.25
_BANDS = 100

Truths = Mapping[str, list[str]]
"""The label columns behind each thing that scores are measured against."""


def take_sample(
    judged: Rejudgement, period: Period, truths: Truths, profiles: Profiles
) -> dict[str, Any]:
    """By column: every comment or, of a large replay, a weighted sample."""
    numbers, weights = _choose(judged, truths)
    names = ("scores", "profile", "in_period", "time", "author_id", "community", "id", *truths)
    columns: dict[str, list[Any]] = {name: [] for name in names}
    for chunk in judged.replay.chunks("Reporting"):
        first, end = numbers.searchsorted([chunk.span.start, chunk.span.stop])
        rows = numbers[first:end] - chunk.span.start
        parts = {
            "scores": _millionths(chunk.scores),
            "in_period": period.covers(chunk).astype(int),
            "time": np.fmin(chunk.times(), judged.replay.summary.started_at.timestamp()),
            **{name: chunk.values(name) for name in ("author_id", "community", "id")},
            **{name: _ternary(truth(chunk, labels)) for name, labels in truths.items()},
        }
        for name, values in parts.items():
            columns[name] += values[rows].tolist()
        columns["profile"] += map(profiles.number, parts["community"][rows], chunk.found[rows])
    is_whole = len(numbers) == judged.replay.rows
    return {
        "is_whole": is_whole,
        **{name: columns[name] for name in ("scores", "profile", "in_period")},
        "truths": {name: columns[name] for name in truths},
        "weight": weights.round(4).tolist(),
        "held": judged.held[numbers].astype(int).tolist(),
        "has_author": [int(author is not None) for author in columns["author_id"]],
        "history": _history(judged, columns) if is_whole else None,
    }


def take_examples(judged: Rejudgement, profiles: Profiles) -> list[dict[str, Any]]:
    """For each label, one comment from each narrow band of its scores."""
    examples: dict[int, dict[str, Any]] = {}
    taken = set[tuple[int, int]]()
    for chunk in judged.replay.chunks("Reporting"):
        for column, bands in enumerate((chunk.scores * _BANDS).astype(int).T):
            for band, row in zip(*np.unique(bands, return_index=True), strict=True):
                if (column, band) not in taken and chunk.table["text"][row].is_valid:
                    taken.add((column, band))
                    examples[chunk.span.start + row] = _example(chunk, row, profiles)
    return [*examples.values()]


def _example(chunk: Chunk, row: int, profiles: Profiles) -> dict[str, Any]:
    return {
        "scores": _millionths(chunk.scores[row]).tolist(),
        "profile": profiles.number(chunk.table["community"][row].as_py(), chunk.found[row]),
        "text": chunk.table["text"][row].as_py(),
    }


def _choose(judged: Rejudgement, truths: Truths) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Rows' numbers, in order, and their weights.

    It is a priority sample (Duffield, Lund and Thorup), whose weighted counts are unbiased. It
    favours high scores, flagged comments and positive labels.
    """
    random, kept = np.random.default_rng(0), np.zeros((0, 3))
    for chunk in judged.replay.chunks("Reporting"):
        notable = judged.actions[chunk.span] > 0
        for labels in truths.values():
            notable |= truth(chunk, labels) >= 0.5
        least = np.where(notable, _FLAGGED_IMPORTANCE, _LEAST_IMPORTANCE)
        importance = np.maximum(chunk.scores.max(axis=1), least)
        priority = importance / (1 - random.random(len(importance)))
        kept = np.concatenate([kept, np.column_stack([np.r_[chunk.span], importance, priority])])
        if len(kept) > MOST_ROWS:
            # The first to miss the cut is kept too: its priority sets the weights.
            kept = kept[np.argpartition(-kept[:, 2], MOST_ROWS)[: MOST_ROWS + 1]]
    cut = kept[MOST_ROWS:, 2].sum()
    numbers, importance, _ = kept[kept[:MOST_ROWS, 0].argsort()].T
    numbers, weights = numbers.astype(np.int64), np.maximum(1, cut / importance)
    # So that the sliders start from the true counts.
    for code, count in enumerate(judged.counts().values()):
        if (theirs := judged.actions[numbers] == code).any():
            weights[theirs] *= count / weights[theirs].sum()
    return numbers, weights


def _history(judged: Rejudgement, columns: dict[str, list[Any]]) -> dict[str, list[int]] | None:
    """The rows that have authors, by record and time, and how many before each are in its window.

    None where an author's points are not a plain sum over the window: an edit or a repeated row
    counts once, and a record holds only so many strikes.
    """
    escalation = judged.settings.escalation
    authors, communities, times = columns["author_id"], columns["community"], columns["time"]
    rows = [row for row, author in enumerate(authors) if author is not None]
    if len({(authors[r], communities[r] or "", columns["id"][r]) for r in rows}) < len(rows):
        return None
    points = [p * w for _, p in escalation.points for w in (1, escalation.review_weight)]
    points += [rule.points for rule in judged.replay.summary.rules]
    if any(0 < p * MAX_STRIKES < (escalation.hold or escalation.suspend or 0) for p in points):
        return None

    def record(row: int) -> tuple[str, str]:
        return authors[row], (escalation.scope == "community" and communities[row]) or ""

    rows.sort(key=lambda row: (record(row), times[row]))
    earlier: list[int] = []
    for _, theirs in groupby(rows, record):
        own = [times[row] for row in theirs]
        earlier += (i - bisect_right(own, t - escalation.window) for i, t in enumerate(own))
    return {"rows": rows, "earlier": earlier}


def _millionths(scores: NDArray[np.float64]) -> NDArray[np.int64]:
    """Scores have six decimals, so this is exact, and shorter in JSON."""
    return np.rint(scores * 1e6).astype(np.int64)


def _ternary(labels: NDArray[np.float64]) -> NDArray[np.int64]:
    """1 for a positive, 0 for a negative and -1 for no label."""
    return np.where(np.isnan(labels), -1, labels >= 0.5)
