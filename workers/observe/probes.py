"""/metrics, /healthz and /readyz."""

from collections.abc import Callable

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from ...schemas.errors import UserError
from ...schemas.settings import Metrics
from .metrics import REGISTRY


def probe_routes(alive: Callable[[], bool], ready: Callable[[], bool]) -> list[web.RouteDef]:
    def probe(path: str, check: Callable[[], bool]) -> web.RouteDef:
        async def answer(_: web.Request) -> web.Response:
            return web.Response(text="ok\n") if check() else web.Response(status=503, text="no\n")

        return web.get(path, answer)

    async def scrape(_: web.Request) -> web.Response:
        return web.Response(
            body=generate_latest(REGISTRY), headers={"Content-Type": CONTENT_TYPE_LATEST}
        )

    return [web.get("/metrics", scrape), probe("/healthz", alive), probe("/readyz", ready)]


async def serve_probes(settings: Metrics, routes: list[web.RouteDef]) -> None:
    """Serves them on a port of their own, if one is set, for as long as the loop runs."""
    if settings.port is None:
        return
    app = web.Application()
    app.add_routes(routes)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    try:
        await web.TCPSite(runner, settings.host, settings.port).start()
    except OSError as error:
        raise UserError(f"DOUSE_METRICS__PORT: {error.strerror}") from None
