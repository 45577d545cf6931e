"""Runs a Lua script over many keys, wherever they live, and can wait for replicas."""

from collections.abc import Callable, Sequence
from hashlib import sha1
from typing import Any

import redis
from more_itertools import map_reduce
from redis.crc import key_slot
from redis.exceptions import AskError, ClusterCrossSlotError, MovedError, NoScriptError

from ...schemas.errors import UserError
from ...schemas.settings import Settings
from .redis_client import LazyCluster, replicas_needed, reporting_failure

_Call = tuple[Sequence[bytes], bytes]
"""Its keys and its argument."""


class ScriptRunner:
    """Raises HistoryUnavailable, perhaps after a call took effect: scripts must be idempotent."""

    def __init__(self, client: redis.Redis, settings: Settings) -> None:
        self._client: Any = client
        self._settings = settings
        self._replicas = replicas_needed(settings)
        self._clustered = isinstance(client, LazyCluster)

    def run(
        self,
        script: bytes,
        keys: Sequence[bytes],
        argument_for: Callable[[Sequence[bytes]], bytes],
        *,
        durable: bool = False,
    ) -> list[tuple[Sequence[bytes], Any]]:
        """Makes one call with all the keys or, in a cluster, one for each slot.

        Returns each call's keys and reply, after one round trip to each primary. With `durable`,
        replicas have confirmed the writes by then.
        """
        with reporting_failure(self._client, self._settings):
            groups = map_reduce(keys, key_slot).values() if self._clustered else [keys]
            results: list[tuple[Sequence[bytes], Any]] = []
            for primary, its in map_reduce(groups, lambda g: self._primary_of(g[0])).items():
                calls = [(group, argument_for(group)) for group in its]
                results += zip(its, self._send(primary, script, calls, durable), strict=True)
            return results

    def wait_for_replicas(self, pipeline: Any) -> list[Any]:
        """Executes a primary's pipeline, then WAIT, which covers only that connection's writes."""
        if not self._replicas:
            return pipeline.execute(raise_on_error=False)
        # Half the timeout, so that WAIT gives up before the socket does.
        pipeline.wait(self._replicas, max(1, round(500 * self._settings.redis.timeout)))
        *replies, confirmed = pipeline.execute(raise_on_error=False)
        if isinstance(confirmed, Exception):
            raise confirmed
        if confirmed < self._replicas:
            raise redis.RedisError(
                f"{confirmed} of a primary's replicas answered, and {self._replicas} must confirm "
                "each write: bring one up, or lower DOUSE_REDIS__REPLICAS"
            )
        return replies

    def _primary_of(self, key: bytes) -> redis.Redis:
        if not self._clustered:
            return self._client
        return self._client.get_redis_connection(self._client.get_node_from_key(key))

    def _send(
        self,
        primary: redis.Redis,
        script: bytes,
        calls: Sequence[_Call],
        durable: bool,
        *,
        load: bool = False,
        asking: bool = False,
    ) -> list[Any]:
        pipeline, digest = primary.pipeline(transaction=False), sha1(script).hexdigest()
        if load:
            pipeline.script_load(script)
        if asking:
            pipeline.execute_command("ASKING")
        for keys, argument in calls:
            pipeline.evalsha(digest, len(keys), *keys, argument)
        replies = self.wait_for_replicas(pipeline) if durable else pipeline.execute(False)
        replies = replies[-len(calls) :]
        if not load and any(isinstance(reply, NoScriptError) for reply in replies):
            return self._send(primary, script, calls, durable, load=True)
        for index, reply in enumerate(replies):
            if isinstance(reply, AskError | ClusterCrossSlotError) and not self._clustered:
                raise UserError("DOUSE_REDIS__URL names a cluster: start it with redis+cluster://")
            if isinstance(reply, AskError) and not asking:
                # Its slot is moving, or has moved, to another primary.
                self._client.stale |= isinstance(reply, MovedError)
                if node := self._client.get_node(reply.host, reply.port):
                    other, call = self._client.get_redis_connection(node), [calls[index]]
                    [reply] = self._send(other, script, call, durable, load=True, asking=True)
                    replies[index] = reply
            if isinstance(reply, Exception):
                raise reply
        return replies
