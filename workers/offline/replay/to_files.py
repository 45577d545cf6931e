"""A replay to files: score in input order, apply history in time order, write in input order."""

import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import filelock

from ....schemas.environment import as_variables
from ....schemas.errors import UserError
from ....schemas.settings import Settings
from ...core.rules.loading import load_rules
from ...terminal import progress, say
from ..dumps.mapping import USUAL_NAMES
from .files import Files
from .flat import FlatFormat
from .inputs import Inputs
from .rule_effects import RuleEffects
from .scorer_pool import ScorerPool
from .scratch import scratch_database
from .summary_file import ReplaySummary
from .timeline import Timeline
from .verdict_lines import amend

_POLICY = (
    "DOUSE_REVIEW__",
    "DOUSE_BLOCK__",
    "DOUSE_COMMUNITIES__",
    "DOUSE_ESCALATION__",
    "DOUSE_UNREAD_LANGUAGE",
    "DOUSE_RULES",
)


def replay_to_files(
    inputs: Inputs, files: Files, settings: Settings, jobs: int | None, *, resume: bool
) -> ReplaySummary:
    rules = settings.rules and load_rules(settings.rules)
    effects = RuleEffects(rules.rules if rules else ())
    with ExitStack() as stack:
        # Forked first, the processes keep no copy of what the dump's reader holds.
        pool = stack.enter_context(closing(ScorerPool(settings, files.work, jobs)))
        inputs.open()
        stack.enter_context(_holding(files.work, resume=resume))
        database = stack.enter_context(scratch_database())
        drafts = Files.beside(files.work / f"draft{files.verdicts.suffix}")
        drafts.rejects.unlink(missing_ok=True)
        started_at = _first_start(files.work)
        timeline = Timeline(database, settings, started_at)
        parts: list[Path] = []
        model: Any = None
        actions, undated, reused = Counter(allow=0, review=0, block=0), 0, 0
        with closing(pool), progress("Scoring") as update:
            for part in pool.assess(inputs.rows(drafts.rejects), started_at):
                if rules and part.rules_digest != rules.digest:
                    raise UserError(f"{settings.rules} changed as the replay began: pass --resume")
                timeline.add_rows(part.timeline_rows)
                parts.append(part.path)
                actions.update(part.actions)
                model, undated = part.model, undated + part.undated
                reused += part.timeline_rows.size * part.reused
                update(timeline.count, inputs.progress())
        if resume and reused:
            say(f"{reused:,} comments had been scored already")
        timeline.judge()
        summary = ReplaySummary(
            douse=version("douse"),
            started_at=started_at,
            model=model,
            settings={k: v for k, v in as_variables(settings).items() if k.startswith(_POLICY)},
            dumps=inputs.dumps,
            labels=[label for label in USUAL_NAMES if label in inputs.labels],
            escalations=_write_escalations(drafts.escalations, timeline),
            actions=actions,
            undated=undated,
            rules=[*effects.summaries.values()],
        )
        _write_verdicts(drafts, _verdicts(parts, timeline, summary, effects), summary)
        drafts.summary.write_text(summary.model_dump_json(indent=2) + "\n", "utf-8")
        drafts.move_to(files)
        # After a truncated download, --resume on the whole file then scores only the rest.
        if not any(dump.error for dump in inputs.dumps):
            shutil.rmtree(files.work)
    return summary


def _verdicts(
    parts: Sequence[Path], timeline: Timeline, summary: ReplaySummary, effects: RuleEffects
) -> Iterator[bytes]:
    """Each part's final verdicts, as JSON Lines."""
    done = 0
    with progress("Writing") as update:
        for part in parts:
            with part.open("rb") as file:
                lines = file.readlines()
            amend(lines, timeline.amendments(done, done + len(lines)), summary.actions, effects)
            part.unlink()
            yield b"".join(lines)
            done += len(lines)
            update(done, done / max(timeline.count, 1))


def _write_verdicts(files: Files, chunks: Iterable[bytes], summary: ReplaySummary) -> None:
    if files.format == "jsonl":
        with files.verdicts.open("wb") as file:
            file.writelines(chunks)
    else:
        FlatFormat(summary).write(files, chunks)


def _write_escalations(path: Path, timeline: Timeline) -> dict[str, int]:
    counts = dict.fromkeys(["warn", "hold", "suspend"], 0)
    with path.open("wb") as file:
        for level, message in timeline.escalations():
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
        for stale in () if resume else [work / "started", *work.glob("*.npy")]:
            stale.unlink(missing_ok=True)
        try:
            yield
        except BaseException:
            # With nothing to resume, the folder would only be in the next run's way.
            if not any(work.glob("*.npy")):
                shutil.rmtree(work, ignore_errors=True)
            raise
