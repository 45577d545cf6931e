"""What every request goes through: reading it, answering it, and counting it."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from ...schemas.wire import encode
from ..observe import metrics
from .refusals import Refusal, as_refusal

MAX_BODY = 8 * 2**20
_MOST_BYTES_IN_HAND = 128 * 2**20
_SMALL_BODY = 128 * 2**10
"""Single comments are still taken while large bodies are refused."""
_LULL_SECONDS = 0.5

Endpoint = Callable[[bytes, Mapping[str, str]], Awaitable[Any]]
"""From a request's body and query to the document that answers it."""


def json_response(
    document: Any, status: int = 200, headers: Mapping[str, str] | None = None
) -> web.Response:
    return web.Response(
        body=encode(document), status=status, headers=headers, content_type="application/json"
    )


class Traffic:
    """The requests in hand."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._requests = 0
        self._bytes = 0
        self._last_answer = 0.0
        self._draining = False

    def posted_to(self, endpoint: Endpoint) -> Handler:
        async def answer(request: web.Request, body: bytes) -> web.Response:
            return json_response(await endpoint(body, request.query))

        return self.with_body(answer)

    def with_body(self, answer: Callable[[web.Request, bytes], Awaitable[web.Response]]) -> Handler:
        async def handle(request: web.Request) -> web.Response:
            chunks: list[bytes] = []
            try:
                await self._read(request, chunks)
                chunks[:] = [b"".join(chunks)]
                return await answer(request, chunks[0])
            finally:
                self._bytes -= sum(map(len, chunks))

        return handle

    def answered(self, route: str, handler: Handler) -> Handler:
        """Turns errors into refusals, and cuts off a client that does not take its answer."""
        seconds = metrics.HTTP_SECONDS.labels(route)

        async def handle(request: web.Request) -> web.StreamResponse:
            started = time.perf_counter()
            self._requests += 1
            try:
                response = await _response_or_refusal(handler, request)
                if self._draining or not request.content.is_eof():
                    response.force_close()
                metrics.HTTP_REQUESTS.labels(route, response.status).inc()
                seconds.observe(time.perf_counter() - started)
                await _send(request, response, self._timeout)
                # aiohttp would go on inflating a body that was refused, only to discard it.
                unread = not request.content.is_eof() and "Content-Encoding" in request.headers
                if unread and request.transport:
                    request.protocol.force_close()
                    request.content.set_exception(asyncio.CancelledError())
                return response
            finally:
                self._requests -= 1
                self._last_answer = time.perf_counter()

        return handle

    async def drain(self, seconds: float) -> None:
        """Closes each connection with its next answer, and waits for a lull.

        aiohttp's own stop reads no further, so it would drop requests that are on their way.
        """
        self._draining = True
        deadline = time.perf_counter() + seconds
        while (now := time.perf_counter()) < deadline:
            if not self._requests and now > self._last_answer + _LULL_SECONDS:
                return
            await asyncio.sleep(0.02)

    async def _read(self, request: web.Request, chunks: list[bytes]) -> None:
        size = 0
        try:
            _check_size(request.content_length or 0)
            async with asyncio.timeout(None if request.content.is_eof() else self._timeout):
                while chunk := await request.content.readany():
                    chunks.append(chunk)
                    self._bytes += len(chunk)
                    _check_size(size := size + len(chunk))
                    if self._bytes > _MOST_BYTES_IN_HAND and size > _SMALL_BODY:
                        raise Refusal(429, "Too many large requests at once: try again shortly.")
        except TimeoutError:
            raise Refusal(408, f"The body did not arrive within {self._timeout:g} s.") from None
        except web.RequestPayloadError:
            raise Refusal(400, "The body is not encoded as its headers say.") from None


def _check_size(size: int) -> None:
    if size > MAX_BODY:
        raise Refusal(413, f"A body may hold {MAX_BODY >> 20} MiB: send it in parts.")


async def _response_or_refusal(handler: Handler, request: web.Request) -> web.StreamResponse:
    try:
        return await handler(request)
    except Exception as error:
        refusal = as_refusal(error)
        return json_response(refusal.envelope, refusal.code, refusal.headers)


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
