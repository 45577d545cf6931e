"""What the timeline keeps of a batch of assessments, as rows for its tables."""

import pickle
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from ....schemas.comment import Comment
from ....schemas.settings import Settings
from ...core.findings import Assessment, RuleNote
from ...core.history.entries import as_datetime
from ...core.history.escalator import Escalator
from ...core.history.store import LocalStore

TABLES = """
CREATE TABLE comments (number INTEGER PRIMARY KEY, author, time, community, id, digest, findings);
CREATE TABLE tallies (time, number, place, tally);
CREATE TABLE notes (number INTEGER PRIMARY KEY, note, met);
CREATE TABLE earners (author PRIMARY KEY);
CREATE TABLE results (number INTEGER PRIMARY KEY, result);
CREATE TABLE escalations (id UNIQUE, time, new_level, message);
"""


class TimelineRows(NamedTuple):
    """Plain values, which cost little to send from a scoring process."""

    size: int
    """The number of assessments."""
    tables: dict[str, list[tuple[Any, ...]]]


def timeline_rows(
    assessments: Sequence[Assessment], first: int, settings: Settings, arrival: datetime
) -> TimelineRows:
    """The comments are numbered from `first`.

    As in the worker, a time that is missing or in the future counts as the time of `arrival`.
    """
    now, earns = arrival.timestamp(), Escalator(LocalStore(), settings.escalation).earns
    comments, earners, notes, tallies = [], [], [], []
    for number, assessment in enumerate(assessments, first):
        comment, findings = assessment.comment, assessment.findings
        if (author := comment.author_id) is not None:
            written = assessment.written_at
            time = written.timestamp() if written and written < arrival else now
            # "" stands for none, since sqlite3 takes many times as long to bind None.
            community, pickled = comment.community or "", pickle.dumps(findings) if findings else ""
            digest = assessment.text_digest
            comments.append((number, author, time, community, comment.id, digest, pickled))
            if findings and earns(assessment):
                earners.append((author,))
        if note := assessment.rule_note:
            # Each tally is sorted by its own time: an edit can count both as written and as edited.
            tallies += [
                (min(tally.time or now, now), number, place, pickle.dumps(tuple(tally)))
                for place, match in enumerate(note.matches)
                if (tally := match.tally)
            ]
            bare = RuleNote(note.findings, [match._replace(tally=None) for match in note.matches])
            notes.append((number, pickle.dumps(bare), any(match.is_met for match in note.matches)))
    tables = {"comments": comments, "earners": earners, "notes": notes, "tallies": tallies}
    return TimelineRows(len(assessments), tables)


def stored_assessment(
    author: str, time: float, community: str, comment_id: str, digest: str, findings: bytes
) -> Assessment:
    """From a row of `comments`, less its number. It has only what history reads."""
    comment = Comment(comment_id, "", author, community or None, as_datetime(time))
    return Assessment(comment, digest, "", {}, pickle.loads(findings) if findings else ())
