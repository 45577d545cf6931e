"""The connection to the configured Redis, for all that douse keeps there.

Keys start with `key_prefix`. So that a cluster can serve them, the keys of one script or
transaction must all be declared and share a `{hash tag}`.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from ...schemas.environment import public_url
from ...schemas.errors import UserError
from ...schemas.settings import Settings
from .history.store import HistoryUnavailable


def key_prefix(settings: Settings) -> str:
    return f"douse:{settings.namespace}:"


def connect(settings: Settings) -> redis.Redis:
    """A client that connects on first use, and answers in bytes."""
    try:
        client = redis.Redis.from_url(
            settings.redis.url.get_secret_value(),
            socket_timeout=settings.redis.timeout,
            socket_connect_timeout=settings.redis.timeout,
            # One retry replaces a connection that went stale. Callers decide about the rest.
            retry=Retry(NoBackoff(), 1, (redis.ConnectionError,)),
            protocol=2,
        )
        client.connection_pool.make_connection()  # Only this reads the URL's options.
    except (ValueError, TypeError):
        raise UserError(
            "DOUSE_REDIS__URL cannot be read: check its port and options (those for TLS need "
            "rediss://), and percent-encode its password"
        ) from None
    return client


@contextmanager
def reporting_failure(client: redis.Redis, settings: Settings) -> Iterator[None]:
    """Turns the client's failures into HistoryUnavailable."""
    try:
        yield
    except (redis.RedisError, OSError) as error:
        # After a failover, the open connection leads to a replica. A new one finds the primary.
        client.connection_pool.disconnect(inuse_connections=False)
        address = public_url(settings.redis.url)
        raise HistoryUnavailable(f"Redis at {address} (DOUSE_REDIS__URL): {error}") from None
