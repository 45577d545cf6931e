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
        return sorted(name.decode() for name in self._call("hkeys", "tokens"))

    def open_session(self, token: str) -> str | None:
        signed = _hash(token)
        for name, stored in self._call("hgetall", "tokens").items():
            digest, key = stored.decode().split()
            if hmac.compare_digest(digest, _hash(signed)):
                return f"{name.hex()}.{URLSafeTimedSerializer(key).dumps(signed)}"
        return None

    def moderator_of(self, session: str) -> str | None:
        """A session starts with its moderator's name, so that only one key need be tried."""
        name, _, signature = session.partition(".")
        with suppress(BadData, ValueError):
            if stored := self._call("hget", "tokens", moderator := bytes.fromhex(name).decode()):
                digest, key = stored.decode().split()
                signed = URLSafeTimedSerializer(key).loads(signature, SESSION_SECONDS)
                return moderator if hmac.compare_digest(digest, _hash(str(signed))) else None
        return None


def is_name(moderator: str) -> bool:
    return 0 < len(moderator) <= 200 and moderator.isprintable() and moderator == moderator.strip()


def _hash(secret: str) -> str:
    return sha256(secret.encode()).hexdigest()
