"""What differs between two judgements for the same comments."""

import hashlib
import heapq
from itertools import permutations
from typing import Any

import numpy as np

from ....schemas.errors import UserError
from ..replay.output import ACTIONS, Chunk, ReplayOutput
from .judging import LEVELS, Judgement

_EXAMPLES = 3
_AUTHORS = 10


def compare(before: Judgement, after: Judgement) -> dict[str, Any]:
    if before.replay is not after.replay and _identity(before.replay) != _identity(after.replay):
        raise UserError(
            f"{before.replay.path} and {after.replay.path} are not replays of the same comments"
        )
    moves, picks = [], {}
    for (old, old_name), (new, new_name) in permutations(enumerate(ACTIONS), 2):
        if len(rows := np.flatnonzero((before.actions == old) & (after.actions == new))):
            moves.append({"from": old_name, "to": new_name, "comments": len(rows), "examples": []})
            spread = rows[(2 * np.arange(_EXAMPLES) + 1) * len(rows) // (2 * _EXAMPLES)]
            picks |= dict.fromkeys(spread.tolist(), moves[-1])
    # Each example comes from the side where its action is stronger, to show what flagged it.
    for side, other in ((before, after), (after, before)):
        numbers = sorted(n for n in picks if side.actions[n] > other.actions[n])
        for chunk in side.replay.chunks("Finding examples") if numbers else ():
            for number in numbers:
                if chunk.span.start <= number < chunk.span.stop:
                    picks[number]["examples"].append(_example(side, chunk, number))
    return {
        "comments": after.replay.rows,
        "before": _totals(before),
        "after": _totals(after),
        "verdicts_changed": sum(move["comments"] for move in moves),
        "moves": moves,
        **_changed_authors(before, after),
    }


def _totals(judged: Judgement) -> dict[str, Any]:
    return {
        "model": judged.replay.summary.model.name,
        "actions": judged.counts(),
        "escalations": {level: judged.escalations.by_level[level] for level in LEVELS[1:]},
    }


def _changed_authors(before: Judgement, after: Judgement) -> dict[str, Any]:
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


def _example(judged: Judgement, chunk: Chunk, number: int) -> dict[str, Any]:
    """With the label of its first threshold or, if it crossed none, of its highest score."""
    row = number - chunk.span.start
    scores = dict(zip(judged.replay.labels, chunk.scores[row].tolist(), strict=True))
    labels = (f.subject for f in judged.findings(chunk, row) if f.kind in ACTIONS)
    label = next(labels, max(scores, key=scores.__getitem__))
    comment_id, text = (chunk.table[column][row].as_py() for column in ("id", "text"))
    return {"id": comment_id, "label": label, "score": scores[label], "text": text}


def _identity(replay: ReplayOutput) -> bytes:
    digests = hashlib.sha256()
    for chunk in replay.chunks("Matching"):
        digests.update("".join(chunk.values("text_digest")).encode())
    return digests.digest()
