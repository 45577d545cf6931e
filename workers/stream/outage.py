"""Retries a service without limit, logs the cause, and stops when the batch is abandoned."""

import asyncio
import logging
import time
from collections.abc import Callable

from ..observe import metrics
from .offsets import Batch

log = logging.getLogger(__name__)

_RETRY_SECONDS = 0.5
_REMIND_SECONDS = 30.0


class Abandoned(Exception):
    """A rebalance or a stop took the batch back before it was done."""


class RegistryUnavailable(Exception):
    """No fault of the record's: try it again."""


class Outage:
    def __init__(self, service: str, mark_alive: Callable[[], None]) -> None:
        self._service = service
        self._mark_alive = mark_alive
        self._gauge = metrics.WAITING.labels(service)
        self._quiet_until = 0.0

    async def wait(self, batch: Batch, cause: str) -> None:
        """Returns when it is time to try again."""
        if time.monotonic() > self._quiet_until:
            log.warning("waiting, and nothing is lost: %s", cause)
            self._quiet_until = time.monotonic() + _REMIND_SECONDS
            self._gauge.set(1)
        self._mark_alive()
        await asyncio.sleep(_RETRY_SECONDS)
        if batch.abandoned:
            self._gauge.set(0)
            self._quiet_until = 0.0
            raise Abandoned

    def end(self) -> None:
        if self._quiet_until:
            log.info("%s is back", self._service)
            self._quiet_until = 0.0
            self._gauge.set(0)
