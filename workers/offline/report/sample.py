"""The comments that travel in the page, so that its sliders can count and show examples."""

from typing import Any

import numpy as np

from ..replay.output import ACTIONS, Chunk
from ..tuning.choosing import communities_own
from ..tuning.curves import STEPS, Steps
from ..tuning.judging import Rejudgement

MOST_ROWS = 30_000
_LEAST_IMPORTANCE = STEPS // 100
_HELD_IMPORTANCE = STEPS // 4
_BANDS = 100


class Sample:
    """Every comment's scores or, of a large replay, a weighted sample that favours high ones.

    It is a priority sample (Duffield, Lund and Thorup), whose weighted counts are unbiased.
    """

    def __init__(self, judged: Rejudgement) -> None:
        self._judged = judged
        self._random = np.random.default_rng(0)
        labels = judged.replay.labels
        # A row is its scores' steps, its action, whether it was held, and its profile.
        self._rows = np.zeros((0, len(labels) + 3), np.int64)
        self._priorities = np.zeros(0)
        self._overrides = communities_own(judged.settings, labels)
        self._profiles: dict[int, tuple[int, Any]] = {}

    def add(self, chunk: Chunk, steps: Steps) -> None:
        judged, communities = self._judged, chunk.values("community").tolist()
        profiles = {name: self.profile(name) for name in set(communities)}
        rows = np.column_stack(
            [
                steps,
                judged.actions[chunk.span],
                judged.held[chunk.span],
                [profiles[name] for name in communities],
            ]
        )
        priorities = self._importance(rows) / (1 - self._random.random(len(rows)))
        self._rows = np.concatenate([self._rows, rows])
        self._priorities = np.concatenate([self._priorities, priorities])
        if len(self._rows) > MOST_ROWS:
            # The first to miss the cut is kept too: its priority sets the weights.
            top = np.argpartition(-self._priorities, MOST_ROWS)[: MOST_ROWS + 1]
            self._rows, self._priorities = self._rows[top], self._priorities[top]

    def profile(self, community: str | None) -> int:
        """Numbers the distinct sets of rules. A slider moves the INHERITED ones."""
        rules = self._overrides.rules(community)
        return self._profiles.setdefault(id(rules), (len(self._profiles), rules))[0]

    def as_json(self) -> dict[str, Any]:
        rows, exact = self._rows[:MOST_ROWS], len(self._rows) <= MOST_ROWS
        weights = np.ones(len(rows))
        if not exact:
            weights = np.maximum(1, self._priorities[-1] / self._importance(rows))
            # So that the sliders start from the true counts.
            for action, count in self._judged.counts().items():
                if action != "allow" and (theirs := rows[:, -3] == ACTIONS.index(action)).any():
                    weights[theirs] *= count / weights[theirs].sum()
        return {
            "exact": exact,
            "steps": rows[:, :-3].tolist(),
            "held": rows[:, -2].tolist(),
            "profile": rows[:, -1].tolist(),
            "weight": weights.round(4).tolist(),
            "profiles": [rules for _, rules in self._profiles.values()],
        }

    @staticmethod
    def _importance(rows: Steps) -> Steps:
        # Held comments count as reviews however low their scores, so they must not be rare here.
        least = np.where(rows[:, -2], _HELD_IMPORTANCE, _LEAST_IMPORTANCE)
        return np.maximum(rows[:, :-3].max(axis=1), least)


class Examples:
    """For each label, one comment from each narrow band of its scores."""

    def __init__(self) -> None:
        self._found: dict[tuple[int, int], dict[str, Any]] = {}

    def add(self, chunk: Chunk, steps: Steps) -> None:
        for column, bands in enumerate((steps * _BANDS // STEPS).T):
            for band, row in zip(*np.unique(bands, return_index=True), strict=True):
                if (column, band) not in self._found:
                    self._found[column, band] = {
                        "number": chunk.span.start + int(row),
                        "steps": steps[row].tolist(),
                        "community": chunk.table["community"][row].as_py(),
                        "text": chunk.table["text"][row].as_py(),
                    }

    def as_json(self, sample: Sample) -> list[dict[str, Any]]:
        distinct = {example["number"]: example for example in self._found.values()}
        return [
            {"steps": e["steps"], "profile": sample.profile(e["community"]), "text": e["text"]}
            for e in distinct.values()
            if e["text"] is not None
        ]
