"""Live history, in Redis."""

import hashlib
import logging
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orjson
import redis
from redis.exceptions import ClusterDownError, MovedError

from ....schemas.environment import public_url
from ....schemas.errors import UserError
from ....schemas.settings import Settings
from ..redis_client import connect, key_prefix, reporting_failure
from .entries import Author, Entry
from .record import WINDOWS_KEPT, Pruning
from .redis_codec import FORMAT, LogCache, as_json, pack, unpack
from .store import EntryLog, HistoryUnavailable

log = logging.getLogger(__name__)


class RedisStore:
    def __init__(self, settings: Settings) -> None:
        self.address = public_url(settings.redis.url)
        self.client: Any = connect(settings)
        self._settings = settings
        self._prefix = key_prefix(settings).encode()
        self._ttl = math.ceil(WINDOWS_KEPT * settings.escalation.window)
        self._cache = LogCache()
        self._script = self.client.register_script(
            Path(__file__).with_name("append_and_read.lua").read_text()
        )

    def append_and_read(
        self, additions: Mapping[Author, Sequence[Entry]], prunings: Mapping[Author, Pruning]
    ) -> dict[Author, EntryLog]:
        authors = [*additions, *prunings]
        keys = [*map(self._key, authors)]
        job = {
            "format": FORMAT,
            "ttl": str(self._ttl),
            "reads": len(additions),
            "prunings": [
                {"key": key, "floor": repr(floor), "fields": [f"e:{id}" for id in ids]}
                for key, (ids, floor) in enumerate(prunings.values(), len(additions) + 1)
            ],
            "additions": [
                {"key": key, "author": as_json(author), "entries": [*map(pack, entries)]}
                for key, (author, entries) in enumerate(additions.items(), 1)
                if entries
            ],
        }
        with self._reporting_failure():
            found = self._script(keys, [orjson.dumps(job)])
        logs = {
            authors[index - 1]: self._cache.unpack(keys[index - 1], lines, added)
            for index, added, lines in found
        }
        return {author: found for author, found in logs.items() if found.entries}

    def records(self, author_id: str | None = None) -> Iterator[tuple[Author, EntryLog]]:
        """One author's records in every community, or everybody's."""
        with self._reporting_failure():
            for key in self._keys(author_id):
                if b"author" in (fields := self.client.hgetall(key)):
                    yield Author(*orjson.loads(fields[b"author"])), unpack(fields)

    def forget(self, author_id: str) -> int:
        """Erases an author's records, and returns how many there were.

        Only a time stays, under a hashed key, to keep redelivered strikes from coming back.
        """
        with self._reporting_failure():
            keys = self._keys(author_id)
            erased = sum(self.client.hexists(key, "author") for key in keys)
            with self.client.pipeline() as transaction:
                for key in keys | {self._key(Author(author_id))}:
                    transaction.delete(key)
                    transaction.hset(key, mapping={"format": FORMAT, "erased": time.time()})
                    transaction.expire(key, self._ttl)
                transaction.execute()
        return erased

    def close(self) -> None:
        self.client.close()

    def check(self) -> list[str]:
        """Raises if this Redis cannot serve. Returns the ways in which it may lose history."""
        self.append_and_read({Author(""): []}, {})
        with self._reporting_failure():
            try:
                info = self.client.info()
            except redis.ResponseError:
                return ["cannot tell whether it persists or evicts: INFO is not allowed"]
        if info.get("role") == "slave":
            raise HistoryUnavailable(f"Redis at {self.address} is a replica: name its primary")
        risks = []
        if info.get("maxmemory") and info.get("maxmemory_policy") != "noeviction":
            risks.append("may evict records: set maxmemory-policy to noeviction")
        if not info.get("aof_enabled"):
            risks.append("does not persist each write: set appendonly to yes")
        if info.get("cluster_enabled"):
            raise UserError(self._cluster_refusal)
        return risks

    @property
    def _cluster_refusal(self) -> str:
        return (
            f"Redis at {self.address} is a cluster, which cannot write a batch in one atomic step: "
            "point DOUSE_REDIS__URL at a single primary"
        )

    def _key(self, author: Author) -> bytes:
        key = self._prefix + _hashed(author.id)
        return key + b":" + _hashed(author.community) if author.community else key

    def _keys(self, author_id: str | None) -> set[bytes]:
        # Other keys share the prefix, but only a record's goes on with 32 hex digits.
        any_author = self._prefix + b"[0-9a-f]" * 32
        start = any_author if author_id is None else self._key(Author(author_id))
        return set(self.client.scan_iter(match=start + b"*", count=10_000))

    @contextmanager
    def _reporting_failure(self) -> Iterator[None]:
        with reporting_failure(self.client, self._settings):
            try:
                yield
            except (MovedError, ClusterDownError):
                raise UserError(self._cluster_refusal) from None


def open_store(settings: Settings) -> RedisStore:
    """For a door that is starting: a Redis that cannot serve stops it, unless Redis is optional."""
    store = RedisStore(settings)
    try:
        for risk in store.check():
            log.warning("Redis at %s %s", store.address, risk)
    except HistoryUnavailable as error:
        if not settings.redis.optional:
            raise
        log.warning("starting without history: %s", error)
    return store


def open_store_if_set(settings: Settings) -> RedisStore | None:
    """For a door that can do without Redis, and so does not assume one on localhost."""
    return open_store(settings) if "url" in settings.redis.model_fields_set else None


def _hashed(name: str) -> bytes:
    return hashlib.sha256(name.encode()).hexdigest()[:32].encode()
