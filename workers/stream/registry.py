# confluent-kafka's deserializers get their `__init__` by assignment, which pyright does not follow.
# pyright: reportCallIssue=false
"""Avro, JSON Schema and Protobuf, by the schemas in a registry with Confluent's API."""

import io
import ssl
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from functools import partial, wraps
from typing import Any

from cachetools import LRUCache, TTLCache
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient, SchemaRegistryError
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.schema_registry.common.serde import SchemaId
from confluent_kafka.schema_registry.json_schema import JSONDeserializer
from fastavro.read import LOGICAL_READERS

from ...schemas.comment import BadMessage
from ...schemas.errors import UserError
from ...schemas.settings import Registry
from ...schemas.wire import parse_json
from .outage import RegistryUnavailable
from .protobuf import ProtobufReader

_TIMEOUT_SECONDS = 3
_ASK_AGAIN_SECONDS = 5
_SCHEMA_NOT_FOUND = 40403

Read = Callable[[bytes], Any]


def _reporting_failure(lookup: Callable[..., Any]) -> Any:
    @wraps(lookup)
    def guarded(client: "_Client", *arguments: Any, **options: Any) -> Any:
        try:
            try:
                return lookup(client, *arguments, **options)
            except SchemaRegistryError as error:
                if error.http_status_code not in (400, 404, 422):
                    raise
                if error.error_code != _SCHEMA_NOT_FOUND:
                    client.get_schema_types()  # With a wrong URL, this fails too.
        except Exception as error:
            raise RegistryUnavailable(
                f"the schema registry at {client.config()['url']} (DOUSE_REGISTRY__*): "
                f"{_describe(error)}"
            ) from None
        raise BadMessage("the registry lacks this record's schema: check DOUSE_REGISTRY__URL")

    return guarded


class _Client(SchemaRegistryClient):
    """The deserializers make lookups of their own, whose failures must not blame the record."""

    get_schema = _reporting_failure(SchemaRegistryClient.get_schema)
    get_schema_by_guid = _reporting_failure(SchemaRegistryClient.get_schema_by_guid)
    get_version = _reporting_failure(SchemaRegistryClient.get_version)


class RegistryDecoder:
    """Asks for each schema once, so that it goes on through an outage until a new one comes."""

    def __init__(self, settings: Registry) -> None:
        # Two, since a client's cache does not tell a schema's source from its descriptor.
        self._client, self._descriptors = _connect(settings), _connect(settings)
        self._avro = AvroDeserializer(self._client)
        # A comment that breaks its schema is judged all the same.
        options = {"validate": False, "subject.name.strategy": lambda *_: None}
        self._json = JSONDeserializer("{}", conf=options, json_decode=parse_json)
        self._readers: LRUCache[bytes, Read] = LRUCache(1000)
        self._refused: TTLCache[bytes, str] = TTLCache(1000, _ASK_AGAIN_SECONDS)
        _read_logical_types_leniently()

    def decode(self, framed: bytes) -> Any:
        """Raises BadMessage, or RegistryUnavailable."""
        prefix = bytes(framed[: 17 if framed[0] else 5])
        try:
            return (self._readers.get(prefix) or self._look_up(prefix))(framed)
        except (BadMessage, RegistryUnavailable):
            raise
        except Exception as error:  # of many kinds, and some quote the record
            raise BadMessage(f"cannot be read by its schema ({type(error).__name__})") from None

    def _look_up(self, prefix: bytes) -> Read:
        if cause := self._refused.get(prefix):
            raise BadMessage(cause)
        schema_id = SchemaId("AVRO")
        schema_id.from_bytes(io.BytesIO(prefix))
        try:
            kind = _fetch(self._client, schema_id).schema_type
            if kind == "PROTOBUF":
                schema = _fetch(self._descriptors, schema_id, fmt="serialized")
                read = ProtobufReader(schema, self._descriptors).read
            else:
                read = self._json if kind == "JSON" else self._avro
        except BadMessage as error:
            self._refused[prefix] = str(error)
            raise
        self._readers[prefix] = read
        return read


def _connect(settings: Registry) -> _Client:
    assert settings.url
    options = {"url": settings.url.get_secret_value(), "timeout": _TIMEOUT_SECONDS}
    options["max.retries"] = 0  # The worker retries, and can give way to a rebalance meanwhile.
    if settings.password:
        password = settings.password.get_secret_value()
        options["basic.auth.user.info"] = f"{settings.username}:{password}"
    if settings.ca_file:
        options["ssl.ca.location"] = str(settings.ca_file)
    try:
        return _Client(options)
    except ssl.SSLError:
        raise UserError("DOUSE_REGISTRY__CA_FILE holds no PEM certificate") from None


def _fetch(client: _Client, schema_id: SchemaId, fmt: str | None = None) -> Schema:
    if schema_id.id is None:
        return client.get_schema_by_guid(str(schema_id.guid), fmt=fmt)
    return client.get_schema(schema_id.id, fmt=fmt)


def _describe(error: Exception) -> str:
    if not isinstance(error, SchemaRegistryError):
        return f"{type(error).__name__}: {error}"
    refused = error.http_status_code in (401, 403)
    return f"it {'refused the credentials' if refused else 'failed'} ({error.http_status_code})"


def _read_logical_types_leniently() -> None:
    """For the rest of this process. One odd value, such as infinity, must not refuse a comment."""
    for name, read in LOGICAL_READERS.items():
        if not isinstance(read, partial):
            LOGICAL_READERS[name] = partial(_read_logical, read, name.endswith("uuid"))


def _read_logical(read: Callable[..., Any], is_uuid: bool, value: Any, *schemas: Any) -> Any:
    if is_uuid and isinstance(value, str):
        return value
    with suppress(ArithmeticError, ValueError):
        value = read(value, *schemas)
        if isinstance(value, Decimal):
            return int(value) if value == int(value) else format(value, "f")
        return str(value) if is_uuid else value
    return None
