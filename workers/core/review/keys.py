"""The desk's keys in Redis, which share one hash slot."""

from typing import Any

from ....schemas.settings import Settings
from ..redis_client import key_prefix, reporting_failure

DAY = 86400


class DeskKeys:
    """Every call of a subclass may raise HistoryUnavailable, and is then safe to repeat."""

    def __init__(self, client: Any, settings: Settings) -> None:
        self._client = client
        self._settings = settings
        self._prefix = key_prefix(settings) + "{desk}:"
        self._memory = int(max(settings.desk.retention, 31 * DAY))
        """Seconds for which rulings, counts and notes of erasure are kept. None holds text."""

    def _call(self, command: str, key: str, *arguments: Any, **options: Any) -> Any:
        with reporting_failure(self._client, self._settings):
            return getattr(self._client, command)(self._prefix + key, *arguments, **options)
