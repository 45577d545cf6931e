"""A finished replay, read back from any of its formats."""

import tempfile
import weakref
from collections.abc import Iterator
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
from numpy.typing import NDArray

from ....schemas.errors import UserError
from ....schemas.verdict import Action
from ...core.findings import Finding, Match
from ...display import printable
from ...terminal import progress
from .files import Files
from .flat import FlatFormat, pc
from .rule_effects import stored_name
from .summary_file import EXCERPT, ReplaySummary

ACTIONS: tuple[Action, ...] = ("allow", "review", "block")
"""An action's place here is its code in arrays."""


class Chunk:
    """The verdicts numbered `span` in the replay, by column. `text` holds only excerpts."""

    def __init__(self, table: pa.RecordBatch, first: int, labels: list[str]) -> None:
        self.table = table
        self.span = slice(first, first + len(table))
        self.scores = np.column_stack([self.values(f"score_{label}") for label in labels])

    def values(self, column: str) -> NDArray[Any]:
        """A missing text is None, and a missing number NaN."""
        return self.table[column].to_numpy(zero_copy_only=False)

    @cached_property
    def found(self) -> NDArray[Any]:
        """The names of each row's findings, with those that trust set aside or lost to."""
        if "before_trust" not in self.table.column_names:
            return self.values("rules")
        names = self.values("before_trust")
        return np.where(names.astype(bool), names, self.values("rules"))

    def times(self) -> NDArray[np.float64]:
        """In epoch seconds. An edit is at its own time."""
        times = pc.coalesce(self.table["updated_at"], self.table["created_at"])
        return times.cast(pa.int64()).to_numpy(zero_copy_only=False) / 1e6


class ReplayOutput:
    """Tuning makes several passes, so the file is checked once and copied in a faster form."""

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise UserError(f"there is no file {path}")
        self.path, self.files = path, Files.beside(path)
        self.summary = ReplaySummary.read(self.files.summary)
        self.labels = self.summary.model.labels
        self.rows = sum(self.summary.actions.values())
        self.findings = lru_cache(10_000)(self._findings)
        self._known = {stored_name(finding): finding for finding in self._possible_findings()}
        self._copy = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._copy.close)
        try:
            rows = self._make_copy()
        except (pa.ArrowException, ValueError, KeyError) as error:
            cause = printable(str(error).partition("\n")[0][:150])
            raise UserError(
                f"{path} is not as `douse replay` wrote it, so it was cut short or "
                f"another program changed it: {cause}"
            ) from None
        if rows != self.rows:
            raise UserError(
                f"{path} does not have the {self.rows:,} rows that {self.files.summary} counts"
            )

    def chunks(self, stage: str) -> Iterator[Chunk]:
        self._copy.seek(0)
        done = 0
        with progress(stage) as update:
            for table in filter(len, pa.ipc.open_stream(self._copy)):
                yield Chunk(table, done, self.labels)
                done += len(table)
                update(done, done / self.rows)

    def escalations(self) -> Iterator[Any]:
        with self.files.escalations.open("rb") as file:
            try:
                yield from map(orjson.loads, file)
            except orjson.JSONDecodeError:
                raise UserError(f"{self.files.escalations} is damaged") from None

    def _findings(self, rules: str | None) -> tuple[Finding, ...]:
        """Those that a cell names. A table lacks their values, which are left as 0."""
        return tuple(self._known[name] for name in (rules or "").split())

    def _possible_findings(self) -> Iterator[Finding]:
        for label in self.labels:
            yield from (Finding(action, label, action, 0, 0, label) for action in ACTIONS[1:])
            yield Finding("quote", label, "review", 0, 0)
        yield from (Finding("author", level, "review", 0, 0) for level in ("hold", "suspend"))
        yield from (Finding(kind, "", "review", 0, 0) for kind in ("too_long", "language"))
        for rule in self.summary.rules:
            match = Match(rule.name, rule.action, {}, points=rule.points, harms=rule.harms)
            yield match.as_finding()
            yield match._replace(action="review", quoted=True).as_finding()

    def _make_copy(self) -> int:
        flat, rows = FlatFormat(self.summary), 0
        with pa.ipc.new_stream(self._copy, flat.schema) as writer, progress("Reading") as update:
            for table in filter(len, flat.read(self.files)):
                scores = np.array([table[f"score_{label}"].to_numpy() for label in self.labels])
                actions = pc.index_in(table["action"], pa.array(ACTIONS))
                blank = any(c.null_count for c in (actions, table["id"], table["text_digest"]))
                if blank or not ((scores >= 0) & (scores <= 1)).all():
                    raise ValueError("a row lacks its id, its action or a score from 0 to 1")
                for column in {"rules", "before_trust"}.intersection(table.column_names):
                    for names in table[column].unique().to_pylist():
                        self.findings(names)
                text = table["text"]
                cut = pc.utf8_replace_slice(text, EXCERPT, 1 << 30, "…")
                text = pc.if_else(pc.greater(pc.utf8_length(text), EXCERPT), cut, text)
                writer.write(table.set_column(table.column_names.index("text"), "text", text))
                rows += len(table)
                update(rows, rows / max(rows, self.rows))
        return rows
