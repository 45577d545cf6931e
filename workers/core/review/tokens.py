"""The tokens by which moderators sign in. Redis holds only their digests."""

import secrets
from hashlib import sha256

from .keys import DeskKeys


class Tokens(DeskKeys):
    def issue(self, moderator: str) -> str:
        """A new token, in place of any that they had."""
        token = secrets.token_urlsafe(32)
        with self._reporting_failure():
            self._client.hset(self._prefix + "tokens", moderator, token_digest(token))
        return token

    def revoke(self, moderator: str) -> bool:
        with self._reporting_failure():
            return bool(self._client.hdel(self._prefix + "tokens", moderator))

    def digests(self) -> dict[str, bytes]:
        """By moderator."""
        with self._reporting_failure():
            found = self._client.hgetall(self._prefix + "tokens")
        return {moderator.decode(): digest for moderator, digest in found.items()}


def is_name(moderator: str) -> bool:
    return 0 < len(moderator) <= 200 and moderator.isprintable() and moderator == moderator.strip()


def token_digest(token: str) -> bytes:
    return sha256(token.encode()).hexdigest().encode()
