"""A finished replay, read back from any of its formats."""

import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
import orjson
import pyarrow as pa
from numpy.typing import NDArray

from ....schemas.errors import UserError
from ....schemas.verdict import Action
from ...display import printable
from ...terminal import progress
from .columns import Columns, pc
from .files import Files
from .summary import Summary

ACTIONS: tuple[Action, ...] = ("allow", "review", "block")
"""An action's place here is its code in arrays."""


class Batch:
    """The verdicts numbered `span` in the replay, by column."""

    def __init__(self, table: pa.Table, first: int, labels: list[str]) -> None:
        self.table = table
        self.span = slice(first, first + len(table))
        self.scores: NDArray[np.float64] = np.column_stack(
            [table[f"score_{label}"].to_numpy() for label in labels]
        )
        codes = pc.index_in(table["action"], pa.array(ACTIONS))
        blanks = codes.null_count + table["id"].null_count + table["text_digest"].null_count
        if blanks or not ((self.scores >= 0) & (self.scores <= 1)).all():
            raise ValueError("a row lacks its id, its action or a score from 0 to 1")
        self.actions: NDArray[np.int8] = codes.to_numpy().astype(np.int8)

    def __len__(self) -> int:
        return len(self.table)

    def values(self, column: str) -> NDArray[Any]:
        """A missing text is None, and a missing number NaN."""
        return self.table[column].to_numpy()

    def times(self) -> NDArray[np.float64]:
        """In epoch seconds. An edit is at its own time."""
        times = pc.coalesce(self.table["updated_at"], self.table["created_at"])
        return times.cast(pa.int64()).to_numpy() / 1e6

    def too_long(self) -> NDArray[np.bool_]:
        return (
            pc.match_substring_regex(self.table["rules"], r"too_long|quote\.")
            .fill_null(False)
            .to_numpy()
        )


class Stored:
    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise UserError(f"there is no file {path}")
        self.path = path
        self.files = Files.beside(path)
        self.summary = Summary.read(self.files.summary)
        self.labels = self.summary.model.labels
        self.rows = sum(self.summary.actions.values())
        self._copy: IO[bytes] | None = None

    def batches(self, stage: str, *, text: bool = False) -> Iterator[Batch]:
        """The `text` column is sure to be there only if asked for."""
        tables = self._parsed() if text or self._copy is None else _read_copy(self._copy)
        done = 0
        with progress(stage) as update:
            try:
                for table in tables:
                    if (done := done + len(table)) > self.rows:
                        break
                    if len(table):
                        yield Batch(table, done - len(table), self.labels)
                        update(done, done / self.rows)
            except (pa.ArrowException, ValueError, KeyError) as error:
                cause = printable(str(error).partition("\n")[0][:150])
                raise UserError(
                    f"{self.path} is not as `douse replay` wrote it, so it was cut short or "
                    f"another program changed it: {cause}"
                ) from None
        if done != self.rows:
            raise UserError(
                f"{self.path} does not have the {self.rows:,} rows that {self.files.summary} counts"
            )

    def _parsed(self) -> Iterator[pa.Table]:
        """Tuning makes several passes, so all but the text is copied to disk in a faster form."""
        columns = Columns(self.labels, self.summary.labels)
        schema = columns.schema.remove(columns.schema.get_field_index("text"))
        copy = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, copy.close)
        with pa.ipc.new_stream(copy, schema) as writer:
            for table in columns.read(self.path, self.files.format):
                if self._copy is None:
                    writer.write_table(table.drop_columns("text"))
                yield table
        self._copy = self._copy or copy

    def escalations(self) -> Iterator[Any]:
        with self.files.escalations.open("rb") as file:
            try:
                yield from map(orjson.loads, file)
            except orjson.JSONDecodeError:
                raise UserError(f"{self.files.escalations} is damaged") from None


def _read_copy(copy: IO[bytes]) -> Iterator[pa.Table]:
    copy.seek(0)
    return map(pa.table, pa.ipc.open_stream(copy))
