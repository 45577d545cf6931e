"""Authors' history for comments that come in any order: sorted on disk, then applied in time."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import orjson

from ....schemas.comment import Comment
from ....schemas.escalation import Escalation
from ....schemas.settings import Escalating
from ....schemas.verdict import Action, Level, Reason
from ....schemas.wire import encode
from ...core.findings import Assessment, Finding
from ...core.history.entries import as_datetime
from ...core.history.escalator import Escalator
from ...core.history.store import LocalStore
from ...terminal import progress

_BATCH = 2000

Line = tuple[int, str, str, str, str, float | None, Action, str]
"""A comment's place in its batch, author, community, id, digest, time, action and reasons.

No community or reasons is an empty string: sqlite3 takes many times as long to bind None.
"""

_TABLES = """
CREATE TABLE comments (number, author, community, id, digest, time, action, reasons);
CREATE TABLE earning (author, time, PRIMARY KEY (author, time)) WITHOUT ROWID;
CREATE TABLE changes (number, old_action, action, level, fields);
CREATE TABLE escalations (id UNIQUE, time, new_level, message);
"""
_FIND_EARNING = """
INSERT OR IGNORE INTO earning SELECT author, time FROM comments
WHERE action = 'block' OR (action = 'review' AND :review_weight > 0) ORDER BY author, time
"""
# History adds nothing to a comment unless a strike that may earn points is in its window. That
# author's other strikes are needed too, as they are numbered by arrival.
_WITH_A_RECORD = """
SELECT author, number, community, id, digest, time, action, reasons FROM comments
WHERE EXISTS (
    SELECT 1 FROM earning
    WHERE author = comments.author AND time BETWEEN comments.time - :window AND comments.time
) OR (reasons != '' AND EXISTS (SELECT 1 FROM earning WHERE author = comments.author))
ORDER BY author, time, number
"""


class Change(NamedTuple):
    """The verdict on a comment whose author had points."""

    number: int
    old_action: Action
    action: Action
    level: Level
    fields: bytes
    """Its `action`, `reasons` and `author`, as a JSON object."""

    def applied_to(self, verdict: bytes) -> bytes:
        """Parsing the verdict would be slower. The three stand together in its JSON, just before
        `text_digest` (a test holds them there), and no string there holds a bare quote."""
        start = verdict.index(b'"action":')
        end = verdict.index(b',"text_digest":', start)
        return verdict[:start] + self.fields[1:-1] + verdict[end:]


def pack_reasons(reasons: Sequence[Reason]) -> str:
    return encode(reasons).decode() if reasons else ""


def _finding(reason: Reason) -> Finding:
    kind, _, subject = reason["rule"].partition(".")
    label = subject if kind in ("block", "review") else None
    action = "block" if kind == "block" else "review"
    return Finding(kind, subject, action, reason["value"], reason["threshold"], label)


class Ledger:
    """`add` every comment that has an author, `settle`, then read the outcome.

    As in the worker, a time that is missing or in the future counts as the time of `arrival`.
    """

    def __init__(
        self, database: sqlite3.Connection, settings: Escalating, arrival: datetime
    ) -> None:
        self._database, self._settings, self._arrival = database, settings, arrival.timestamp()
        self._added = 0
        database.executescript(_TABLES)

    def add(self, first_number: int, lines: Iterable[Line]) -> None:
        time = f"min(coalesce(?, {self._arrival}), {self._arrival})"
        insert = f"INSERT INTO comments VALUES (? + {first_number}, ?, ?, ?, ?, {time}, ?, ?)"
        self._added += self._database.executemany(insert, lines).rowcount

    def settle(self) -> None:
        with progress("Applying history") as update:
            done = 0
            for escalator, rows in self._batches():
                self._apply(escalator, rows)
                done += len(rows)
                update(done, done / self._added)

    def changes(self) -> Iterator[Change]:
        """In the order of the comments' numbers."""
        return map(Change._make, self._database.execute("SELECT * FROM changes ORDER BY number"))

    def escalations(self) -> Iterator[tuple[Level, bytes]]:
        """Each one's new level and JSON, in time order."""
        query = "SELECT new_level, message FROM escalations ORDER BY time, rowid"
        return self._database.execute(query)

    def _batches(self) -> Iterator[tuple[Escalator, list[Any]]]:
        """A store is dropped between two authors, so memory holds about a batch of records."""
        self._database.execute(_FIND_EARNING, dict(self._settings))
        rows = self._database.execute(_WITH_A_RECORD, dict(self._settings))
        escalator, batch, seen = Escalator(LocalStore(), self._settings), [], 0
        for _, theirs in groupby(rows, itemgetter(0)):
            for row in theirs:
                batch.append(row)
                seen += 1
                if len(batch) == _BATCH:
                    yield escalator, batch
                    batch = []
            if seen >= _BATCH:
                yield escalator, batch
                escalator, batch, seen = Escalator(LocalStore(), self._settings), [], 0
        if batch:
            yield escalator, batch

    def _apply(self, escalator: Escalator, rows: Sequence[Any]) -> None:
        assessments = [
            Assessment(
                Comment(comment_id, "", author, community or None, as_datetime(time)),
                digest,
                "",
                {},
                [_finding(reason) for reason in orjson.loads(reasons or "[]")],
            )
            for author, _, community, comment_id, digest, time, _, reasons in rows
        ]
        escalations: list[Escalation] = escalator.apply(assessments)
        verdicts: list[Any] = [assessment.as_verdict() for assessment in assessments]
        self._database.executemany(
            "INSERT INTO changes VALUES (?, ?, ?, ?, ?)",
            [
                (
                    number,
                    old_action,
                    v["action"],
                    v["author"]["level"],
                    encode({"action": v["action"], "reasons": v["reasons"], "author": v["author"]}),
                )
                for (_, number, _, _, _, _, old_action, _), v in zip(rows, verdicts, strict=True)
                if v["author"]["points"]
            ],
        )
        # A row that is in the dump twice is a redelivery, which repeats its escalation.
        self._database.executemany(
            "INSERT OR IGNORE INTO escalations VALUES (?, ?, ?, ?)",
            [(e["id"], e["at"].timestamp(), e["new_level"], encode(e)) for e in escalations],
        )
