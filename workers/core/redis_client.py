"""The connection to the configured Redis: one server, a primary under Sentinel, or a cluster.

Keys start with `key_prefix`. So that a cluster can serve them, the keys of one script or
transaction must all be declared and share a `{hash tag}`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock
from typing import Any, cast
from urllib.parse import unquote, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.cluster import ClusterNode, RedisCluster
from redis.connection import parse_url
from redis.exceptions import RedisClusterException
from redis.retry import Retry

from ...schemas.environment import public_url
from ...schemas.errors import UserError
from ...schemas.settings import Settings
from .history.store import HistoryUnavailable


class LazyCluster:
    """A RedisCluster that, like redis-py's other clients, does not connect until it is used."""

    def __init__(self, nodes: list[tuple[str, int]], options: dict[str, Any]) -> None:
        self.stale = False
        """Set it to have the slots looked up again."""
        self._nodes, self._options = nodes, options
        self._cluster: RedisCluster | None = None
        self._lock = Lock()

    def __getattr__(self, name: str) -> Any:
        with self._lock:
            if self._cluster is None:
                self._cluster = RedisCluster(
                    startup_nodes=[ClusterNode(*node) for node in self._nodes],
                    dynamic_startup_nodes=False,  # Host names outlive the addresses behind them.
                    **self._options,
                )
            elif self.stale:
                self._cluster.nodes_manager.initialize()
            self.stale = False
        return getattr(self._cluster, name)

    def close(self) -> None:
        if self._cluster:
            self._cluster.close()


def key_prefix(settings: Settings) -> str:
    return f"douse:{settings.namespace}:"


def replicas_needed(settings: Settings) -> int:
    """How many must confirm a write. Where a replica can be promoted, the default is one."""
    if settings.redis.replicas is not None:
        return settings.redis.replicas
    return int("+" in settings.redis.url.get_secret_value().partition(":")[0])


def connect(settings: Settings) -> redis.Redis:
    """A client that connects on first use, and answers in bytes."""
    url = settings.redis.url.get_secret_value()
    options: dict[str, Any] = {
        "socket_timeout": settings.redis.timeout,
        "socket_connect_timeout": settings.redis.timeout,
        # One retry replaces a connection that went stale. Callers decide about the rest.
        "retry": Retry(NoBackoff(), 1, (redis.ConnectionError,)),
        "protocol": 2,
    }
    try:
        match url.partition(":")[0].partition("+")[2]:
            case "sentinel":
                return _sentinel(url, options)
            case "cluster":
                return _cluster(url, options)
        client = redis.Redis.from_url(url, **options)
        client.connection_pool.make_connection()  # Only this reads the URL's options.
        return client
    except (ValueError, TypeError, redis.RedisError):
        raise UserError(
            "DOUSE_REDIS__URL cannot be read: check its port and options (those for TLS need "
            "rediss://), and percent-encode its password"
        ) from None


@contextmanager
def reporting_failure(client: redis.Redis, settings: Settings) -> Iterator[None]:
    """Turns the client's failures into HistoryUnavailable."""
    try:
        yield
    except (redis.RedisError, RedisClusterException, OSError) as error:
        # After a failover, the open connections lead to a former primary.
        if isinstance(client, LazyCluster):
            client.stale = True
        else:
            client.connection_pool.disconnect(inuse_connections=False)
        address = public_url(settings.redis.url)
        raise HistoryUnavailable(f"Redis at {address} (DOUSE_REDIS__URL): {error}") from None


def primaries(client: redis.Redis) -> list[redis.Redis]:
    """A client for each server that takes writes."""
    if isinstance(client, LazyCluster):
        return [client.get_redis_connection(node) for node in client.get_primaries()]
    return [client]


def _sentinel(url: str, options: dict[str, Any]) -> redis.Redis:
    nodes, path, given = _split(url, 26379)
    name, _, database = path.partition("/")
    if not name:
        raise UserError("DOUSE_REDIS__URL needs the primary's name: redis+sentinel://HOSTS/NAME")
    logins = {key: given.pop(f"sentinel_{key}", None) for key in ("username", "password")}
    options |= given
    transport = {key: options[key] for key in options if key.startswith(("ssl", "socket_", "prot"))}
    sentinel = redis.Sentinel(nodes, sentinel_kwargs=transport | logins)
    options.setdefault("db", int(database or 0))
    client = sentinel.master_for(unquote(name), **options)
    client.connection_pool.make_connection()
    return client


def _cluster(url: str, options: dict[str, Any]) -> redis.Redis:
    nodes, path, given = _split(url, 6379)
    if path not in ("", "0") or given.pop("db", 0):
        raise UserError("DOUSE_REDIS__URL names a database, but a cluster has only database 0")
    # RedisCluster ignores options that it does not know. A connection refuses them.
    kind = redis.SSLConnection if "ssl" in given else redis.Connection
    kind(**{key: value for key, value in given.items() if key != "ssl"})
    return cast(redis.Redis, LazyCluster(nodes, options | given))


def _split(url: str, default_port: int) -> tuple[list[tuple[str, int]], str, dict[str, Any]]:
    """The nodes, path and options of SCHEME://USER:PASSWORD@HOST:PORT,HOST:PORT/PATH?OPTIONS."""
    parts = urlsplit(url.replace("[", "%5B").replace("]", "%5D"))  # It expects one IPv6 address.
    login, _, hosts = parts.netloc.rpartition("@")
    nodes = [urlsplit(f"//{unquote(host)}") for host in hosts.split(",")]
    if not all(node.hostname for node in nodes):
        raise ValueError("no host")
    options: dict[str, Any] = parse_url(f"redis://{login}@?{parts.query}")
    if parts.scheme.startswith("rediss"):
        options["ssl"] = True
    addresses = [(node.hostname or "", node.port or default_port) for node in nodes]
    return addresses, parts.path.strip("/"), options
