"""History for comments that come in any order: they are sorted on disk, and escalated in time."""

import pickle
import sqlite3
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import islice
from typing import Any

from ....schemas.comment import Comment
from ....schemas.settings import Settings
from ....schemas.verdict import Level, Standing
from ....schemas.wire import encode
from ...core.findings import Assessment, Finding
from ...core.history.entries import as_datetime
from ...core.history.escalator import Escalator
from ...core.history.store import LocalStore
from ...terminal import progress

_BATCH = 2000
_TABLES = """
CREATE TABLE comments (number, author, time, community, id, digest, findings);
CREATE TABLE earners (author PRIMARY KEY);
CREATE TABLE results (number, result);
CREATE TABLE escalations (id UNIQUE, time, new_level, message);
"""


class Timeline:
    """`add` every assessment, call `judge`, and then read `results` and `escalations`.

    As in the worker, a time that is missing or in the future counts as the time of `arrival`.
    """

    def __init__(self, database: sqlite3.Connection, settings: Settings, arrival: datetime) -> None:
        self._database, self._settings, self._arrival = database, settings, arrival
        self._escalator = Escalator(LocalStore(), settings.escalation)
        self.count = 0
        database.executescript(_TABLES)

    def add(self, assessments: Sequence[Assessment]) -> None:
        """Comments are numbered in the order in which they are added."""
        # "" stands for none, since sqlite3 takes many times as long to bind None.
        rows = [
            (
                number,
                a.comment.author_id,
                min(a.written_at or self._arrival, self._arrival).timestamp(),
                a.comment.community or "",
                a.comment.id,
                a.text_digest,
                pickle.dumps(a.findings) if a.findings else "",
            )
            for number, a in enumerate(assessments, self.count)
            if a.comment.author_id is not None
        ]
        self._insert("comments", rows)
        earning = (a for a in assessments if a.findings and self._escalator.earns(a))
        self._insert("earners", [(a.comment.author_id,) for a in earning])
        self.count += len(assessments)

    def judge(self) -> None:
        # History changes nothing for an author who never earns points.
        rows = self._database.execute(
            "SELECT * FROM comments WHERE author IN earners ORDER BY author, time, number"
        )
        done, last_author, escalator = 0, None, self._escalator
        with progress("Applying history") as update:
            while batch := list(islice(rows, _BATCH)):
                # Only the author who spans two batches needs the earlier store. Memory stays flat.
                cut = sum(row[1] == last_author for row in batch)
                self._escalate(escalator, batch[:cut])
                if batch[cut:]:
                    escalator = Escalator(LocalStore(), self._settings.escalation)
                    self._escalate(escalator, batch[cut:])
                done, last_author = done + len(batch), batch[-1][1]
                update(done, done / self.count)

    def results(self) -> Iterator[tuple[int, Sequence[Finding], Standing]]:
        """The final findings and standing of each comment whose author had points, by number."""
        for number, result in self._database.execute("SELECT * FROM results ORDER BY number"):
            yield number, *pickle.loads(result)

    def escalations(self) -> Iterator[tuple[Level, bytes]]:
        """Each one's new level and its message, in time order."""
        query = "SELECT new_level, message FROM escalations ORDER BY time, rowid"
        return self._database.execute(query)

    def _escalate(self, escalator: Escalator, rows: Sequence[Any]) -> None:
        assessments = {
            number: Assessment(
                Comment(comment_id, "", author, community or None, as_datetime(time)),
                digest,
                "",
                {},
                pickle.loads(findings) if findings else (),
            )
            for number, author, time, community, comment_id, digest, findings in rows
        }
        events = escalator.apply(list(assessments.values()))
        # A row that is in the dump twice repeats its escalation, which the table then ignores.
        messages = [(e["id"], e["at"].timestamp(), e["new_level"], encode(e)) for e in events]
        self._insert("escalations", messages)
        changed = ((n, a) for n, a in assessments.items() if a.standing and a.standing["points"])
        self._insert("results", [(n, pickle.dumps((a.findings, a.standing))) for n, a in changed])

    def _insert(self, table: str, rows: Sequence[tuple[Any, ...]]) -> None:
        if rows:
            marks = ", ".join("?" * len(rows[0]))
            self._database.executemany(f"INSERT OR IGNORE INTO {table} VALUES ({marks})", rows)
