"""Finds the changes of level in a log."""

import math
from collections.abc import Collection

from ....schemas.escalation import Escalation
from ....schemas.settings import Escalating
from .entries import Author, Entry, Ruling, as_datetime, fingerprint
from .record import AuthorRecord
from .store import EntryLog


class LevelChanges:
    """Goes through a log in arrival order, and notes what the entries numbered `watched` changed.

    The level is compared with and without each one, given only the entries that came before it,
    so a redelivery finds the same change again.
    """

    def __init__(
        self, author: Author, log: EntryLog, watched: Collection[int], settings: Escalating
    ) -> None:
        self.record, self._ahead = AuthorRecord(settings), log.entries[::-1]
        self.escalations: list[Escalation] = []
        self._author = author
        self._log = log
        self._watched = watched
        self._window = settings.window

    def advance(self, up_to: float = math.inf) -> None:
        ahead = self._ahead
        while ahead and ahead[-1][0] <= up_to:
            number, entry = ahead.pop()
            if number in self._watched:
                self._compare(number, entry)
            else:
                self.record.add(entry)

    def _compare(self, number: int, entry: Entry) -> None:
        record = self.record
        at = max(record.newest, entry.time)
        is_late = at - record.newest >= self._window
        if is_late and isinstance(entry, Ruling) and not record.is_miss(entry):
            at = record.newest  # A ruling on replayed history is read in that history's time.
        before = record.standing(at)
        record.add(entry)
        after = record.standing(at)
        # Once part of the window is pruned, an old entry would seem to make a change it never made.
        misread = number <= self._log.known and self._log.floor > at - self._window
        if after["level"] == before["level"] or misread:
            return
        lapses_at = record.lapses_at(at)
        self.escalations.append(
            {
                "id": fingerprint(*self._author, entry.id),
                "author_id": self._author.id,
                "community": self._author.community or None,
                "old_level": before["level"],
                "new_level": after["level"],
                "points": after["points"],
                "comments": [
                    {
                        "id": earning.comment[1],
                        "community": earning.comment[0] or None,
                        "label": earning.label,
                        "points": earning.points,
                        "at": as_datetime(earning.time),
                    }
                    for earning in reversed(record.counted(at))
                ],
                "cause": entry.decision if isinstance(entry, Ruling) else "strike",
                "sequence": number,
                "at": as_datetime(at),
                "lapses_at": as_datetime(lapses_at) if lapses_at else None,
            }
        )
