"""What differs between two outcomes for the same comments."""

import hashlib
import heapq
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....schemas.errors import UserError
from ..replay.stored import ACTIONS, Batch, Stored
from .judging import LEVELS, Judged, Outcome

_EXAMPLES = 3
_AUTHORS = 10
_EXCERPT = 300


def compare(before: Outcome, after: Outcome) -> dict[str, Any]:
    if before.stored is not after.stored and _identity(before.stored) != _identity(after.stored):
        raise UserError(
            f"{before.stored.path} and {after.stored.path} are not replays of the same comments"
        )
    moves, picks = [], {}
    kinds = before.actions * len(ACTIONS) + after.actions
    for old, old_name in enumerate(ACTIONS):
        for new, new_name in enumerate(ACTIONS):
            if old != new and len(rows := np.flatnonzero(kinds == old * len(ACTIONS) + new)):
                move = {"from": old_name, "to": new_name, "comments": len(rows), "examples": []}
                moves.append(move)
                picks |= dict.fromkeys(_spread(rows).tolist(), move)
    # Each example shows the score that flagged it, on the side where its action is stronger.
    eased = [number for number in picks if before.actions[number] > after.actions[number]]
    causes = {n: _cause(before, batch, row) for n, batch, row in _rows(before.stored, eased)}
    for number, batch, row in _rows(after.stored, picks, text=True):
        example = {
            "id": batch.table["id"][row].as_py(),
            **(causes.get(number) or _cause(after, batch, row)),
            "text": excerpt(batch.table["text"][row].as_py()),
        }
        picks[number]["examples"].append(example)
    return {
        "comments": after.stored.rows,
        "before": _totals(before),
        "after": _totals(after),
        "verdicts_changed": sum(move["comments"] for move in moves),
        "moves": moves,
        **_changed_authors(before, after),
    }


def excerpt(text: str | None) -> str | None:
    return text if text is None or len(text) <= _EXCERPT else text[:_EXCERPT] + "…"


def _totals(outcome: Outcome) -> dict[str, Any]:
    return {
        "model": outcome.stored.summary.model.name,
        "actions": outcome.counts(),
        "escalations": {level: outcome.escalations.by_level[level] for level in LEVELS[1:]},
    }


def _changed_authors(before: Outcome, after: Outcome) -> dict[str, Any]:
    old, new = ({a: p.rank for a, p in o.escalations.peaks.items()} for o in (before, after))
    changed = [
        (-abs(new.get(author, 0) - old.get(author, 0)), author[0], author[1] or "", author)
        for author in old.keys() | new.keys()
        if old.get(author) != new.get(author)
    ]
    return {
        "authors_changed": len(changed),
        "authors": [
            {
                "author_id": author[0],
                "community": author[1],
                "from": LEVELS[old.get(author, 0)],
                "to": LEVELS[new.get(author, 0)],
            }
            for *_, author in heapq.nsmallest(_AUTHORS, changed)
        ],
    }


def _spread(rows: NDArray[np.intp]) -> NDArray[np.intp]:
    return rows[(2 * np.arange(_EXAMPLES) + 1) * len(rows) // (2 * _EXAMPLES)]


def _rows(
    stored: Stored, numbers: Collection[int], *, text: bool = False
) -> Iterator[tuple[int, Batch, int]]:
    """Each of these comments' number, batch and row in it."""
    for batch in stored.batches("Finding examples", text=text) if numbers else ():
        for number in sorted(numbers):
            if batch.span.start <= number < batch.span.stop:
                yield number, batch, number - batch.span.start


def _cause(outcome: Outcome, batch: Batch, row: int) -> dict[str, Any]:
    """The label of the comment's first rule or, if no threshold applies, of its highest score."""
    scores = dict(zip(outcome.stored.labels, batch.scores[row].tolist(), strict=True))
    if isinstance(outcome, Judged):
        findings = outcome.policy.crossed(scores, batch.table["community"][row].as_py())
        rules = [finding.name for finding in findings]
    else:
        rules = (batch.table["rules"][row].as_py() or "").split()
    labels = (label for rule in rules if (label := rule.partition(".")[2]) in scores)
    label = next(labels, max(scores, key=scores.__getitem__))
    return {"label": label, "score": scores[label]}


def _identity(stored: Stored) -> bytes:
    digests = hashlib.sha256()
    for batch in stored.batches("Matching"):
        digests.update("".join(batch.values("text_digest")).encode())
    return digests.digest()
