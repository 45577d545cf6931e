"""Authors' records, on a thread of their own: a stuck Redis must not hold up scoring."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from ....schemas.decision import Decision
from ....schemas.escalation import Escalation
from ...core.findings import Assessment
from ...core.history.store import HistoryUnavailable
from ...core.moderator import Moderator
from ..batcher import Batcher

log = logging.getLogger(__name__)


class _Job(NamedTuple):
    kind: Literal["read", "record", "decide"]
    items: Sequence[Any]
    authors: set[str]

    @property
    def changes(self) -> set[str]:
        return set() if self.kind == "read" else self.authors


class Records:
    """Each call raises HistoryUnavailable while Redis is down, and is safe to repeat."""

    def __init__(self, moderator: Moderator) -> None:
        self._moderator = moderator
        self._batcher = Batcher("history", self._run_jobs)
        self._down = False

    async def apply(self, assessments: Sequence[Assessment], *, record: bool) -> list[Escalation]:
        authors = {author for one in assessments if (author := one.comment.author_id)}
        if not authors and not (record and self._moderator.queue):
            return []
        return await self._submit(_Job("record" if record else "read", assessments, authors))

    async def decide(self, decisions: Sequence[Decision]) -> list[Escalation]:
        authors = {decision.author_id for decision in decisions if decision.author_id}
        return await self._submit(_Job("decide", decisions, authors))

    async def _submit(self, job: _Job) -> list[Escalation]:
        # One request at a time finds out whether Redis is back. The rest need not wait for that.
        if self._down and self._batcher.busy:
            raise HistoryUnavailable
        result = await self._batcher.submit(job)
        if result is None:
            raise HistoryUnavailable
        return result

    def _run_jobs(self, jobs: list[_Job]) -> list[list[Escalation] | None]:
        """None for each job that Redis failed before."""
        results: list[list[Escalation] | None] = [None] * len(jobs)
        try:
            for call in _calls(jobs):
                owners = {author: index for index in call for author in jobs[index].changes}
                theirs: dict[int, list[Escalation]] = defaultdict(list)
                for escalation in self._call([jobs[index] for index in call]):
                    theirs[owners[escalation["author_id"]]].append(escalation)
                for index in call:
                    results[index] = theirs[index]
        except HistoryUnavailable as error:
            if not self._down:
                log.warning("history is unavailable: %s", error)
            self._down = True
        else:
            if self._down:
                log.info("history is available again")
            self._down = False
        return results

    def _call(self, jobs: list[_Job]) -> list[Escalation]:
        items = [item for job in jobs for item in job.items]
        if jobs[0].kind == "decide":
            return self._moderator.decide(items)
        return self._moderator.apply_history(items, record=jobs[0].kind == "record")


def _calls(jobs: Sequence[_Job]) -> list[list[int]]:
    """The jobs that can share each call: of one kind, and with no changed author in common.

    So each escalation goes back to the request that caused it, and an author's changes keep their
    order.
    """
    calls: dict[tuple[int, str], list[int]] = defaultdict(list)
    next_round: Counter[str] = Counter()
    for index, job in enumerate(jobs):
        round_ = max((next_round[author] for author in job.changes), default=0)
        calls[round_, job.kind].append(index)
        for author in job.changes:
            next_round[author] = round_ + 1
    return [calls[key] for key in sorted(calls)]
