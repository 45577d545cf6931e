"""Keeps the input topics' ids current. aiokafka cannot ask for them, so kafka-python does."""

import asyncio
import logging
import time
from contextlib import ExitStack, suppress
from typing import Any

from kafka import KafkaAdminClient

from ...schemas.settings import Settings
from ..core.executor import DaemonExecutor
from .admin import connected, input_topic_ids
from .resets import TopicId

log = logging.getLogger(__name__)

_REFRESH_SECONDS = 3.0
_ANSWER_SECONDS = 3.0


class TopicIds:
    """A topic is left out while it is missing or Kafka is down, and on Kafka before 2.8."""

    def __init__(self, settings: Settings) -> None:
        self._thread = DaemonExecutor("topic-ids")
        self._settings = settings
        self._connection = ExitStack()
        self._admin: Any = None
        self._latest: dict[str, TopicId] = {}
        self._due = 0.0

    def latest(self) -> dict[str, TopicId]:
        """Does not wait. It starts a refresh when the last answer is a few seconds old."""
        if time.monotonic() > self._due:
            self._due = float("inf")
            self._thread.submit(self._refresh)
        return self._latest

    async def look_up(self) -> dict[str, TopicId]:
        self._latest = {}
        with suppress(TimeoutError):
            async with asyncio.timeout(_ANSWER_SECONDS):
                await asyncio.wrap_future(self._thread.submit(self._refresh))
        return self._latest

    def close(self) -> None:
        self._due = float("inf")
        self._thread.submit(self._connection.close)
        self._thread.shutdown()

    def _refresh(self) -> None:
        try:
            # It reconnects by itself, so one lasts the worker's life.
            self._admin = self._admin or self._connection.enter_context(
                connected(KafkaAdminClient, self._settings, request_timeout_ms=10_000)
            )
            self._latest = input_topic_ids(self._admin, self._settings)
        except Exception as error:  # The consumer reports an outage, and this must outlast it.
            log.debug("could not ask for the topics' ids (%s)", type(error).__name__)
            self._latest = {}
        self._due = time.monotonic() + _REFRESH_SECONDS
