"""Counts and history for comments in any order: they are sorted on disk, and taken in time."""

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
from ...core.findings import Assessment, Finding, RuleNote, Tally
from ...core.history.entries import as_datetime
from ...core.history.escalator import Escalator
from ...core.history.record import CLEAN
from ...core.history.store import LocalStore
from ...core.rules.counts import LocalCounts
from ...core.rules.effects import settle
from ...terminal import progress

_BATCH = 2000
_TABLES = """
CREATE TABLE comments (number INTEGER PRIMARY KEY, author, time, community, id, digest, findings);
CREATE TABLE tallies (time, number, place, tally);
CREATE TABLE notes (number INTEGER PRIMARY KEY, note, counted);
CREATE TABLE earners (author PRIMARY KEY);
CREATE TABLE results (number INTEGER PRIMARY KEY, result);
CREATE TABLE escalations (id UNIQUE, time, new_level, message);
"""


class Timeline:
    """`add` every assessment, call `judge`, and then read what became of them.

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
        self._note_earners(assessments)
        self._add_tallies(assessments)
        self.count += len(assessments)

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

    def complete(self, assessments: Sequence[Assessment], first: int) -> None:
        """Gives those that were added from number `first` on their counts and their history."""
        end = first + len(assessments)
        for assessment in assessments:
            assessment.standing = None if assessment.comment.author_id is None else CLEAN
        query = "SELECT number, note FROM notes WHERE counted AND number >= ? AND number < ?"
        for number, pickled in self._database.execute(query, (first, end)):
            assessment, note = assessments[number - first], pickle.loads(pickled)
            assessment.rule_note, assessment.findings = note, settle(note)
        for number, findings, standing in self.results(first, end):
            assessment = assessments[number - first]
            assessment.findings, assessment.standing = findings, standing

    def results(self, first: int, end: int) -> Iterator[tuple[int, Sequence[Finding], Standing]]:
        """The final findings and standing of each comment whose author had points, by number."""
        query = "SELECT * FROM results WHERE number >= ? AND number < ?"
        for number, result in self._database.execute(query, (first, end)):
            yield number, *pickle.loads(result)

    def escalations(self) -> Iterator[tuple[Level, bytes]]:
        """Each one's new level and its message, in time order."""
        query = "SELECT new_level, message FROM escalations ORDER BY time, rowid"
        return self._database.execute(query)

    def _note_earners(self, assessments: Sequence[Assessment]) -> None:
        earning = (a for a in assessments if a.findings and self._escalator.earns(a))
        self._insert("earners", [(a.comment.author_id,) for a in earning])

    def _add_tallies(self, assessments: Sequence[Assessment]) -> None:
        """Each is sorted by its own time: an edit can count both as written and as edited."""
        now, notes, tallies = self._arrival.timestamp(), [], []
        for number, assessment in enumerate(assessments, self.count):
            if (note := assessment.rule_note) and any(match.tally for match in note.matches):
                for place, match in enumerate(note.matches):
                    if tally := match.tally:
                        time = min(tally.time or now, now)
                        tallies.append((time, number, place, pickle.dumps(tuple(tally))))
                bare = [match._replace(tally=None) for match in note.matches]
                notes.append((number, pickle.dumps(RuleNote(note.findings, bare)), 0))
        self._insert("notes", notes)
        self._insert("tallies", tallies)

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
        assessment, note = _assessment(*row[1:]), pickle.loads(pickled)
        note.matches[place] = note.matches[place]._replace(value=value)
        assessment.findings = findings = settle(note)
        run("UPDATE notes SET note = ?, counted = 1 WHERE number = ?", (pickle.dumps(note), number))
        run("UPDATE comments SET findings = ? WHERE number = ?", (pickle.dumps(findings), number))
        self._note_earners([assessment])

    def _escalate(self, escalator: Escalator, rows: Sequence[Any]) -> None:
        assessments = {row[0]: _assessment(*row[1:]) for row in rows}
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


def _assessment(
    author: str, time: float, community: str, comment_id: str, digest: str, findings: bytes
) -> Assessment:
    """With only what history reads."""
    comment = Comment(comment_id, "", author, community or None, as_datetime(time))
    return Assessment(comment, digest, "", {}, pickle.loads(findings) if findings else ())
