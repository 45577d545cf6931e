"""The communities, languages and authors with the most flagged comments."""

import heapq
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..tuning.judging import LEVELS, Rejudgement

_COLUMNS = ("community", "language", "author_id")
_MOST_RANKED = 10
_MOST_ESCALATED = 50


def most_flagged(judged: Rejudgement) -> dict[str, Any]:
    """By column. It takes two passes, so that only names with a flagged comment are kept."""
    flagged = {column: Counter[str | None]() for column in _COLUMNS}
    for column, names, actions in _actions(judged):
        flagged[column].update(name for name in names[actions > 0] if name is not None)
    tops = {
        column: {name: [0, 0, 0] for name, _ in counts.most_common(_MOST_RANKED)}
        for column, counts in flagged.items()
    }
    for column, names, actions in _actions(judged):
        for name, action in zip(names, actions.tolist(), strict=True):
            if name in tops[column]:
                tops[column][name][action] += 1
    return {
        column: {"rows": [[name, *n] for name, n in top.items()], "of": len(flagged[column])}
        for column, top in tops.items()
    }


def _actions(judged: Rejudgement) -> Iterator[tuple[str, NDArray[Any], NDArray[np.int8]]]:
    """A review that is only for its language counts against no community or author."""
    for chunk in judged.replay.chunks("Reporting"):
        actions = judged.actions[chunk.span]
        blamed = actions.copy()
        for row in np.flatnonzero(actions).tolist():
            is_unread = "language" in (chunk.found[row] or "")
            if is_unread and {f.kind for f in judged.findings(chunk, row)} == {"language"}:
                blamed[row] = 0
        for column in _COLUMNS:
            yield column, chunk.values(column), actions if column == "language" else blamed


def most_escalated(judged: Rejudgement) -> list[dict[str, Any]]:
    peaks = heapq.nlargest(_MOST_ESCALATED, judged.escalations.peaks.items(), key=lambda i: i[1])
    return [
        {"author_id": author, "community": community, "level": LEVELS[peak.rank], **peak._asdict()}
        for (author, community), peak in peaks
    ]
