"""Reads dumps one after another, and accounts for every row."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ....schemas.errors import UserError
from ....schemas.wire import encode
from ...terminal import say
from ..dumps import Dump, Rejected, Row, Skipped, read_dump
from .summary import Account


class Intake:
    """A dump that cannot be read to its end is noted in its account, and the next one is read."""

    def __init__(self, paths: Sequence[Path], fields: Mapping[str, str], *, html: bool) -> None:
        self.paths, self._fields, self._html = paths, fields, html
        for path in paths:
            if str(path) != "-" and not path.exists():
                raise UserError(f"there is no file {path}")
        self._sizes = [path.stat().st_size if path.is_file() else 0 for path in paths]
        self.accounts: list[Account] = []
        # A wrong format or column in the first dump stops the replay before it writes anything.
        self._dump = self._open(paths[0])

    def rows(self, rejects: Path) -> Iterator[Row]:
        """`rejects` is made only if a row is rejected."""
        self._rejects = rejects
        for path in self.paths:
            account = Account(path=_as_text(path))
            self.accounts.append(account)
            try:
                if len(self.accounts) > 1:
                    self._dump = self._open(path)
                yield from self._sort(self._dump, account)
            except UserError as error:
                account.error = _as_text(error)
        # With nothing to keep, leave no output in the way of the corrected command.
        if not any(account.rows for account in self.accounts):
            _require_no_errors(self.accounts, "")

    def take_back(self, row: Rejected) -> None:
        """Rejects the row that was last yielded."""
        self.accounts[-1].scored -= 1
        self._reject(row)

    def progress(self) -> float | None:
        if (fraction := self._dump.progress()) is None or not all(self._sizes):
            return None
        current = max(len(self.accounts) - 1, 0)
        return (sum(self._sizes[:current]) + fraction * self._sizes[current]) / sum(self._sizes)

    def _open(self, path: Path) -> Dump:
        dump = read_dump(path, self._fields, self._html)
        columns = ", ".join(f"{field}={column}" for field, column in dump.mapping.items())
        say(f"Reading {path} as {dump.format}: {columns}")
        return dump

    def _reject(self, row: Rejected) -> None:
        account = self.accounts[-1]
        account.rejected += 1
        if account.rejected == 1:
            say(f"Rejected a row of {account.path}, at {row.position}: {row.cause}")
        with self._rejects.open("ab") as file:
            file.write(encode({"dump": account.path, **row._asdict()}) + b"\n")

    def _sort(self, dump: Dump, account: Account) -> Iterator[Row]:
        scored = 0
        try:
            for row in dump:
                if isinstance(row, Row):
                    scored += 1
                    yield row
                elif isinstance(row, Skipped):
                    account.skipped[row.reason] = account.skipped.get(row.reason, 0) + 1
                else:
                    self._reject(row)
        finally:
            account.format, account.mapping = dump.format, dump.mapping
            account.scored += scored


def tell_accounts(accounts: Sequence[Account], done: str, rejects: Path) -> None:
    for account in accounts:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in account.skipped.items())
        say(
            f"{account.path}: {account.rows:,} rows = {account.scored:,} {done}"
            f" + {sum(account.skipped.values()):,} skipped{f' ({reasons})' if reasons else ''}"
            f" + {account.rejected:,} rejected"
        )
    if any(account.rejected for account in accounts):
        say(f"The rejected rows and their causes are in {rejects}")


def require_whole(accounts: Sequence[Account], kept: str) -> None:
    """The last step of a replay, after what could be read has been dealt with."""
    _require_no_errors(accounts, f". {kept}")
    if any(a.rejected for a in accounts) and not any(a.scored for a in accounts):
        raise UserError("every row was rejected")


def _require_no_errors(accounts: Sequence[Account], ending: str) -> None:
    if errors := [account.error for account in accounts if account.error]:
        raise UserError("; ".join(errors) + ending)


def _as_text(value: object) -> str:
    """A file's name may hold bytes that JSON cannot."""
    return str(value).encode(errors="backslashreplace").decode()
