"""Counts over time, shared between workers."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import orjson
import redis
from more_itertools import chunked

from ....schemas.settings import Settings
from ..findings import Tally
from ..redis_client import key_prefix, reporting_failure
from ..redis_scripts import ScriptRunner
from .counts import GRACE, MOST_EVENTS, PER_UNIT, SLICES
from .tallies import author_hash

_SCRIPT = Path(__file__).with_name("count.lua").read_bytes()
_TALLIES_A_CALL = 200
"""Redis serves nobody else while a script runs."""
_LIMITS = {"slices": SLICES, "per_unit": PER_UNIT, "most_events": MOST_EVENTS, "grace": GRACE}


class RedisCounts:
    """Counters fall under 16 hash tags, so that a cluster shares them but needs few calls."""

    def __init__(self, client: redis.Redis, settings: Settings) -> None:
        self._client, self._settings = client, settings
        self._scripts = ScriptRunner(client, settings)
        self._prefix = key_prefix(settings) + "count:"

    def count(self, tallies: Sequence[Tally], *, write: bool) -> list[int]:
        return [n for part in chunked(tallies, _TALLIES_A_CALL) for n in self._count(part, write)]

    def forget(self, author_id: str) -> None:
        """Erases an author's own counters, and their part in those of many authors."""
        author = author_hash(author_id)
        with reporting_failure(self._client, self._settings):
            for key in self._client.scan_iter(match=self._prefix + "*", count=10_000):
                if key.endswith(author.encode()):
                    self._client.delete(key)
                elif len(key.rpartition(b"}")[2]) < len(author):  # It ends with no author's hash.
                    for member, _ in self._client.zscan_iter(key, "?" * 16 + author + "*", 10_000):
                        self._client.zrem(key, member)

    def _count(self, tallies: Sequence[Tally], write: bool) -> list[int]:
        owners: dict[bytes, list[int]] = defaultdict(list)
        for index, tally in enumerate(tallies):
            for key in tally.keys:
                owners[f"{self._prefix}{{{key[0]}}}{key[1:]}".encode()].append(index)
        rows = [orjson.Fragment(orjson.dumps(tally[1:])) for tally in tallies]

        def argument(keys: Sequence[bytes]) -> bytes:
            by_key = [[rows[index] for index in owners[key]] for key in keys]
            return orjson.dumps({**_LIMITS, "write": write, "tallies": by_key})

        counts = [0] * len(tallies)
        for keys, values in self._scripts.run(_SCRIPT, [*owners], argument, durable=write):
            indexes = [index for key in keys for index in owners[key]]
            for index, value in zip(indexes, values, strict=True):
                if value > counts[index]:
                    counts[index] = value
        return counts
