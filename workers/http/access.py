"""Who may call."""

import hmac
from hashlib import sha256
from ipaddress import ip_address

from aiohttp import web

from ...schemas.errors import UserError
from ...schemas.settings import Http
from .refusals import Refusal


class Access:
    def __init__(self, settings: Http) -> None:
        # A key read from a file usually ends in a newline, which no header can carry.
        key = settings.api_key.get_secret_value().strip() if settings.api_key else ""
        if not key and not _is_loopback(settings.host):
            raise UserError(
                f"{settings.host} is not a loopback address, so it needs a key: "
                "set DOUSE_HTTP__API_KEY"
            )
        self._digest = _digest(key) if key else None
        self._origins = frozenset(settings.origins.split(",") if settings.origins else ())

    def check(self, request: web.Request, *more_keys: str | None) -> None:
        if self._digest is None:
            # Any page that the user visits can make their browser post to a loopback address.
            if "Origin" in request.headers and request.headers["Origin"] not in self._origins:
                raise Refusal(
                    403,
                    "Calls from a browser need a key or a listed origin: set DOUSE_HTTP__API_KEY "
                    "or DOUSE_HTTP__ORIGINS.",
                )
            return
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        keys = [request.query.get("key"), request.headers.get("X-Goog-Api-Key"), *more_keys]
        keys.append(token.strip() if scheme.lower() == "bearer" else None)
        if not any(hmac.compare_digest(_digest(key), self._digest) for key in keys if key):
            raise Refusal(401, "The API key is missing or wrong: send ?key= or a bearer token.")

    def cors_headers(self, request: web.Request) -> dict[str, str]:
        """What lets a page of a listed origin make this request and read its answer."""
        if (origin := request.headers.get("Origin", "")) not in self._origins:
            return {"Vary": "Origin"} if self._origins else {}
        return {
            "Vary": "Origin",
            "Access-Control-Allow-Origin": origin,
            "Access-Control-Allow-Methods": "GET, POST",
            "Access-Control-Allow-Headers": "Authorization, *",
            "Access-Control-Max-Age": "3600",
        }


def _digest(key: str) -> bytes:
    """Digests are all one length, so comparing them does not give away the key's.

    A query string turns the plus signs of a pasted base64 key into spaces.
    """
    return sha256(key.replace(" ", "+").encode(errors="surrogatepass")).digest()


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
