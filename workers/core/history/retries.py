"""Delays pruning, so that a retried request returns its escalations again."""

import time
from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass

from .escalator import Escalator

_RETRY_SECONDS = 300.0
_MAX_CALLS = 500
"""Bounds the record of an author who floods."""


@dataclass
class _Request:
    window: "RetryWindow"
    number: int
    until: float
    abandoned = False

    @property
    def committed(self) -> bool:
        return self.until < time.monotonic() or self.window.calls - self.number >= _MAX_CALLS


class RetryWindow:
    """An author who has just escalated is not pruned while the client may still retry."""

    def __init__(self, escalator: Escalator) -> None:
        self.calls = 0
        self._escalator = escalator
        self._escalated: OrderedDict[str, _Request] = OrderedDict()

    def after_call(self, authors: Iterable[str | None], escalated: set[str]) -> None:
        recent = self._escalated
        while recent and next(iter(recent.values())).committed:
            recent.popitem(last=False)
        if escalated or (recent and not recent.keys().isdisjoint(authors)):
            self.calls += 1
            call = _Request(self, self.calls, time.monotonic() + _RETRY_SECONDS)
            for author in escalated:
                recent[author] = call
                recent.move_to_end(author)
            self._escalator.defer_pruning(call)
