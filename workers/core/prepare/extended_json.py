"""MongoDB's Extended JSON, such as `{"$oid": "…"}` and `{"$date": {"$numberLong": "…"}}`."""

from base64 import b64decode
from contextlib import suppress
from typing import Any
from uuid import UUID

_WRAPPERS = frozenset(["$oid", "$uuid", "$date", "$numberInt", "$numberLong", "$numberDecimal"])


def plain_value(value: Any) -> Any:
    """The id, time or list of ids that a value stands for. Any other is returned as it is."""
    return [*map(_unwrap, value)] if isinstance(value, list) else _unwrap(value)


def _unwrap(value: Any) -> Any:
    while isinstance(value, dict) and len(value) == 1 and _WRAPPERS.issuperset(value):
        [value] = value.values()
    if isinstance(value, dict) and value.get("$type") == "04":
        with suppress(KeyError, TypeError, ValueError):
            return str(UUID(bytes=b64decode(value["$binary"])))
    return value
