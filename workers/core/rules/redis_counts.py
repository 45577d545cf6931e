"""Counts over time, shared between workers."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import orjson

from ....schemas.settings import Settings
from ..findings import Tally
from ..redis_client import key_prefix, reporting_failure
from .counts import GRACE, MOST_EVENTS, PER_UNIT, SLICES

_KEYS_A_CALL = 1000
"""Redis serves nobody else while a script runs."""
_LIMITS = {"slices": SLICES, "per_unit": PER_UNIT, "most_events": MOST_EVENTS, "grace": GRACE}


class RedisCounts:
    """All counters share one hash tag, so that a cluster too takes a batch in one call."""

    def __init__(self, client: Any, settings: Settings) -> None:
        self._client, self._settings = client, settings
        self._prefix = key_prefix(settings) + "count:{count}"
        self._script = client.register_script(Path(__file__).with_name("count.lua").read_text())

    def count(self, tallies: Sequence[Tally], *, write: bool) -> list[int]:
        keys = [self._prefix + key for tally in tallies for key in tally.keys]
        rows = [tally[1:] for tally in tallies for _ in tally.keys]
        values: list[int] = []
        with reporting_failure(self._client, self._settings):
            for first in range(0, len(keys), _KEYS_A_CALL):
                part = slice(first, first + _KEYS_A_CALL)
                job = {**_LIMITS, "write": write, "tallies": rows[part]}
                values += self._script(keys[part], [orjson.dumps(job)])
        each = iter(values)
        return [max(islice(each, len(tally.keys))) for tally in tallies]
