"""The bounded queue in front of the model."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from more_itertools import constrained_batches, split_into

from ...schemas.comment import Comment
from ..core.findings import Assessment
from ..core.moderator import Moderator
from .batcher import Batcher
from .refusals import Refusal

_CHARACTERS_A_PLACE = 1000
_PLACES_A_TURN = 256


class Scoring:
    def __init__(self, moderator: Moderator) -> None:
        self._moderator = moderator
        self._capacity = moderator.settings.http.queue
        self._taken = 0
        self._batcher = Batcher("scoring", self._score_together)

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
        turns = constrained_batches(comments, _PLACES_A_TURN, get_len=_places, strict=False)
        return [assessment for turn in turns for assessment in await self._batcher.submit(turn)]

    def _score_together(self, jobs: list[Sequence[Comment]]) -> list[list[Assessment]]:
        every = self._moderator.assess([comment for job in jobs for comment in job])
        return list(split_into(every, map(len, jobs)))


def places_for(comments: Sequence[Comment]) -> int:
    return sum(map(_places, comments))


def _places(comment: Comment) -> int:
    return 1 + len(comment.text) // _CHARACTERS_A_PLACE
