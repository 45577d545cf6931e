"""What a history store must do, and the store that lives in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

from ....schemas.errors import UserError
from .entries import Author, CommentKey, Entry, Strike
from .record import AuthorRecord, Pruning


class HistoryUnavailable(UserError):
    """The store failed. The call may or may not have taken effect, and is safe to repeat."""


@dataclass
class EntryLog:
    """One author's stored entries. A store may return the same object while they are unchanged."""

    entries: list[tuple[int, Entry]]
    """Numbered by arrival, and in that order."""
    known: int
    """The last number given out before this call."""
    floor: float
    """Entries at or before this time may have been pruned."""
    record: AuthorRecord | None = field(default=None, compare=False)
    """What all the entries mean, cached by LevelChanges."""

    @cached_property
    def strikes(self) -> dict[tuple[CommentKey, str], tuple[int, Strike]]:
        """By comment and digest."""
        return {(e.comment, e.digest): (n, e) for n, e in self.entries if isinstance(e, Strike)}


class Store(Protocol):
    def append_and_read(
        self, additions: Mapping[Author, Sequence[Entry]], prunings: Mapping[Author, Pruning]
    ) -> dict[Author, EntryLog]:
        """In one atomic step: prune, add the entries whose ids are new, and read.

        Returns the log of each author in `additions` who has one.
        """
        ...

    def close(self) -> None: ...


@dataclass
class _LocalRecord:
    entries: dict[str, tuple[int, Entry]] = field(default_factory=dict)
    last: int = 0
    floor: float = 0.0


class LocalStore:
    """For work that must not touch live history."""

    def __init__(self) -> None:
        self._records: dict[Author, _LocalRecord] = {}

    def append_and_read(
        self, additions: Mapping[Author, Sequence[Entry]], prunings: Mapping[Author, Pruning]
    ) -> dict[Author, EntryLog]:
        for author, pruning in prunings.items():
            if record := self._records.get(author):
                record.floor = max(record.floor, pruning.floor)
                for entry_id in pruning.ids:
                    record.entries.pop(entry_id, None)
        logs: dict[Author, EntryLog] = {}
        for author, entries in additions.items():
            if not entries and author not in self._records:
                continue
            record = self._records.setdefault(author, _LocalRecord())
            known = record.last
            for entry in entries:
                if entry.time > record.floor and (entry_id := entry.id) not in record.entries:
                    record.last += 1
                    record.entries[entry_id] = (record.last, entry)
            if record.entries:
                logs[author] = EntryLog(list(record.entries.values()), known, record.floor)
        return logs

    def close(self) -> None:
        self._records.clear()
