"""Which words drove a score. Works on any model, since it only scores edited copies of the text.

The text is cut into short overlapping passages. In those that score highest, words are ranked by
their score alone and by the fall without them, then deleted in that order until the score has
halved. The deleted words are the explanation. Scoring a word alone matters where there are several
insults, since deleting any one of them then changes almost nothing.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby, islice
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .scorer import ModelError, Scorer
from .text.windows import chunked

LEAST_EXPLAINED_SCORE = 0.05
PASSAGE_WORDS = 20
PASSAGE_OVERLAP = 5
MOST_PASSAGES = 16
MOST_UNFOLD_STEPS = 64

_UNFOLD_CHARACTERS = 200_000
_CHARACTERS_AT_ONCE = 1 << 18
# Spaced-out letters are one word, as is a link. Other long runs are cut, to keep passages short.
_WORD = re.compile(r"(?:\w ){2,30}\w\b\S{0,3}|\S{0,48}https?://\S{1,2000}|\S{1,48}")
_PUNCTUATION = ".,;:!?'\"()[]{}…“”‘’«»"


class WeightedSpan(NamedTuple):
    start: int
    end: int
    """`text[start:end]` is the span."""
    weight: float
    """From 0 to 1: its passage's score, scaled down if the passage has a stronger word."""


@dataclass
class _Passage:
    row: int
    column: int
    words: list[str]
    starts: list[int]
    score: float = 0.0
    goal: float = 0.0
    evidence: list[float] = field(default_factory=list)
    ranking: list[int] = field(default_factory=list)
    deleted: int = 0

    def without(self, places: Sequence[int]) -> str:
        return " ".join([word for place, word in enumerate(self.words) if place not in places])

    def each_left_out(self) -> list[str]:
        words = self.words
        return [" ".join(words[:place] + words[place + 1 :]) for place in range(len(words))]


def explain_all(
    scorer: Scorer, texts: Sequence[str], labels: Sequence[str]
) -> list[list[WeightedSpan]]:
    """The spans that drove each text's score for its label, in order. A score near 0 has none."""
    if unknown := set(labels) - set(scorer.labels):
        raise ModelError(f"{scorer.name} has no label {min(unknown)}")
    explanations: list[list[WeightedSpan]] = []
    pending = iter(list(zip(texts, map(scorer.labels.index, labels), strict=True)))
    for chunk in chunked(texts, _CHARACTERS_AT_ONCE):
        batch = list(islice(pending, len(chunk)))
        passages = _hot_passages(scorer, batch)
        _rank_words(scorer, passages)
        _delete_until_goal(scorer, passages)
        by_row = {row: list(theirs) for row, theirs in groupby(passages, attrgetter("row"))}
        explanations += [_spans(text, by_row.get(row, ())) for row, (text, _) in enumerate(batch)]
    return explanations


def unfold(scorer: Scorer, text: str) -> list[tuple[int, NDArray[np.float32]]]:
    """`(end, scores of text[:end])` after each word, or at even steps in a long text."""
    ends = [word.end() for word in _WORD.finditer(text)]
    ends[-1:] = [len(text)]
    affordable = max(8, 2 * _UNFOLD_CHARACTERS // max(len(text), 1))
    steps = min(len(ends), MOST_UNFOLD_STEPS, affordable)
    ends = [ends[step * len(ends) // steps - 1] for step in range(1, steps + 1)]
    return list(zip(ends, scorer.score([text[:end] for end in ends]), strict=True))


def _hot_passages(scorer: Scorer, batch: list[tuple[str, int]]) -> list[_Passage]:
    by_text: list[list[_Passage]] = []
    for row, score in enumerate(_score(scorer, batch)):
        text, column = batch[row]
        if score >= LEAST_EXPLAINED_SCORE and (found := list(_WORD.finditer(text))):
            words, starts = [word[0] for word in found], [word.start() for word in found]
            firsts = range(0, max(len(words) - PASSAGE_OVERLAP, 1), PASSAGE_WORDS - PASSAGE_OVERLAP)
            cuts = [slice(first, first + PASSAGE_WORDS) for first in firsts]
            by_text.append([_Passage(row, column, words[cut], starts[cut]) for cut in cuts])
    scores = iter(_score(scorer, ((" ".join(p.words), p.column) for ps in by_text for p in ps)))
    hot: list[_Passage] = []
    for passages in by_text:
        for passage in passages:
            passage.score = next(scores)
        passages.sort(key=lambda passage: -passage.score)
        for passage in passages[:MOST_PASSAGES]:
            passage.goal = passages[0].score / 2
            if passage.score > passage.goal:
                hot.append(passage)
    return hot


def _rank_words(scorer: Scorer, passages: list[_Passage]) -> None:
    alone = _score(scorer, ((word, p.column) for p in passages for word in p.words))
    without = _score(scorer, ((rest, p.column) for p in passages for rest in p.each_left_out()))
    evidence = iter((_log_odds(alone) - _log_odds(without)).tolist())
    for passage in passages:
        passage.evidence = list(islice(evidence, len(passage.words)))
        passage.ranking = np.argsort(np.negative(passage.evidence), kind="stable").tolist()


def _delete_until_goal(scorer: Scorer, passages: list[_Passage]) -> None:
    while passages:
        for passage in passages:
            passage.deleted += 1
        scores = _score(scorer, ((p.without(p.ranking[: p.deleted]), p.column) for p in passages))
        passages = [
            passage
            for passage, score in zip(passages, scores, strict=True)
            if score > passage.goal and passage.deleted < len(passage.words)
        ]


def _spans(text: str, passages: Iterable[_Passage]) -> list[WeightedSpan]:
    words: list[WeightedSpan] = []
    for passage in passages:
        weakest, strongest = min(passage.evidence), max(passage.evidence)
        for place in passage.ranking[: passage.deleted]:
            word = passage.words[place]
            core = word.strip(_PUNCTUATION) or word
            start = passage.starts[place] + word.index(core)
            share = (passage.evidence[place] - weakest + 1) / (strongest - weakest + 1)
            words.append(WeightedSpan(start, start + len(core), round(passage.score * share, 3)))
    spans: list[WeightedSpan] = []
    for word in sorted(words):
        if spans and text[spans[-1].end : word.start] in ("", " "):
            spans[-1] = WeightedSpan(spans[-1].start, word.end, max(spans[-1].weight, word.weight))
        else:
            spans.append(word)
    return spans


def _score(scorer: Scorer, wanted: Iterable[tuple[str, int]]) -> list[float]:
    """One label's score for each text. A repeated text is scored once."""
    row_of: dict[str, int] = {}
    cells = [(row_of.setdefault(text, len(row_of)), column) for text, column in wanted]
    return scorer.score(list(row_of))[tuple(zip(*cells, strict=True))].tolist() if cells else []


def _log_odds(scores: list[float]) -> NDArray[np.float64]:
    clipped = np.clip(scores, 1e-6, 1 - 1e-6)
    return np.log(clipped / (1 - clipped))
