"""The server's life from start-up to SIGTERM."""

import asyncio
import gc
import logging
import signal

import uvloop
from aiohttp import web
from aiohttp.http import HttpProcessingError

from ...schemas.errors import UserError
from ...schemas.settings import Settings
from ..core.fallback import FallbackScorer
from ..core.history.redis_store import open_store_if_set
from ..core.moderator import Moderator
from ..observe.probes import probe_routes, serve_probes
from ..process import configure_torch
from .access import Access
from .desk.pages import DeskPages
from .routes import application
from .traffic import Traffic
from .v1.author_records import Records

log = logging.getLogger(__name__)

_DRAIN_SECONDS = 7.0


def run(settings: Settings, scorer: FallbackScorer | None = None) -> None:
    """Answers requests until SIGTERM or SIGINT."""
    access = Access(settings.http)
    if not (store := open_store_if_set(settings)):
        if settings.desk.enabled:
            raise UserError("the desk keeps its queue in Redis: set DOUSE_REDIS__URL")
        log.info("DOUSE_REDIS__URL is not set, so verdicts rest on scores alone")
    configure_torch(settings)
    moderator = Moderator(settings, store, scorer)
    moderator.scorer.warm_up()
    uvloop.run(_serve(moderator, Records(moderator) if store else None, access))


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
    app = application(moderator, records, access, probes, traffic)
    if moderator.queue:
        DeskPages(moderator, moderator.queue, access).mount(app, traffic)
    runner = web.AppRunner(
        app,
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
