"""Which of a record's entries are no longer needed."""

import math
from collections import defaultdict
from operator import attrgetter
from typing import NamedTuple

from .entries import CommentKey, Entry, Ruling, Strike
from .record import MAX_STRIKES, AuthorRecord

MAX_PRUNED = 500
"""A record remembers this many pruned ids, so that an old text cannot come back with a new time."""
_MAX_RULINGS = 8
"""For each strike that counts."""

_time = attrgetter("time")


class Pruning(NamedTuple):
    ids: str
    """With spaces between: a batch may prune millions, and one string is the smallest form."""
    floor: float
    """From now on, new entries at or before this time are refused."""
    retention: int
    """The seconds of history that it keeps."""


def retention_for(window: float) -> int:
    """One window more than points need, so that a comment which comes late is judged exactly."""
    return math.ceil(2 * window)


def pruning_of(record: AuthorRecord, retention: int) -> Pruning | None:
    """The entries to drop: those too old to matter, and the oldest of a record that is full.

    `retention` is what other processes need. Entries that count have a limit of their own, so that
    a flood of borderline comments or of edits cannot wash out an author's points.
    """
    retention = max(retention, retention_for(record.settings.window))
    entries, floor = record.entries, record.newest - retention
    if len(entries) <= MAX_STRIKES and min(map(_time, entries), default=floor) > floor:
        return None
    live: dict[CommentKey, list[tuple[float, float, Entry]]] = defaultdict(list)
    for entry, earning in record.earnings():
        if earning.time > floor:
            live[earning.comment].append((earning.points, earning.time, entry))
    counting: list[Entry] = []
    others: list[Entry] = []
    for (_, comment_id), texts in live.items():
        texts.sort(key=lambda text: text[:2])
        if texts[-1][0] or record.rulings_on(comment_id):
            counting.append(texts.pop()[2])
        others += [entry for _, _, entry in texts if isinstance(entry, Strike)]
    counting.sort(key=lambda entry: (entry.time, entry.comment))
    if len(counting) > MAX_STRIKES:
        floor = counting[-MAX_STRIKES - 1].time
    kept = set(counting[-MAX_STRIKES:])
    for entry in counting[-MAX_STRIKES:]:
        kept.update(sorted(record.rulings_on(entry.comment[1]), key=_time)[-_MAX_RULINGS:])
    ruled = {entry.comment[1] for entry in counting}
    others += [
        entry
        for entry in entries
        if isinstance(entry, Ruling) and entry.comment[1] not in ruled and entry.time > floor
    ]
    kept.update(sorted(others, key=_time)[-MAX_STRIKES:])
    # Or a pardoned text would earn again, once its comment had too many later rulings.
    kept.update(filter(None, [record.latest_ruling(e) for e in kept if isinstance(e, Strike)]))
    dropped = [e for e in entries if e not in kept or _outlives_strike(e, record, kept)]
    if not dropped:
        return None
    return Pruning(" ".join(e.id for e in sorted(dropped, key=_time)), floor, retention)


def _outlives_strike(entry: Entry, record: AuthorRecord, kept: set[Entry]) -> bool:
    """An uphold with a label would earn points of its own once its strike was gone."""
    if not (isinstance(entry, Ruling) and entry.label):
        return False
    covered = record.covered_by(entry)
    return bool(covered) and kept.isdisjoint(covered)
