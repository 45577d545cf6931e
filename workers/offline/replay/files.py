"""The files of one replay, and the rule that none is written over unasked."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

from ....schemas.errors import UserError

FORMATS = {".jsonl": "jsonl", ".ndjson": "jsonl", ".csv": "csv", ".parquet": "parquet"}


class Files(NamedTuple):
    verdicts: Path
    escalations: Path
    rejects: Path
    summary: Path
    """Written last, so that the others are whole wherever it is."""

    @classmethod
    def beside(cls, verdicts: Path) -> Self:
        if verdicts.suffix.lower() not in FORMATS:
            raise UserError(f"{verdicts}: a replay's output ends in .jsonl, .csv or .parquet")
        return cls.around(verdicts)

    @classmethod
    def around(cls, verdicts: Path) -> Self:
        """The same names, for a file that may be no replay's output."""
        endings = ("escalations.jsonl", "rejects.jsonl", "summary.json")
        return cls(verdicts, *(Path(f"{verdicts}.{ending}") for ending in endings))

    @property
    def format(self) -> str:
        return FORMATS[self.verdicts.suffix.lower()]

    @property
    def work(self) -> Path:
        """The folder that holds an unfinished replay."""
        return Path(f"{self.verdicts}.partial")

    def move_to(self, final: "Files") -> None:
        final.summary.unlink(missing_ok=True)
        for draft, path in zip(self, final, strict=True):
            if draft.exists():
                with draft.open("rb+") as file:
                    os.fsync(file.fileno())
                draft.replace(path)
            else:
                path.unlink(missing_ok=True)


def check_outputs(outputs: Sequence[Path], inputs: Sequence[Path], *, force: bool) -> None:
    """Refuses, before the slow part, what could not or should not be written after it."""
    folders = [path.resolve() for path in inputs if path.is_dir()]
    read = [os.fstat(0) if str(path) == "-" else path.stat() for path in inputs]
    for path in outputs:
        if not path.parent.is_dir():
            raise UserError(f"cannot write {path}: there is no folder {path.parent}")
        if not os.access(path.parent, os.W_OK):
            raise UserError(f"cannot write {path}: its folder is read-only")
        if any(map(path.resolve().is_relative_to, folders)):
            raise UserError(f"{path} is in a folder that is an input: write it elsewhere")
        if not path.exists():
            continue
        if any(os.path.samestat(path.stat(), stat) for stat in read):
            raise UserError(f"{path} is also an input: choose another name for the output")
        if not path.is_file():
            raise UserError(f"cannot write {path}: it is not a plain file")
        if not force:
            raise UserError(f"{path} exists: pass --force to replace it")
