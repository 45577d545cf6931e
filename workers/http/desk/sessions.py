"""Which moderator a request comes from."""

import hmac
from contextlib import suppress
from ipaddress import ip_address, ip_network

from aiohttp import web
from itsdangerous import BadData, URLSafeTimedSerializer

from ....schemas.settings import Desk
from ...core.review.tokens import Tokens, is_name, token_digest
from ..errors import Refusal

COOKIE = "douse_desk"
_SESSION_SECONDS = 12 * 3600


class Sessions:
    """A cookie is signed with its moderator's token digest, so it ends when that is revoked."""

    def __init__(self, tokens: Tokens, settings: Desk) -> None:
        self._tokens = tokens
        self._header = settings.proxy_header or ""
        addresses = settings.proxy_addresses
        self._proxies = [*map(ip_network, addresses.split(","))] if addresses else []

    def moderator(self, request: web.Request) -> str | None:
        named = request.headers.getall(self._header, [])
        if named and any(ip_address(request.remote or "") in proxy for proxy in self._proxies):
            # A second header may be the client's own, which the proxy failed to remove.
            return named[0] if len(named) == 1 and is_name(named[0]) else None
        if (cookie := request.cookies.get(COOKIE)) and cookie.isascii():
            for name, digest in self._tokens.digests().items():
                with suppress(BadData):
                    _signer(digest).loads(cookie, _SESSION_SECONDS)
                    return name
        return None

    def sign_in(self, request: web.Request, token: str) -> web.Response:
        for name, digest in self._tokens.digests().items():
            if hmac.compare_digest(digest, token_digest(token.strip())):
                response = web.json_response({})
                response.set_cookie(
                    COOKIE,
                    _signer(digest).dumps(name),
                    path="/desk",
                    httponly=True,
                    samesite="Lax",
                    secure=request.headers.get("Origin", "").startswith("https:"),
                )
                return response
        raise Refusal(401, "That token is wrong, or has been revoked.")


def refuse_other_sites(request: web.Request) -> None:
    """Another site's page cannot send this header without a preflight, which is never granted."""
    site = request.headers.get("Sec-Fetch-Site", "same-origin")
    if "X-Desk" not in request.headers or site != "same-origin":
        raise Refusal(403, "Only the desk's own page may send this.")


def _signer(digest: bytes) -> URLSafeTimedSerializer:
    return URLSafeTimedSerializer(digest, COOKIE)
