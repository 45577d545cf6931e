"""The bounded queue in front of the model."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice

from ...schemas.comment import Comment
from ...schemas.escalation import Escalation
from ..core.findings import Assessment
from ..core.moderator import Moderator
from ..observe import metrics
from .batcher import Batcher
from .errors import Refusal

_CHARACTERS_A_PLACE = 1000
_PLACES_A_TURN = 256


class Scoring:
    def __init__(self, moderator: Moderator) -> None:
        self._moderator = moderator
        self._capacity = moderator.settings.http.queue
        self._taken = 0
        self._batcher = Batcher("scoring", self._score_together)
        self._uncounted: tuple[list[Assessment], list[Escalation]] | None = None

    @contextmanager
    def admit(self, places: int) -> Iterator[None]:
        """Holds places in the queue until a request is answered. An empty queue takes any."""
        if self._taken and self._taken + places > self._capacity:
            raise Refusal(429, "The queue is full: try again shortly, or run more servers.")
        self._taken += places
        try:
            yield
        finally:
            self._taken -= places

    async def assess(self, comments: Sequence[Comment]) -> list[Assessment]:
        """A long list is scored in turns, so that it does not hold up single comments."""
        assessments: list[Assessment] = []
        start = size = 0
        for end, comment in enumerate(comments, 1):
            size += _places(comment)
            if size >= _PLACES_A_TURN or end == len(comments):
                assessments += await self._batcher.submit(comments[start:end])
                start, size = end, 0
        return assessments

    def count(
        self, assessments: Sequence[Assessment], escalations: Sequence[Escalation] = ()
    ) -> None:
        """The requests of one batch end in one pass of the loop, and are counted as that batch."""
        if self._uncounted is None:
            self._uncounted = [], []
            asyncio.get_running_loop().call_soon(self._flush, *self._uncounted)
        self._uncounted[0].extend(assessments)
        self._uncounted[1].extend(escalations)

    def _flush(self, assessments: list[Assessment], escalations: list[Escalation]) -> None:
        self._uncounted = None
        metrics.count_outcome(assessments, escalations)

    def _score_together(self, jobs: list[Sequence[Comment]]) -> list[list[Assessment]]:
        every = iter(self._moderator.assess([comment for job in jobs for comment in job]))
        return [list(islice(every, len(job))) for job in jobs]


def places_for(comments: Sequence[Comment]) -> int:
    return sum(map(_places, comments))


def _places(comment: Comment) -> int:
    return 1 + len(comment.text) // _CHARACTERS_A_PLACE
