"""Span F1: how well explanations match the characters that people marked as toxic."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.sheet import Sheet
from ..explain import WeightedSpan, explain_all
from ..scorer import ModelError, Scorer
from .bootstrap import Bootstrap, estimate, ratio

_TEXTS_AT_ONCE = 64


@dataclass(frozen=True)
class Marked:
    texts: list[str]
    offsets: list[set[int]]


def has_spans(sheet: Sheet) -> bool:
    return bool(sheet.find("spans")) and not sheet.label_columns()


def read_marked(sheets: Sequence[Sheet]) -> Marked:
    marked = Marked([], [])
    for sheet in sheets:
        if (column := sheet.find("spans")) is None:
            raise ModelError(f"{sheet.name} has no spans column: evaluate it on its own")
        marked.texts.extend(sheet.texts())
        marked.offsets.extend(sheet.parsed(column, _parse_offsets))
    return marked


def measure_spans(
    scorer: Scorer, marked: Marked, update: Callable[[int, float], None] = lambda *_: None
) -> dict[str, Any]:
    """The mean over comments of the F1 between marked and explained characters."""
    label, rows = scorer.labels[0], len(marked.texts)
    explanations: list[list[WeightedSpan]] = []
    for start in range(0, rows, _TEXTS_AT_ONCE):
        update(start, start / rows)
        texts = marked.texts[start : start + _TEXTS_AT_ONCE]
        explanations += explain_all(scorer, texts, [label] * len(texts))
    f1s = np.array(list(map(span_f1, explanations, marked.offsets)))
    bootstrap, everyone, one_bin = Bootstrap(rows), np.arange(rows), np.zeros(rows, np.intp)
    total, count = (bootstrap.totals(everyone, each, one_bin, 1) for each in (f1s, np.ones(rows)))
    return {"name": scorer.name, "label": label, "span_f1": estimate(ratio(total, count)[:, 0])}


def span_f1(spans: list[WeightedSpan], offsets: set[int]) -> float:
    found = {offset for span in spans for offset in range(span.start, span.end)}
    return 2 * len(found & offsets) / (len(found) + len(offsets)) if found or offsets else 1.0


def _parse_offsets(cell: Any) -> set[int]:
    with suppress(ValueError, RecursionError):
        offsets = json.loads(cell) if isinstance(cell, str) else cell
        if isinstance(offsets, list) and all(type(offset) is int for offset in offsets):
            return set(offsets)
    raise ValueError("it must be a list of character offsets, such as [4, 5, 6]")
