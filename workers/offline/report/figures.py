"""What the page draws, gathered in one pass. None of it grows with the number of comments."""

import heapq
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..replay.output import ACTIONS, Chunk
from ..tuning.curves import STEPS, Curve, steps_of
from ..tuning.judging import LEVELS, Rejudgement
from ..tuning.labels import truth, truth_columns
from .sample import Examples, Sample

_MOST_PERIODS = 120
_MOST_AUTHORS = 50
_BARS = 50
_CURVE_STEP = STEPS // 200


def gather(judged: Rejudgement) -> dict[str, Any]:
    replay, labels = judged.replay, judged.replay.labels
    sample, examples, days = Sample(judged), Examples(), Counter[int]()
    histograms = np.zeros((len(labels), _BARS), np.int64)
    truths = _truths(labels, replay.summary.labels)
    curves = {label: Curve() for label, columns in truths.items() if columns}
    for chunk in replay.chunks("Reporting"):
        steps = steps_of(chunk.scores)
        sample.add(chunk, steps)
        examples.add(chunk, steps)
        days.update(_days_and_actions(chunk, judged))
        for column, label in enumerate(labels):
            bars = np.minimum(steps[:, column] * _BARS // STEPS, _BARS - 1)
            histograms[column] += np.bincount(bars, minlength=_BARS)
            if label in curves:
                curves[label].add(steps[:, column], truth(chunk, truths[label]))
    return {
        "steps": STEPS,
        "labels": labels,
        "rules": judged.policy.rules(),
        "comments": replay.rows,
        "actions": judged.counts(),
        "held": int((judged.held & (judged.actions == ACTIONS.index("review"))).sum()),
        "timeline": _timeline(days),
        "histograms": histograms.tolist(),
        "curves": {label: _points(curve, truths[label]) for label, curve in curves.items()},
        "escalated": len(judged.escalations.peaks),
        "authors": _worst_authors(judged),
        "sample": sample.as_json(),
        "examples": examples.as_json(sample),
    }


def _truths(labels: list[str], known: list[str]) -> dict[str, list[str]]:
    """By label, the columns that its scores are measured against."""
    if "decision" in known:
        return {label: [label if label in known else "decision"] for label in labels}
    truths = {label: truth_columns(label, known) for label in labels}
    if "attack" in known and not any(truths.values()):
        return {label: ["attack"] for label in labels}
    return truths


def _days_and_actions(chunk: Chunk, judged: Rejudgement) -> dict[int, int]:
    """Counts by a key that holds both."""
    times = chunk.times()
    dated = times <= judged.replay.summary.started_at.timestamp()
    days = (times[dated] // 86400).astype(np.int64)
    keys = days * len(ACTIONS) + judged.actions[chunk.span][dated]
    return dict(zip(*(a.tolist() for a in np.unique(keys, return_counts=True)), strict=True))


def _timeline(days: Counter[int]) -> dict[str, Any] | None:
    if not days:
        return None
    numbers, actions = np.divmod(list(days), len(ACTIONS))
    dates: NDArray[Any] = numbers.astype("datetime64[D]")
    units = {"day": "D", "week": "W", "month": "M", "year": "Y"}
    unit = next(
        name
        for name, code in units.items()
        if name == "year" or np.ptp(dates.astype(f"M8[{code}]").astype(int)) < _MOST_PERIODS
    )
    periods = dates.astype(f"M8[{units[unit]}]")
    every = np.arange(periods.min(), periods.max() + 1)
    counts = np.zeros((len(ACTIONS), len(every)), np.int64)
    np.add.at(counts, (actions, every.searchsorted(periods)), list(days.values()))
    return {
        "unit": unit,
        "periods": every.astype(str).tolist(),
        **dict(zip(ACTIONS, counts.tolist(), strict=True)),
    }


def _points(curve: Curve, columns: list[str]) -> dict[str, Any]:
    totals = curve.totals()
    return {
        "truth": columns,
        "positives": totals.positives,
        "precision": totals.precision[: STEPS + 1 : _CURVE_STEP].round(4).tolist(),
        "recall": totals.recall[: STEPS + 1 : _CURVE_STEP].round(4).tolist(),
    }


def _worst_authors(judged: Rejudgement) -> list[dict[str, Any]]:
    peaks = judged.escalations.peaks
    return [
        {"author_id": author, "community": community, "level": LEVELS[peak.rank], **peak._asdict()}
        for (author, community), peak in heapq.nlargest(
            _MOST_AUTHORS, peaks.items(), key=lambda item: item[1]
        )
    ]
