"""Which path leads where, and which need the key."""

from collections.abc import Sequence

from aiohttp import web
from aiohttp.typedefs import Handler

from ..core.moderator import Moderator
from .access import Access
from .errors import Refusal
from .perspective.analyzer import Analyzer
from .perspective.discovery import discovery_document
from .perspective.feedback import Feedback
from .scoring import Scoring
from .traffic import Endpoint, Traffic, json_response
from .v1.history import Records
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
    feedback = Feedback(scoring, moderator.scorer.primary, settings.feedback_file)
    endpoints: dict[str, Endpoint] = {
        "/v1/moderate": moderation.moderate,
        "/v1/decisions": moderation.decide,
        "/v1alpha1/comments:analyze": Analyzer(scoring, moderator.scorer).analyze,
        "/v1alpha1/comments:suggestscore": feedback.suggest,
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
