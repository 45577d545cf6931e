"""The routes, and the server's life from start-up to SIGTERM."""

import asyncio
import gc
import logging
import signal
from collections.abc import Callable, Sequence

import uvloop
from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler

from ...schemas.errors import UserError
from ...schemas.settings import Settings
from ..history.redis_store import RedisStore, open_store
from ..history.store import Store
from ..moderator import Moderator
from ..observe.probes import probe_routes, serve_probes
from .access import Access
from .errors import Refusal
from .exchange import Endpoint, Traffic, json_response
from .moderation import Moderation
from .openapi import openapi_document
from .perspective.analyzer import Analyzer
from .perspective.discovery import discovery_document
from .perspective.feedback import Feedback
from .records import Records
from .scoring import Scoring

log = logging.getLogger(__name__)

_DRAIN_SECONDS = 7.0


def run(
    settings: Settings,
    make_moderator: Callable[[Settings, Store | None], Moderator] = Moderator.from_settings,
) -> None:
    """Answers requests until SIGTERM or SIGINT."""
    access = Access(settings.http)
    store = _store_if_set(settings)
    moderator = make_moderator(settings, store)
    uvloop.run(_serve(moderator, Records(moderator) if store else None, access))


def _store_if_set(settings: Settings) -> RedisStore | None:
    if "url" not in settings.redis.model_fields_set:
        log.info("DOUSE_REDIS__URL is not set, so verdicts rest on scores alone")
        return None
    return open_store(settings)


async def _serve(moderator: Moderator, records: Records | None, access: Access) -> None:
    settings = moderator.settings.http
    stopping = asyncio.Event()
    loop = asyncio.get_running_loop()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stopping.set)
    # Neither probe asks Redis: Perspective's calls go on without it.
    probes = probe_routes(alive=lambda: True, ready=lambda: not stopping.is_set())
    traffic = Traffic(settings.timeout)
    logging.getLogger("aiohttp.server").addFilter(_is_our_fault)
    runner = web.AppRunner(
        _application(moderator, records, access, probes, traffic),
        access_log=None,  # A request's line may hold the key.
        handler_cancellation=True,
        keepalive_timeout=settings.idle_timeout,
        lingering_time=settings.timeout,
        shutdown_timeout=0.1,  # It follows the drain.
    )
    await runner.setup()
    site = web.TCPSite(runner, settings.host, settings.port, backlog=1024)
    try:
        await site.start()
    except OSError as error:
        raise UserError(
            f"cannot listen on {settings.host} port {settings.port}: {error.strerror}"
        ) from None
    await serve_probes(moderator.settings.metrics, probes)
    gc.freeze()  # Or each full collection would stall requests to walk all of torch's objects.
    host, port = runner.addresses[0][:2]
    address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    log.info("serving %s on http://%s", moderator.scorer.primary.name, address)
    await stopping.wait()
    log.info("stopping")
    await site.stop()
    await traffic.drain(_DRAIN_SECONDS)
    await runner.cleanup()


def _is_our_fault(record: logging.LogRecord) -> bool:
    """aiohttp logs a traceback for each malformed request, which has had its 400."""
    error = record.exc_info and record.exc_info[1]
    return not isinstance(error, HttpProcessingError | web.RequestPayloadError)


def _application(
    moderator: Moderator,
    records: Records | None,
    access: Access,
    probes: Sequence[web.RouteDef],
    traffic: Traffic,
) -> web.Application:
    settings = moderator.settings.http
    scoring = Scoring(moderator)
    moderation = Moderation(moderator.settings, scoring, records)
    endpoints: dict[str, Endpoint] = {
        "/v1/moderate": moderation.moderate,
        "/v1/decisions": moderation.decide,
        "/v1alpha1/comments:analyze": Analyzer(scoring, moderator.scorer.primary.labels).analyze,
        "/v1alpha1/comments:suggestscore": Feedback(scoring, settings.feedback_file).suggest,
    }
    openapi = openapi_document()

    def guarded(handler: Handler) -> Handler:
        async def handle(request: web.Request) -> web.StreamResponse:
            access.check(request)
            return await handler(request)

        return handle

    async def describe(_: web.Request) -> web.Response:
        return json_response(openapi)

    async def discover(request: web.Request) -> web.Response:
        if not request.host.isascii():
            raise Refusal(400, "The Host header is not ASCII.")
        # Behind a proxy that ends TLS, an http:// root would have clients send their key in clear.
        secure = request.headers.get("X-Forwarded-Proto", "").startswith("https")
        return json_response(discovery_document(f"http{'s' * secure}://{request.host}/"))

    async def miss(request: web.Request) -> web.Response:
        if request.path in endpoints:
            refusal = Refusal(405, "Use POST.")
            refusal.headers = {"Allow": "POST"}
            raise refusal
        raise Refusal(404, f"No such route. POST to one of {', '.join(endpoints)}.")

    app = web.Application()
    for path, endpoint in endpoints.items():
        app.router.add_post(path, traffic.answered(path, guarded(traffic.posted_to(endpoint))))
    pages = {probe.path: probe.handler for probe in probes}
    pages["/metrics"] = guarded(pages["/metrics"])
    pages |= {"/openapi.json": describe, "/$discovery/rest": discover}
    for path, handler in pages.items():
        app.router.add_get(path, traffic.answered(path, handler))
    app.router.add_route("*", "/{path:.*}", traffic.answered("other", miss))
    return app
