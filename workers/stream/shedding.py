"""Decides which batches a cheaper model scores, so that a raid cannot delay verdicts for good."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from aiokafka import TopicPartition

from ...schemas.comment import Comment
from ...schemas.settings import Fallback
from ..core.fallback import FallbackScorer
from ..observe import metrics
from .intake import Intake

log = logging.getLogger(__name__)

_MAX_DELAY = 30.0
_MAX_SECONDS_NOT_SCORING = 2.0
"""For a batch's reading, storing and publishing. Any more is a wait for a service that is down."""
_MAX_CLOCK_SKEW = 60.0
_LIVE_SECONDS = 86400
"""An older comment is being imported. A day allows for times in the wrong zone."""
_QUIET_SECONDS = 60.0
"""Shed and whole batches alternate under load, so shedding has ended only after this long."""


class OverloadDelay:
    """How late each partition would be if the worker had never been down or waited for a service.

    Time spent working adds to it, and the advance of the records' timestamps takes from it. So it
    grows only while comments arrive faster than they are finished, and not through an outage.
    """

    def __init__(self) -> None:
        self.seconds_worked = 0.0
        self._partitions: dict[TopicPartition, tuple[float, float, float]] = {}
        """The delay, `seconds_worked` and the timestamp, as of the partition's last batch."""
        self._waits: dict[TopicPartition, float] = {}
        """For those in the last batch: the work done while each waited for its turn."""

    def advance(self, stamps: dict[TopicPartition, float]) -> float:
        """Takes a batch's newest timestamp in each partition, and returns the longest delay.

        A backlog is read one partition at a time. The last wait for a turn is left out, since the
        turn may yet make it up.
        """
        longest, worked, waits = 0.0, self.seconds_worked, {}
        for partition, stamp in stamps.items():
            delay, before, previous = self._partitions.get(partition, (0.0, worked, stamp))
            delay = max(0.0, delay + (worked - before) - max(0.0, stamp - previous))
            self._partitions[partition] = delay, worked, stamp
            # A wait that was made up, or that held no comment back, excuses no later delay.
            waits[partition] = min(delay, self._waits.get(partition, worked - before))
            longest = max(longest, delay - waits[partition])
        self._waits = waits
        return longest


class Shedder:
    def __init__(self, settings: Fallback, scorer: FallbackScorer) -> None:
        self._shed_after = settings.shed_after
        self._scorer = scorer
        self._delay = OverloadDelay()
        self._started = time.time()
        self._shedding_until = 0.0
        metrics.SHEDDING.set_function(lambda: time.monotonic() < self._shedding_until)

    @contextmanager
    def working(self) -> Iterator[None]:
        """Wraps all of a batch's steps, `scoring` among them."""
        started, before = time.monotonic(), self._delay.seconds_worked
        yield
        rest = time.monotonic() - started - (self._delay.seconds_worked - before)
        self._delay.seconds_worked += min(rest, _MAX_SECONDS_NOT_SCORING)

    @contextmanager
    def scoring(self, intake: Intake) -> Iterator[bool]:
        """Wraps the scoring of a batch, and yields whether to shed it."""
        shed = self._is_late(_newest_stamps(intake), intake.comments)
        self._announce(shed)
        started = time.monotonic()
        yield shed
        self._delay.seconds_worked += time.monotonic() - started

    def _is_late(self, stamps: dict[TopicPartition, float], comments: Sequence[Comment]) -> bool:
        if not (self._shed_after and stamps):
            return False
        if isinstance(self._shed_after, float):
            return time.time() - max(stamps.values()) > self._shed_after
        if self._delay.advance(stamps) <= _MAX_DELAY or not self._scorer.first_stage:
            return False
        since = max(self._started, time.time() - _LIVE_SECONDS)
        times = (comment.updated_at or comment.created_at for comment in comments)
        live = sum(when is None or when.timestamp() >= since for when in times)
        return 2 * live > len(comments)

    def _announce(self, shed: bool) -> None:
        if shed:
            if not self._shedding_until:
                log.warning(
                    "verdicts are late: shedding load to %s. Add workers to keep the whole model",
                    (self._scorer.first_stage or self._scorer.fallback).name,
                )
            self._shedding_until = time.monotonic() + _QUIET_SECONDS
        elif 0 < self._shedding_until < time.monotonic():
            log.warning("caught up: shedding no more")
            self._shedding_until = 0.0


def _newest_stamps(intake: Intake) -> dict[TopicPartition, float]:
    """One from the future is left out, since it would make its partition seem to have caught up."""
    latest = time.time() + _MAX_CLOCK_SKEW
    return {
        partition: max(past)
        for partition, stamps in intake.arrivals.items()
        if (past := [stamp for stamp in stamps if stamp <= latest])
    }
