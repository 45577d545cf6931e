"""Decodes a record's key or value: JSON, or Confluent's framing of a registered schema."""

from collections.abc import Sequence
from typing import Any

from ...schemas.comment import BadMessage
from ...schemas.settings import Registry
from ...schemas.wire import parse_json

VALUE_HEADER = "__value_schema_id"
KEY_HEADER = "__key_schema_id"

_MAGIC_BYTES = (b"\0", b"\1")
_PREFIX_LENGTH = 5


class Decoder:
    def __init__(self, settings: Registry) -> None:
        self._registry = None
        if settings.url:
            from .registry import RegistryDecoder  # Its libraries take 25 MB.

            self._registry = RegistryDecoder(settings)

    def decode(
        self, payload: bytes, headers: Sequence[tuple[str, bytes | None]], name: str = VALUE_HEADER
    ) -> Any:
        """Raises BadMessage, or RegistryUnavailable."""
        # The header form only moves the prefix to a header.
        if self._registry and headers and (prefix := dict(headers).get(name)):
            return self._registry.decode(prefix + payload)
        try:
            return parse_json(payload)  # First, since big-endian UTF-16 starts with a zero too.
        except BadMessage:
            has_prefix = payload.startswith(_MAGIC_BYTES) and len(payload) > _PREFIX_LENGTH
            if not has_prefix and not dict(headers).get(name):
                raise
        if self._registry is None:
            raise BadMessage("framed for a schema registry: set DOUSE_REGISTRY__URL")
        return self._registry.decode(payload)
