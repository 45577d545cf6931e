"""What every request goes through: reading it, answering it, and counting it."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping
from functools import cache
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from ...schemas.comment import BadMessage
from ...schemas.errors import UserError
from ...schemas.wire import encode
from ..history.store import HistoryUnavailable
from ..observe import metrics
from .errors import Refusal

log = logging.getLogger(__name__)

MAX_BODY = 8 * 2**20

Endpoint = Callable[[bytes, Mapping[str, str]], Awaitable[Any]]
"""From a request's body and query to the document that answers it."""


def json_response(
    document: Any, status: int = 200, headers: Mapping[str, str] | None = None
) -> web.Response:
    return web.Response(
        body=encode(document), status=status, headers=headers, content_type="application/json"
    )


def posted_to(endpoint: Endpoint, timeout: float) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        return json_response(await endpoint(await _read(request, timeout), request.query))

    return handle


def answered(route: str, handler: Handler, timeout: float) -> Handler:
    """Turns errors into refusals, and cuts off a client that does not take its answer."""
    seconds = metrics.HTTP_SECONDS.labels(route)
    counter_for = cache(lambda status: metrics.HTTP_REQUESTS.labels(route, status))

    async def handle(request: web.Request) -> web.StreamResponse:
        started = time.perf_counter()
        try:
            response = await handler(request)
        except Exception as error:
            refusal = _as_refusal(error)
            response = json_response(refusal.envelope, refusal.code, refusal.headers)
            if not request.content.is_eof():
                response.force_close()
        counter_for(response.status).inc()
        seconds.observe(time.perf_counter() - started)
        await _send(request, response, timeout)
        return response

    return handle


async def _read(request: web.Request, timeout: float) -> bytes:
    try:
        if (length := request.content_length or 0) > MAX_BODY:
            raise web.HTTPRequestEntityTooLarge(MAX_BODY, length)
        if request.content.is_eof():
            return await request.read()
        async with asyncio.timeout(timeout):
            return await request.read()
    except TimeoutError:
        raise Refusal(408, f"The body did not arrive within {timeout:g} s.") from None
    except web.HTTPRequestEntityTooLarge:
        raise Refusal(413, f"A body may hold {MAX_BODY >> 20} MiB: send it in parts.") from None
    except web.RequestPayloadError:
        raise Refusal(400, "The body is not encoded as its headers say.") from None


async def _send(request: web.Request, response: web.StreamResponse, timeout: float) -> None:
    if request.transport is None:
        return
    cutoff = asyncio.get_running_loop().call_later(timeout, request.transport.abort)
    try:
        await response.prepare(request)
        await response.write_eof()
    except ConnectionError:
        pass  # The client has gone.
    finally:
        cutoff.cancel()


def _as_refusal(error: Exception) -> Refusal:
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
