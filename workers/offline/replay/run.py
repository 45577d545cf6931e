"""A replay to files: score in input order, apply history in time order, write in input order."""

import shutil
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import filelock

from ....schemas.environment import as_variables
from ....schemas.errors import UserError
from ....schemas.settings import Settings
from ...terminal import progress, say
from ..dumps.mapping import USUAL_NAMES
from .batches import pack
from .files import Files
from .intake import Intake
from .ledger import Ledger
from .parts import read_head, read_verdicts
from .pool import Pool
from .scratch import scratch_database
from .summary import Summary

_POLICY = (
    "DOUSE_REVIEW__",
    "DOUSE_BLOCK__",
    "DOUSE_COMMUNITIES__",
    "DOUSE_ESCALATION__",
    "DOUSE_UNREAD_LANGUAGE",
)


def replay_to_files(
    intake: Intake, files: Files, settings: Settings, jobs: int | None, *, resume: bool
) -> Summary:
    with (
        _holding(files.work, resume=resume),
        Pool(settings, files.work, jobs) as pool,
        scratch_database() as database,
    ):
        drafts = Files.beside(files.work / f"draft{files.verdicts.suffix}")
        drafts.rejects.unlink(missing_ok=True)
        started_at = _first_start(files.work)
        ledger = Ledger(database, settings.escalation, started_at)
        scored = _Scored(intake, drafts.rejects, pool, settings.model, ledger)
        ledger.settle()
        verdicts = scored.with_history(ledger)
        if files.format == "jsonl":
            _write_lines(drafts.verdicts, verdicts)
        else:
            from .columns import Columns

            Columns(scored.model.labels, scored.labels).write(
                drafts.verdicts, files.format, verdicts
            )
        summary = Summary(
            douse=version("douse"),
            started_at=started_at,
            model=scored.model,
            settings={k: v for k, v in as_variables(settings).items() if k.startswith(_POLICY)},
            dumps=intake.accounts,
            labels=scored.labels,
            escalations=_write_escalations(drafts.escalations, ledger),
            actions={action: scored.actions[action] for action in ("allow", "review", "block")},
            undated=scored.undated,
        )
        drafts.summary.write_text(summary.model_dump_json(indent=2) + "\n", "utf-8")
        drafts.move_to(files)
        # After a truncated download, --resume on the whole file then scores only the rest.
        if not any(account.error for account in intake.accounts):
            shutil.rmtree(files.work)
    return summary


class _Scored:
    """Scores every row into the work folder, and enters each in the ledger."""

    def __init__(
        self, intake: Intake, rejects: Path, pool: Pool, model: str, ledger: Ledger
    ) -> None:
        self._parts: list[Path] = []
        self.actions: Counter[str] = Counter()
        self.undated = reused = 0
        labels: set[str] = set()
        fractions: deque[float | None] = deque()  # Reading runs ahead of scoring.

        def batches() -> Iterator[bytes]:
            for batch in pack(intake.rows(rejects), 100 if model.startswith("hf:") else 2000):
                fractions.append(intake.progress())
                yield batch

        with progress("Scoring") as update:
            for part in pool.score(batches()):
                head = read_head(part.path)
                ledger.add(self.actions.total(), head.lines)
                self._parts.append(part.path)
                self.model = part.model
                self.actions.update(head.actions)
                self.undated += [line[5] for line in head.lines].count(None)
                labels.update(head.labels)
                reused += sum(head.actions.values()) if part.reused else 0
                update(self.actions.total(), fractions.popleft())
        self.labels = [label for label in USUAL_NAMES if label in labels]
        if reused:
            say(f"{reused:,} comments had been scored already")

    def with_history(self, ledger: Ledger) -> Iterator[bytes]:
        """The final verdicts, as JSON Lines. `actions` counts them once they have all been read."""
        changes = ledger.changes()
        change, first = next(changes, None), 0
        with progress("Writing") as update:
            for number, part in enumerate(self._parts):
                lines = read_verdicts(part)
                while change and change.number < first + len(lines):
                    lines[change.number - first] = change.applied_to(lines[change.number - first])
                    self.actions[change.old_action] -= 1
                    self.actions[change.action] += 1
                    change = next(changes, None)
                first += len(lines)
                yield b"".join(lines)
                update(first, number / len(self._parts))


def _write_lines(path: Path, pieces: Iterable[bytes]) -> None:
    """Writing a piece takes as long as making the next, so it is done on another core."""
    with path.open("wb") as file, ThreadPoolExecutor(1) as writer:
        written = writer.submit(file.write, b"")
        for piece in pieces:
            written.result()
            written = writer.submit(file.write, piece)
        written.result()


def _write_escalations(path: Path, ledger: Ledger) -> dict[str, int]:
    counts = dict.fromkeys(["warn", "hold", "suspend"], 0)
    with path.open("wb") as file:
        for level, message in ledger.escalations():
            counts[level] += 1
            file.write(message + b"\n")
    return counts


def _first_start(work: Path) -> datetime:
    mark = work / "started"
    if not mark.exists():
        mark.touch()
    return datetime.fromtimestamp(int(mark.stat().st_mtime), UTC)


@contextmanager
def _holding(work: Path, *, resume: bool) -> Iterator[None]:
    work.mkdir(exist_ok=True)
    try:
        lock = filelock.FileLock(work / "lock").acquire(blocking=False)
    except filelock.Timeout:
        raise UserError(f"another replay is at work in {work}") from None
    with lock:
        for stale in () if resume else [work / "started", *work.glob("*.part")]:
            stale.unlink(missing_ok=True)
        try:
            yield
        except BaseException:
            # With nothing to resume, the folder would only be in the next run's way.
            if not any(work.glob("*.part")):
                shutil.rmtree(work, ignore_errors=True)
            raise
