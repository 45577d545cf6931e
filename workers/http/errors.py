"""Every route refuses in Google's error envelope, which Perspective's clients already read."""

from typing import Any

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
    401: {"WWW-Authenticate": "Bearer"},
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
