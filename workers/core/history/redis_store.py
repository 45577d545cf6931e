"""Live history, in Redis."""

import hashlib
import logging
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import orjson
import redis
from more_itertools import constrained_batches

from ....schemas.environment import public_url
from ....schemas.settings import Settings
from ..redis_client import connect, key_prefix, primaries, reporting_failure
from ..redis_scripts import ScriptRunner
from .entries import Author, Entry
from .pruning import MAX_PRUNED, Pruning, retention_for
from .redis_codec import FORMAT, as_json, pack, unpack
from .store import EntryLog, HistoryUnavailable

log = logging.getLogger(__name__)

_APPEND_AND_READ, _PRUNE, _RETENTION = (
    Path(__file__).with_name(f"{name}.lua").read_bytes()
    for name in ("append_and_read", "prune", "retention")
)
_FORGET = b"""
for _, key in ipairs(KEYS) do
  local job = cjson.decode(ARGV[1])
  redis.call('DEL', key)
  redis.call('HSET', key, 'format', job.format, 'erased', job.time)
  redis.call('EXPIRE', key, job.ttl)
end
return 0
"""
_BUDGET = 10_000
"""Entries that one round trip reads or writes. It bounds memory, and how long Redis is busy."""
_ANY_HASH = b"[0-9a-f]" * 32


