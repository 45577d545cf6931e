"""Reads dumps one after another, and accounts for every row."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ....schemas.errors import UserError
from ....schemas.wire import encode
from ...terminal import say
from ..dumps import Dump, Rejected, Row, Skipped, read_dump
from .summary_file import DumpSummary


class Inputs:
    """A dump that cannot be read to its end is noted in its summary, and the next one is read."""

    def __init__(self, paths: Sequence[Path], fields: Mapping[str, str], *, html: bool) -> None:
        self.paths, self._fields, self._html = paths, fields, html
        for path in paths:
            if str(path) != "-" and not path.exists():
                raise UserError(f"there is no file {path}")
        self._sizes = [path.stat().st_size if path.is_file() else 0 for path in paths]
        self.dumps: list[DumpSummary] = []
        self._notes: list[str] = []
        self.labels: set[str] = set()

    def open(self) -> None:
        """Call it first: a wrong format or column then stops a replay before it writes anything."""
        self._dump = self._open(self.paths[0])

    def rows(self, rejects: Path) -> Iterator[Row]:
        """`rejects` is made only if a row is rejected."""
        self._rejects = rejects
        for number, path in enumerate(self.paths):
            self.dumps.append(counts := DumpSummary(path=_as_text(path)))
            try:
                self._dump = self._open(path) if number else self._dump
                counts.format, counts.mapping = self._dump.format, self._dump.mapping
                for row in self._dump:
                    if isinstance(row, Row):
                        counts.scored += 1
                        self.labels.update(row.labels)
                        yield row
                    elif isinstance(row, Skipped):
                        counts.skipped[row.reason] = counts.skipped.get(row.reason, 0) + 1
                    else:
                        self.reject(row)
                counts.mapping = self._dump.mapping  # It can grow as the rows are read.
                self._notes += (f"{counts.path}: {note}" for note in self._dump.notes())
            except UserError as error:
                counts.error = _as_text(error)
        # With nothing to keep, leave no output in the way of the corrected command.
        if not any(dump.rows for dump in self.dumps):
            self.require_whole("No row could be read")

    def reject(self, row: Rejected) -> None:
        counts = self.dumps[-1]
        counts.rejected += 1
        if counts.rejected == 1:
            say(f"Rejected a row of {counts.path}, at {row.position}: {row.cause}")
        with self._rejects.open("ab") as file:
            file.write(encode({"dump": counts.path, **row._asdict()}) + b"\n")

    def progress(self) -> float | None:
        if (fraction := self._dump.progress()) is None or not all(self._sizes):
            return None
        current = len(self.dumps) - 1
        return (sum(self._sizes[:current]) + fraction * self._sizes[current]) / sum(self._sizes)

    def print_counts(self, done: str, rejects: Path | None) -> None:
        for dump in self.dumps:
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in dump.skipped.items())
            say(
                f"{dump.path}: {dump.rows:,} rows = {dump.scored:,} {done}"
                f" + {sum(dump.skipped.values()):,} skipped{f' ({reasons})' if reasons else ''}"
                f" + {dump.rejected:,} rejected"
            )
        for note in self._notes:
            say(note)
        if rejects and any(dump.rejected for dump in self.dumps):
            say(f"The rejected rows and their causes are in {rejects}")

    def require_whole(self, kept: str) -> None:
        """The last step of a replay, after what could be read has been dealt with."""
        if errors := [dump.error for dump in self.dumps if dump.error]:
            raise UserError(f"{'; '.join(errors)}. {kept}")
        if any(d.rejected for d in self.dumps) and not any(d.scored for d in self.dumps):
            raise UserError("every row was rejected")

    def _open(self, path: Path) -> Dump:
        dump = read_dump(path, self._fields, self._html)
        columns = ", ".join(f"{field}={column}" for field, column in dump.mapping.items())
        say(f"Reading {path} as {dump.format}: {columns}")
        return dump


def _as_text(value: object) -> str:
    """A file's name may hold bytes that JSON cannot."""
    return str(value).encode(errors="backslashreplace").decode()
