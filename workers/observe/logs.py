"""Logs on stderr: text for a terminal, JSON for anything else."""

import json
import logging
import sys
import traceback
from datetime import UTC, datetime

from ...schemas.settings import Log

_REPEAT_SECONDS = 10.0


class _Formatter(logging.Formatter):
    def __init__(self, *, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info and record.exc_info[0]:
            # An exception's own message is left out: it may quote a comment.
            frames = traceback.format_tb(record.exc_info[2])
            entry["exception"] = "".join([*frames, record.exc_info[0].__name__])
        if self._as_json:
            return json.dumps(entry)
        line = "{time} {level:7} {message}".format_map(entry)
        return f"{line}\n{entry['exception']}" if "exception" in entry else line


class _RepeatFilter(logging.Filter):
    """A Kafka client logs every retry. Each of its messages passes once in a while."""

    def __init__(self) -> None:
        super().__init__()
        self._quiet_until: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.name.partition(".")[0] not in ("aiokafka", "kafka"):
            return True
        line = record.pathname, record.lineno
        if record.created < self._quiet_until.get(line, 0):
            return False
        self._quiet_until[line] = record.created + _REPEAT_SECONDS
        return True


def configure_logging(settings: Log) -> None:
    as_json = settings.format == "json" or (settings.format == "auto" and not sys.stderr.isatty())
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(as_json=as_json))
    handler.addFilter(_RepeatFilter())
    # Libraries stay at warnings whatever the setting: their debug lines hold whole records.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("douse").setLevel(settings.level.upper())
    logging.captureWarnings(True)
