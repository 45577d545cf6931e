# confluent-kafka's deserializers get their `__init__` by assignment, which pyright does not follow.
# pyright: reportCallIssue=false
"""Protobuf with no generated class: each message's is built from the registry's descriptor."""

import io
from base64 import b64decode
from decimal import Decimal
from typing import Any, cast

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.common.serde import SchemaId
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer
from google.protobuf import descriptor_pool
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass

from ...schemas.comment import BadMessage


class ProtobufReader:
    """For the messages of one schema."""

    def __init__(self, schema: Schema, client: SchemaRegistryClient) -> None:
        self._client = client
        self._pool = descriptor_pool.DescriptorPool()
        self._added: set[str] = set()
        self._file = self._add("", schema)
        self._deserializers: dict[tuple[int, ...], ProtobufDeserializer] = {}

    def read(self, framed: bytes) -> Any:
        schema_id = SchemaId("PROTOBUF")
        schema_id.from_bytes(io.BytesIO(framed))
        if (indexes := tuple(schema_id.message_indexes or ())) not in self._deserializers:
            self._deserializers[indexes] = ProtobufDeserializer(self._message_class(indexes))
        return _plain(self._deserializers[indexes](framed))

    def _add(self, name: str, schema: Schema | None) -> FileDescriptorProto:
        """Adds a file after its imports. Google's and Confluent's own need not be registered."""
        self._added.add(name)
        if schema is None:
            serialized = descriptor_pool.Default().FindFileByName(name).serialized_pb
            file = FileDescriptorProto.FromString(serialized)
        else:
            file = _parse_descriptor(schema)
        references = {ref.name: ref for ref in (schema and schema.references) or ()}
        for imported in file.dependency:
            if imported not in self._added:
                self._add(imported, self._referenced(references.get(imported)))
        file.name = name or "douse/record.proto"
        self._pool.Add(file)
        return file

    def _referenced(self, reference: Any) -> Schema | None:
        if reference is None:
            return None
        subject, version = reference.subject, reference.version
        return self._client.get_version(subject, version, deleted=True, fmt="serialized").schema

    def _message_class(self, indexes: tuple[int, ...]) -> Any:
        names, messages = [self._file.package], self._file.message_type
        for index in indexes:
            if not 0 <= index < len(messages):
                raise BadMessage("its schema has no such message")
            names.append(messages[index].name)
            messages = messages[index].nested_type
        return GetMessageClass(self._pool.FindMessageTypeByName(".".join(filter(None, names))))


def _parse_descriptor(schema: Schema) -> FileDescriptorProto:
    try:
        return FileDescriptorProto.FromString(b64decode(schema.schema_str or "", validate=True))
    except (ValueError, DecodeError):
        raise BadMessage("the registry gives no Protobuf descriptors (format=serialized)") from None


def _plain(value: Any) -> Any:
    """Unlike MessageToDict, keeps nulls and empty texts, and fails on no unrelated field."""
    if not isinstance(value, Message):
        return value
    message, descriptor = cast(Any, value), cast(Any, value.DESCRIPTOR)
    if descriptor.full_name == "google.protobuf.Timestamp":
        return message.seconds + message.nanos / 1e9
    if descriptor.file.name == "google/protobuf/wrappers.proto":
        return message.value
    if descriptor.full_name == "google.protobuf.Struct":
        return MessageToDict(message)
    if descriptor.full_name == "confluent.type.Decimal":
        unscaled = int.from_bytes(message.value, signed=True)
        return str(Decimal(f"{unscaled}E{-message.scale}")) if message.scale else unscaled
    # A number that was never set reads as 0, which as an author would gather everyone's strikes.
    fields: dict[str, Any] = {
        field.name: "" if field.default_value == "" and not field.has_presence else None
        for field in descriptor.fields
    }
    for field, inner in message.ListFields():
        if field.message_type and field.message_type.GetOptions().map_entry:
            fields[field.name] = {key: _plain(inner[key]) for key in inner}
        elif field.is_repeated:
            fields[field.name] = [_named(field, item) for item in inner]
        else:
            fields[field.name] = _named(field, inner)
    return fields


def _named(field: Any, value: Any) -> Any:
    constant = field.enum_type and field.enum_type.values_by_number.get(value)
    return constant.name if constant else _plain(value)
