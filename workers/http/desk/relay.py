"""Passes the desk's rulings on to authors' records and to Kafka, and keeps its metrics fresh."""

import logging
import time
from collections.abc import Callable
from functools import partial
from itertools import product
from threading import Event, Thread

from ....schemas.decision import Decision
from ....schemas.errors import UserError
from ....schemas.escalation import Escalation
from ...core.moderator import Moderator
from ...core.review.queue import ReviewQueue
from ...observe import metrics
from ...stream.admin import publisher

log = logging.getLogger(__name__)

_POLL_SECONDS = 5.0
"""For retries, and for rulings that another server took before it died."""


class Relay:
    """Its place in the feed is kept in Redis, so its threads may end at any moment."""

    def __init__(self, moderator: Moderator, queue: ReviewQueue) -> None:
        self._moderator, self._queue = moderator, queue
        self._wakes = [Event(), Event()]
        self._overflowed = 0

    def start(self) -> None:
        deliver = self._queue.feed.deliver
        steps = [partial(deliver, "history", self._apply), partial(deliver, "kafka", self._publish)]
        for step, wake in zip([*steps, self._measure], [*self._wakes, Event()], strict=True):
            Thread(None, _repeat, "desk", (step, wake), daemon=True).start()

    def wake(self) -> None:
        for wake in self._wakes:
            wake.set()

    def _apply(self, decisions: list[Decision]) -> list[Escalation]:
        escalations = self._moderator.decide(decisions)
        if "kafka" not in self._queue.feed.readers():  # Or the worker counts them.
            metrics.DECISIONS.inc(len(decisions))
            metrics.count_outcome([], escalations)
        return escalations

    def _publish(self, decisions: list[Decision]) -> list[Escalation]:
        """The worker that reads them publishes their escalations."""
        settings = self._moderator.settings
        with publisher(settings) as send:
            for decision in decisions:
                key = (decision.author_id or decision.id).encode()
                send(settings.topics.decisions, key, decision.model_dump_json().encode())
        return []

    def _measure(self) -> None:
        figures, feed = self._queue.figures(), self._queue.feed
        feed.trim()
        metrics.DESK_UNDELIVERED.set(feed.undelivered_seconds())
        metrics.DESK_WAITING.labels("review").set(figures.review)
        metrics.DESK_WAITING.labels("block").set(figures.block)
        metrics.DESK_AGE.set(figures.oldest_seconds)
        for cause in ("overflow", "expiry"):
            metrics.DESK_DROPPED.labels(cause).set(figures.recent[f"dropped|{cause}"])
        metrics.DESK_RULINGS.clear()
        for source in figures.sources:
            for period, decision in product(("recent", "earlier"), ("uphold", "pardon")):
                count = getattr(figures, period)[f"{decision}|{source}"]
                metrics.DESK_RULINGS.labels(*source.split("|", 1), decision, period).set(count)
        if (overflowed := figures.recent["dropped|overflow"]) > self._overflowed:
            log.warning("the desk's queue is full (DOUSE_DESK__CAPACITY): its mildest are dropped")
        self._overflowed = overflowed


def _repeat(step: Callable[[], None], wake: Event) -> None:
    quiet_until = 0.0
    while True:
        wake.clear()
        try:
            step()
        except Exception as error:
            if time.monotonic() > quiet_until:
                is_bug = not isinstance(error, UserError)
                log.warning("the desk will try again: %s", error, exc_info=is_bug)
                quiet_until = time.monotonic() + 60
        wake.wait(_POLL_SECONDS)
