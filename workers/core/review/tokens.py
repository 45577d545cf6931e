"""The tokens by which moderators sign in. Redis holds only their digests."""

import secrets
from hashlib import sha256

from .keys import DeskKeys


class Tokens(DeskKeys):
    def issue(self, moderator: str) -> str:
        """A new token, in place of any that they had."""
        token = secrets.token_urlsafe(32)
        self._call("hset", "tokens", moderator, token_digest(token))
        return token

    def revoke(self, moderator: str) -> bool:
        return bool(self._call("hdel", "tokens", moderator))

    def digests(self) -> dict[str, bytes]:
        """By moderator."""
        found = self._call("hgetall", "tokens")
        return {moderator.decode(): digest for moderator, digest in found.items()}


def is_name(moderator: str) -> bool:
    return 0 < len(moderator) <= 200 and moderator.isprintable() and moderator == moderator.strip()


def token_digest(token: str) -> bytes:
    return sha256(token.encode()).hexdigest().encode()
