"""Which path leads where, and which need the key."""

from collections.abc import Sequence

from aiohttp import web
from aiohttp.typedefs import Handler

from ..core.moderator import Moderator
from .access import Access
from .perspective.analyzer import Analyzer
from .perspective.batch import BatchEndpoint
from .perspective.discovery import discovery_document
from .perspective.feedback import Feedback
from .refusals import Refusal
from .scoring import Scoring
from .traffic import Endpoint, Traffic, json_response
from .v1.author_records import Records
from .v1.moderation import Moderation
from .v1.openapi import openapi_document


def application(
    moderator: Moderator,
    records: Records | None,
    access: Access,
    probes: Sequence[web.RouteDef],
    traffic: Traffic,
) -> web.Application:
    settings = moderator.settings.http
    scoring = Scoring(moderator)
    moderation = Moderation(moderator, scoring, records)
    perspective: dict[str, Endpoint] = {
        "/v1alpha1/comments:analyze": Analyzer(scoring, moderator.scorer, settings).analyze,
        "/v1alpha1/comments:suggestscore": Feedback(
            scoring, moderator.scorer.primary, settings
        ).suggest,
    }
    endpoints: dict[str, Endpoint] = {
        "/v1/moderate": moderation.moderate,
        "/v1/decisions": moderation.decide,
    }
    endpoints |= perspective
    cross_origin = {*endpoints, "/batch", "/$discovery/rest"}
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
        if request.method == "OPTIONS" and request.path in cross_origin:
            return web.Response(status=204)
        if request.path in (*endpoints, "/batch"):
            refusal = Refusal(405, "Use POST.")
            refusal.headers = {"Allow": "POST"}
            raise refusal
        raise Refusal(404, f"No such route. POST to one of {', '.join(endpoints)}.")

    async def allow_origin(request: web.Request, response: web.StreamResponse) -> None:
        if request.path in cross_origin:
            response.headers.update(access.cors_headers(request))

    app = web.Application()
    if settings.origins:
        app.on_response_prepare.append(allow_origin)
    batch = traffic.with_body(BatchEndpoint(perspective, access).answer)
    app.router.add_post("/batch", traffic.answered("/batch", batch))
    for path, endpoint in endpoints.items():
        app.router.add_post(path, traffic.answered(path, guarded(traffic.posted_to(endpoint))))
    pages = {probe.path: probe.handler for probe in probes}
    pages["/metrics"] = guarded(pages["/metrics"])
    pages |= {"/openapi.json": describe, "/$discovery/rest": discover}
    for path, handler in pages.items():
        app.router.add_get(path, traffic.answered(path, handler))
    app.router.add_route("*", "/{path:.*}", traffic.answered("other", miss))
    return app
