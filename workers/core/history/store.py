"""What a history store must do, and the store that lives in memory."""

import math
import time
from collections import OrderedDict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

from ....schemas.errors import UserError
from .entries import Author, CommentKey, Entry, Strike
from .pruning import MAX_PRUNED, Pruning, retention_for


class HistoryUnavailable(UserError):
    """The store failed. The call may or may not have taken effect, and is safe to repeat."""


@dataclass
class EntryLog:
    """One author's stored entries."""

    entries: list[tuple[int, Entry]]
    """Numbered by arrival, and in that order."""
    known: int
    """The last number given out before this call."""
    floor: float
    """Entries at or before this time may have been pruned."""
    retention: int = 0
    """Seconds of history that the store's other users need kept."""

    @cached_property
    def strikes(self) -> dict[tuple[CommentKey, str], tuple[int, Strike]]:
        """By comment and digest."""
        return {(e.comment, e.digest): (n, e) for n, e in self.entries if isinstance(e, Strike)}


class Store(Protocol):
    def append_and_read(
        self, additions: Mapping[Author, Sequence[Entry]], prunings: Mapping[Author, Pruning]
    ) -> Iterator[tuple[Author, EntryLog]]:
        """Prunes. Then, atomically for each record, adds the entries whose ids are new and reads.

        Yields the log of each author in `additions` who has one, in any order, so that they need
        not all be in memory. The work is done only as the iterator is consumed.
        """
        ...

    def community_records(self, author_ids: Collection[str]) -> list[Author]:
        """The records that these authors have in single communities. It searches every record."""
        ...

    def close(self) -> None: ...


@dataclass(slots=True)
class _LocalRecord:
    entries: dict[str, tuple[int, Entry]] = field(default_factory=dict)
    last: int = 0
    floor: float = 0.0
    pruned: tuple[str, ...] = ()
    written_at: float = 0.0


class LocalStore:
    """History in memory. Given the escalation `window`, its records expire as they do in Redis."""

    def __init__(self, window: float | None = None) -> None:
        self._retention = retention_for(window) if window else math.inf
        self._records: OrderedDict[Author, _LocalRecord] = OrderedDict()
        """In the order of their last write."""

    def append_and_read(
        self, additions: Mapping[Author, Sequence[Entry]], prunings: Mapping[Author, Pruning]
    ) -> Iterator[tuple[Author, EntryLog]]:
        records, now = self._records, time.time()
        while records and next(iter(records.values())).written_at <= now - self._retention:
            records.popitem(last=False)
        for author, pruning in prunings.items():
            if record := records.get(author):
                record.floor = max(record.floor, pruning.floor)
                dropped = [id for id in pruning.ids.split() if record.entries.pop(id, None)]
                record.pruned = (*record.pruned, *dropped)[-MAX_PRUNED:]
        for author, entries in additions.items():
            if not entries and author not in records:
                continue
            record = records.setdefault(author, _LocalRecord())
            known = record.last
            for entry in entries:
                if (entry_id := entry.id) in record.entries or entry_id in record.pruned:
                    continue
                if entry.time > record.floor:
                    record.last += 1
                    record.entries[entry_id] = (record.last, entry)
                else:
                    record.pruned = (*record.pruned, entry_id)[-MAX_PRUNED:]
            if record.last > known:
                record.written_at = now
                records.move_to_end(author)
            if record.entries:
                yield author, EntryLog(list(record.entries.values()), known, record.floor)

    def community_records(self, author_ids: Collection[str]) -> list[Author]:
        return [author for author in self._records if author.community and author.id in author_ids]

    def close(self) -> None:
        self._records.clear()
