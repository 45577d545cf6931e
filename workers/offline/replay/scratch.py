"""Sorting on disk. SQLite does it in a fixed amount of memory, and leaves no file behind."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from ....schemas.errors import UserError


@contextmanager
def scratch_database() -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect("")) as database:
        database.executescript("PRAGMA journal_mode = OFF; PRAGMA cache_size = -8192")
        try:
            yield database
        except sqlite3.OperationalError as error:
            raise UserError(
                f"cannot sort on disk ({error}): set TMPDIR to a folder with more room"
            ) from error
