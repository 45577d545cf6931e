"""Which moderator a request comes from."""

from ipaddress import ip_address, ip_network

from aiohttp import web

from ....schemas.settings import Desk
from ...core.review.tokens import SignInTokens, is_name
from ..refusals import Refusal

COOKIE = "douse_desk"


class Sessions:
    def __init__(self, tokens: SignInTokens, settings: Desk) -> None:
        self._tokens = tokens
        self._header = settings.proxy_header or ""
        addresses = settings.proxy_addresses
        self._proxies = [*map(ip_network, addresses.split(","))] if addresses else []

    def moderator(self, request: web.Request) -> str | None:
        named = request.headers.getall(self._header, [])
        if named and any(ip_address(request.remote or "") in proxy for proxy in self._proxies):
            # A second header may be the client's own, which the proxy failed to remove.
            return named[0] if len(named) == 1 and is_name(named[0]) else None
        cookie = request.cookies.get(COOKIE)
        return self._tokens.moderator_of(cookie) if cookie and cookie.isascii() else None

    def sign_in(self, request: web.Request, token: str) -> web.Response:
        if not (session := self._tokens.open_session(token.strip())):
            raise Refusal(401, "That token is wrong, or has been revoked.")
        response = web.json_response({})
        tls = request.headers.get("Origin", "").startswith("https:")
        response.set_cookie(
            COOKIE, session, path="/desk", httponly=True, samesite="Lax", secure=tls
        )
        return response


def refuse_other_sites(request: web.Request) -> None:
    """Another site's page cannot send this header without a preflight, which is never granted."""
    site = request.headers.get("Sec-Fetch-Site", "same-origin")
    if "X-Desk" not in request.headers or site != "same-origin":
        raise Refusal(403, "Only the desk's own page may send this.")
