"""Counts and history for comments in any order: they are sorted on disk, and taken in time."""

import pickle
import sqlite3
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple

from ....schemas.settings import Settings
from ....schemas.verdict import Level, Standing
from ....schemas.wire import encode
from ...core.findings import Assessment, Finding, RuleNote, Tally
from ...core.history.escalator import Escalator
from ...core.history.store import LocalStore
from ...core.rules.counts import LocalCounts
from ...core.rules.effects import settle
from ...terminal import progress
from .timeline_rows import TABLES, TimelineRows, stored_assessment, timeline_rows

_BATCH = 2000


class Amendment(NamedTuple):
    """What a comment's verdict rests on, once counts and history are known."""

    findings: Sequence[Finding]
    standing: Standing | None
    """None where the author had no points."""
    note: RuleNote | None
    """None where no house rule was met."""


class Timeline:
    """`add` every assessment, call `judge`, and then read what became of them."""

    def __init__(self, database: sqlite3.Connection, settings: Settings, arrival: datetime) -> None:
        self._database, self._settings, self._arrival = database, settings, arrival
        self._escalator = Escalator(LocalStore(), settings.escalation)
        self.count = 0
        database.executescript(TABLES)

    def add(self, assessments: Sequence[Assessment]) -> None:
        """Comments are numbered in the order in which they are added."""
        self.add_rows(timeline_rows(assessments, self.count, self._settings, self._arrival))

    def add_rows(self, rows: TimelineRows) -> None:
        for table, values in rows.tables.items():
            self._insert(table, values)
        self.count += rows.size

    def judge(self) -> None:
        self._count()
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

    def amendments(self, first: int, end: int) -> dict[int, Amendment]:
        """For the comments that met a house rule or whose author had points, from 0 at `first`."""
        query = "SELECT number, note FROM notes WHERE met AND number >= ? AND number < ?"
        notes = {n: pickle.loads(note) for n, note in self._database.execute(query, (first, end))}
        found = {n - first: Amendment(settle(note), None, note) for n, note in notes.items()}
        for number, findings, standing in self.results(first, end):
            found[number - first] = Amendment(findings, standing, notes.get(number))
        return found

    def results(self, first: int, end: int) -> Iterator[tuple[int, Sequence[Finding], Standing]]:
        """The final findings and standing of each comment whose author had points, by number."""
        query = "SELECT * FROM results WHERE number >= ? AND number < ?"
        for number, result in self._database.execute(query, (first, end)):
            yield number, *pickle.loads(result)

    def escalations(self) -> Iterator[tuple[Level, bytes]]:
        """Each one's new level and its message, in time order."""
        query = "SELECT new_level, message FROM escalations ORDER BY time, rowid"
        return self._database.execute(query)

    def _count(self) -> None:
        counts, done = LocalCounts(in_order=True), 0
        [total] = self._database.execute("SELECT count(*) FROM tallies").fetchone()
        rows = self._database.execute("SELECT * FROM tallies ORDER BY time, number, place")
        with progress("Counting") as update:
            while batch := list(islice(rows, _BATCH)):
                tallies = [Tally(*pickle.loads(row[3]))._replace(time=row[0]) for row in batch]
                values = counts.count(tallies, write=True)
                for row, tally, value in zip(batch, tallies, values, strict=True):
                    if value >= tally.at_least:
                        self._meet_count(row[1], row[2], value)
                done += len(batch)
                update(done * self.count // total, done / total)

    def _meet_count(self, number: int, place: int, value: int) -> None:
        run = self._database.execute
        query = "SELECT comments.*, note FROM comments JOIN notes USING (number) WHERE number = ?"
        *row, pickled = run(query, (number,)).fetchone()
        assessment, note = stored_assessment(*row[1:]), pickle.loads(pickled)
        note.matches[place] = note.matches[place]._replace(value=value)
        assessment.findings = findings = settle(note)
        run("UPDATE notes SET note = ?, met = 1 WHERE number = ?", (pickle.dumps(note), number))
        run("UPDATE comments SET findings = ? WHERE number = ?", (pickle.dumps(findings), number))
        if self._escalator.earns(assessment):
            self._insert("earners", [(assessment.comment.author_id,)])

    def _escalate(self, escalator: Escalator, rows: Sequence[Any]) -> None:
        assessments = {row[0]: stored_assessment(*row[1:]) for row in rows}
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
