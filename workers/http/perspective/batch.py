"""/batch: Google's way to send many calls in one multipart/mixed request."""

import asyncio
import re
import uuid
from collections.abc import Mapping
from email.message import Message
from http import HTTPStatus
from http.client import HTTPException, parse_headers
from io import BytesIO
from typing import NamedTuple

from aiohttp import web
from yarl import URL

from ....schemas.wire import encode
from ..access import Access
from ..errors import Refusal, as_refusal
from ..traffic import Endpoint

MAX_CALLS = 1000
"""As in Google's clients."""


class Call(NamedTuple):
    content_id: str
    url: URL
    headers: Message
    body: bytes


class BatchEndpoint:
    def __init__(self, endpoints: Mapping[str, Endpoint], access: Access) -> None:
        self._endpoints = endpoints
        self._access = access

    async def answer(self, request: web.Request, body: bytes) -> web.Response:
        """The key may be on the batch or on its first call, where Google's clients put it."""
        parts = _parts(request.headers.get("Content-Type", ""), body)
        first = _read_call(parts[0])
        self._access.check(request, first.url.query.get("key"), first.headers["X-Goog-Api-Key"])
        answers = await asyncio.gather(*map(self._answer, [first, *map(_read_call, parts[1:])]))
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
    header["Content-Type"] = content_type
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
    file = BytesIO(part)
    try:
        file.readline()  # The rest of the boundary's line.
        content_id = parse_headers(file).get("Content-ID", "")
        _, target, *_ = file.readline().decode().split()
        printable = " ".join(re.findall("[!-;=?-~]+", content_id))
        return Call(printable, URL(target), parse_headers(file), file.read())
    except (HTTPException, ValueError):
        raise Refusal(400, "A part of the batch is not an HTTP request.") from None
