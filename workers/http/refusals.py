"""Every route refuses in Google's error envelope, which Perspective's clients already read."""

import logging
from typing import Any

from ...schemas.comment import BadMessage
from ...schemas.errors import UserError
from ..core.history.store import HistoryUnavailable

log = logging.getLogger(__name__)

_STATUSES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    408: "DEADLINE_EXCEEDED",
    409: "FAILED_PRECONDITION",
    429: "RESOURCE_EXHAUSTED",
    500: "INTERNAL",
    503: "UNAVAILABLE",
}
_HEADERS = {
    401: {"WWW-Authenticate": 'Bearer realm="douse"'},  # httplib2 cannot parse a bare scheme.
    429: {"Retry-After": "1"},
    503: {"Retry-After": "1"},
}


class Refusal(Exception):
    def __init__(self, code: int, message: str, *details: dict[str, Any]) -> None:
        super().__init__(message)
        self.code = code
        self.headers = _HEADERS.get(code)
        status = _STATUSES.get(code, "INVALID_ARGUMENT")
        self.envelope = {
            "error": {"code": code, "message": message, "status": status, "details": details}
        }


def as_refusal(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case BadMessage():
            return Refusal(400, str(error))
        case HistoryUnavailable():
            return Refusal(503, "Redis is unavailable. It is safe to send this request again.")
        case UserError():
            log.error("%s", error)
            return Refusal(503, str(error))
        case _:
            log.error("a request failed", exc_info=error)
            return Refusal(500, "The server failed: see its log.")
