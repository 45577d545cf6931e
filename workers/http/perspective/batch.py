"""/batch: Google's way to send many calls in one multipart/mixed request."""

import asyncio
import re
import uuid
from collections.abc import Mapping
from contextlib import suppress
from email.message import Message
from http import HTTPStatus
from typing import NamedTuple

from aiohttp import web
from yarl import URL

from ....schemas.wire import encode
from ..access import Access
from ..refusals import Refusal, as_refusal
from ..traffic import Endpoint

MAX_CALLS = 1000
"""As in Google's clients."""
_CALLS_AT_ONCE = 32
"""With all their sentences they fit the default queue, which a whole batch may overflow."""
_MAX_HEAD_BYTES = 8192
_MAX_CONTENT_TYPE = 500
# The standard library's parser takes quadratic time on some headers, before any key is checked.
_HEAD = re.compile(
    r"""[^\n]*+ \n  # the rest of the boundary's line
        (?P<part> (?: [^\r\n] [^\n]*+ \n )*+ ) \r?\n
        \S++ [ ]++ (?P<target> \S++ ) [^\n]*+ \n
        (?P<call> (?: [^\r\n] [^\n]*+ \n )*+ ) (?: \r?\n | \r?\Z )""",
    re.VERBOSE,
)


class Call(NamedTuple):
    content_id: str
    url: URL
    key: str
    body: bytes


class BatchEndpoint:
    def __init__(self, endpoints: Mapping[str, Endpoint], access: Access) -> None:
        self._endpoints = endpoints
        self._access = access

    async def answer(self, request: web.Request, body: bytes) -> web.Response:
        """The key may be on the batch or on its first call, where Google's clients put it."""
        parts = _parts(request.headers.get("Content-Type", ""), body)
        first = _read_call(parts[0])
        self._access.check(request, first.url.query.get("key"), first.key)
        calls, answers = [first, *map(_read_call, parts[1:])], list[bytes]()
        for start in range(0, len(calls), _CALLS_AT_ONCE):
            answers += await asyncio.gather(*map(self._answer, calls[start:][:_CALLS_AT_ONCE]))
        boundary = f"batch_{uuid.uuid4().hex}"
        delimiter = f"--{boundary}".encode()
        return web.Response(
            body=b"".join(delimiter + answer for answer in answers) + delimiter + b"--\r\n",
            headers={"Content-Type": f"multipart/mixed; boundary={boundary}"},
        )

    async def _answer(self, call: Call) -> bytes:
        try:
            if not (endpoint := self._endpoints.get(call.url.path)):
                raise Refusal(404, f"A batch may call {' and '.join(self._endpoints)}.")
            status, document = HTTPStatus.OK, await endpoint(call.body, call.url.query)
        except Exception as error:
            refusal = as_refusal(error)
            status, document = HTTPStatus(refusal.code), refusal.envelope
        head = (
            f"\r\nContent-Type: application/http\r\nContent-ID: <response-{call.content_id}>\r\n"
            f"\r\nHTTP/1.1 {status.value} {status.phrase}\r\n"
            "Content-Type: application/json; charset=UTF-8\r\n\r\n"
        )
        return head.encode() + encode(document) + b"\r\n"


def _parts(content_type: str, body: bytes) -> list[bytes]:
    """Only cut apart here: a caller with no key must not cost a parse of them all."""
    header = Message()
    header["Content-Type"] = content_type[:_MAX_CONTENT_TYPE]
    boundary = header.get_boundary()
    if header.get_content_type() != "multipart/mixed" or not (boundary and boundary.isascii()):
        raise Refusal(400, "A batch is multipart/mixed, with a boundary.")
    _, *parts = (b"\n" + body).split(f"\n--{boundary}".encode(), MAX_CALLS + 2)
    if len(parts) > MAX_CALLS + 1:
        raise Refusal(413, f"A batch may hold {MAX_CALLS:,} calls: send it in parts.")
    if len(parts) < 2 or not parts[-1].startswith(b"--"):
        raise Refusal(400, "The batch is empty, or lacks its closing boundary.")
    return parts[:-1]


def _read_call(part: bytes) -> Call:
    head = _HEAD.match(part[:_MAX_HEAD_BYTES].decode("latin-1"))
    if head and head.end() < _MAX_HEAD_BYTES:
        content_id = " ".join(re.findall("[!-;=?-~]+", _header(head["part"], "Content-ID")))
        key = _header(head["call"], "X-Goog-Api-Key")
        with suppress(ValueError):
            return Call(content_id, URL(head["target"]), key, part[head.end() :])
    raise Refusal(400, "A part of the batch is not an HTTP request with under 8 KiB of headers.")


def _header(lines: str, name: str) -> str:
    """Its value, which may be folded over several lines."""
    found = re.search(rf"(?im)^{name}:(.*(?:\n[ \t].*)*)", lines)
    return found[1].strip() if found else ""