class RedisStore:
    def __init__(self, settings: Settings) -> None:
        self.address = public_url(settings.redis.url)
        self.client: Any = connect(settings)
        self._scripts = ScriptRunner(self.client, settings)
        self._reporting_failure = partial(reporting_failure, self.client, settings)
        self._prefix = key_prefix(settings).encode()
        self._own_retention = self._retention = retention_for(settings.escalation.window)

    def append_and_read(
        self, additions: Mapping[Author, Sequence[Entry]], prunings: Mapping[Author, Pruning]
    ) -> Iterator[tuple[Author, EntryLog]]:
        if prunings or any(additions.values()):
            self.claim_retention()
            self._prune(prunings)
        authors = {self._key(author): author for author in additions}
        entries = {key: new for key, author in authors.items() if (new := additions[author])}

        def argument(keys: Sequence[bytes], budget: float) -> bytes:
            packed = {
                key.decode(): {
                    "author": as_json(authors[key]),
                    "entries": [*map(pack, entries[key])],
                }
                for key in keys
                if key in entries
            }
            return self._job(budget=budget * len(keys), additions=packed)

        def run(keys: Sequence[bytes], budget: float) -> Iterator[tuple[Author, EntryLog]]:
            durable = not entries.keys().isdisjoint(keys)
            job = partial(argument, budget=budget / len(keys))
            for group, (found, left) in self._scripts.run(
                _APPEND_AND_READ, keys, job, durable=durable
            ):
                large.update((group[index - 1], size) for index, size in left)
                for index, added, ttl, lines in found:
                    flat = lines.split(b"\n")  # The hash's names and values in turn.
                    fields = dict(zip(flat[::2], flat[1::2], strict=False))
                    if fields and (read := unpack(fields, added)).entries:
                        read.retention = max(self._retention, ttl)
                        yield authors[group[index - 1]], read

        # Most records are small or absent. The rest are read in further calls, by their size.
        large: dict[bytes, int] = {}
        for keys in _chunks({key: 1 + len(entries.get(key, ())) for key in authors}):
            yield from run(keys, _BUDGET)
        for keys in _chunks(large):
            yield from run(keys, 1e15)

    def claim_retention(self) -> None:
        """Asks every process to keep what this one's window counts, and learns what they need."""
        own = b"%d" % self._own_retention
        [(_, self._retention)] = self._scripts.run(
            _RETENTION, [self._prefix + b"retention"], lambda _: own
        )

    def community_records(self, author_ids: Collection[str]) -> list[Author]:
        starts = {self._key(Author(author_id)) for author_id in author_ids}
        pattern = next(iter(starts)) if len(starts) == 1 else self._prefix + _ANY_HASH
        with self._reporting_failure():
            keys = {key for key in self._scan(pattern + b":*") if key[:-33] in starts}
            names = [self.client.hget(key, "author") for key in sorted(keys)]
        return [Author(*orjson.loads(name)) for name in names if name]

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
        self.claim_retention()
        with self._reporting_failure():
            keys = self._keys(author_id) | {self._key(Author(author_id))}
            erased = sum(self.client.hexists(key, "author") for key in keys)
        job = self._job(time=repr(time.time()))
        self._scripts.run(_FORGET, [*keys], lambda _: job, durable=True)
        return erased

    def close(self) -> None:
        self.client.close()

    def check(self) -> list[str]:
        """Raises if this Redis cannot serve. Returns the ways in which it may lose history."""
        # Two keys, which a cluster's node refuses unless the URL says that it is one.
        list(self.append_and_read({Author(""): [], Author("", "-"): []}, {}))
        risks: dict[str, None] = {}
        with self._reporting_failure():
            for primary in primaries(self.client):
                risks |= dict.fromkeys(self._risks(primary))
                self._scripts.wait_for_replicas(primary.pipeline(transaction=False))
        return [*risks]

    def _risks(self, primary: Any) -> Iterator[str]:
        try:
            info = primary.info()
        except redis.ResponseError:
            yield "cannot tell whether it persists or evicts: INFO is not allowed"
            return
        if info.get("role") == "slave":
            raise redis.RedisError("it is a replica: name its primary")
        if info.get("maxmemory") and info.get("maxmemory_policy") != "noeviction":
            yield "may evict records: set maxmemory-policy to noeviction"
        if not info.get("aof_enabled"):
            yield "does not persist each write: set appendonly to yes"

    def _prune(self, prunings: Mapping[Author, Pruning]) -> None:
        # One that was worked out for a shorter retention is worked out again on the next read.
        due = {
            self._key(author): pruning._asdict() | {"floor": repr(pruning.floor)}
            for author, pruning in prunings.items()
            if pruning.retention >= self._retention
        }
        for keys in _chunks({key: pruning["ids"].count(" ") + 1 for key, pruning in due.items()}):
            self._scripts.run(
                _PRUNE, keys, lambda group: self._job(prunings={k.decode(): due[k] for k in group})
            )

    def _job(self, **fields: object) -> bytes:
        common = {"format": FORMAT, "ttl": str(self._retention), "max_pruned": MAX_PRUNED}
        return orjson.dumps(common | fields)

    def _key(self, author: Author) -> bytes:
        key = self._prefix + _hashed(author.id)
        return key + b":" + _hashed(author.community) if author.community else key

    def _keys(self, author_id: str | None) -> set[bytes]:
        # Other keys share the prefix, but only a record's goes on with a hash.
        start = self._prefix + _ANY_HASH if author_id is None else self._key(Author(author_id))
        return set(self._scan(start + b"*"))

    def _scan(self, pattern: bytes) -> Iterator[bytes]:
        return self.client.scan_iter(match=pattern, count=10_000)


def open_store(settings: Settings) -> RedisStore:
    """For a door that is starting: a Redis that cannot serve stops it, unless Redis is optional."""
    store = RedisStore(settings)
    try:
        for risk in store.check():
            log.warning("Redis at %s %s", store.address, risk)
        with suppress(HistoryUnavailable):  # A Redis that is full can still be read.
            store.claim_retention()
    except HistoryUnavailable as error:
        if not settings.redis.optional:
            raise
        log.warning("starting without history: %s", error)
    return store


def open_store_if_set(settings: Settings) -> RedisStore | None:
    """For a door that can do without Redis, and so does not assume one on localhost."""
    return open_store(settings) if "url" in settings.redis.model_fields_set else None


def _chunks(sizes: Mapping[bytes, int]) -> Iterator[tuple[bytes, ...]]:
    """The keys, in runs that stay within the budget. A key that is over it goes alone."""
    return constrained_batches(sizes, _BUDGET, get_len=sizes.__getitem__, strict=False)


def _hashed(name: str) -> bytes:
    return hashlib.sha256(name.encode()).hexdigest()[:32].encode()
