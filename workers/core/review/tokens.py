"""The tokens by which moderators sign in, and the sessions that they open."""

import hmac
import secrets
from contextlib import suppress
from hashlib import sha256

from itsdangerous import BadData, URLSafeTimedSerializer

from .keys import DeskKeys

SESSION_SECONDS = 12 * 3600


class SignInTokens(DeskKeys):
    """A session is a token's hash, signed and dated. Redis has the signing key and a hash of that
    hash, so a copy of Redis cannot open a session, and a stolen session cannot be renewed.
    """

    def issue(self, moderator: str) -> str:
        """A new token, in place of any that they had."""
        token = secrets.token_urlsafe(32)
        self._call("hset", "tokens", moderator, f"{_hash(_hash(token))} {secrets.token_hex()}")
        return token

    def revoke(self, moderator: str) -> bool:
        return bool(self._call("hdel", "tokens", moderator))

    def names(self) -> list[str]:
        return sorted(name for name, _, _ in self._stored())

    def open_session(self, token: str) -> str | None:
        for _, digest, key in self._stored():
            if hmac.compare_digest(digest, _hash(_hash(token))):
                return URLSafeTimedSerializer(key).dumps(_hash(token))
        return None

    def moderator_of(self, session: str) -> str | None:
        for name, digest, key in self._stored():
            with suppress(BadData):
                signed = URLSafeTimedSerializer(key).loads(session, SESSION_SECONDS)
                return name if hmac.compare_digest(digest, _hash(str(signed))) else None
        return None

    def _stored(self) -> list[list[str]]:
        found = self._call("hgetall", "tokens")
        return [[name.decode(), *value.decode().split()] for name, value in found.items()]


def is_name(moderator: str) -> bool:
    return 0 < len(moderator) <= 200 and moderator.isprintable() and moderator == moderator.strip()


def _hash(secret: str) -> str:
    return sha256(secret.encode()).hexdigest()
