"""Records from Confluent's own serializers."""

import json
import random
import uuid
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from google.protobuf import descriptor_pool, text_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message_factory import GetMessageClass

from douse.schemas.comment import BadMessage, Comment
from douse.schemas.environment import settings_from
from douse.workers.core.prepare.documents import Preparer
from douse.workers.stream.framing import Decoder
from douse.workers.stream.outage import RegistryUnavailable
from support.registry import RegistryServer, serialize, serializer_options

NOON = datetime(2026, 5, 1, 12, tzinfo=UTC)
EXPECTED = Comment("1", "héllo 😀", "ann", None, NOON)
PREPARER = Preparer({"author_id": "author.name"})

AUTHOR_PROTO = """
name: "site/author.proto" package: "site" syntax: "proto3"
dependency: "google/protobuf/wrappers.proto"
message_type { name: "Author"
  field { name: "name" number: 1 type_name: ".google.protobuf.StringValue" } }
"""
COMMENT_PROTO = """
name: "site/comment.proto" package: "site" syntax: "proto3"
dependency: ["site/author.proto", "google/protobuf/timestamp.proto"]
message_type { name: "Unrelated" }
message_type { name: "Events" nested_type { name: "Posted"
  field { name: "id" number: 1 type: TYPE_INT64 }
  field { name: "text" number: 2 type: TYPE_STRING }
  field { name: "author" number: 3 type_name: ".site.Author" }
  field { name: "created_at" number: 4 type_name: ".google.protobuf.Timestamp" }
  field { name: "community" number: 5 type: TYPE_INT64 }
  field { name: "author_tags" number: 6 type: TYPE_STRING label: LABEL_REPEATED } } }
"""
for source in (AUTHOR_PROTO, COMMENT_PROTO):
    descriptor_pool.Default().Add(text_format.Parse(source, FileDescriptorProto()))
Posted = GetMessageClass(descriptor_pool.Default().FindMessageTypeByName("site.Events.Posted"))


@pytest.fixture
def registry():
    with RegistryServer() as server:
        yield server


@pytest.fixture(params=["prefix", "header"])
def options(request):
    return serializer_options(request.param)


def decoder(env):
    return Decoder(settings_from(env).registry)


def record_schema(record, **fields):
    listed = [{"name": name, "type": kind} for name, kind in fields.items()]
    return json.dumps({"type": "record", "name": record, "fields": listed})


def as_avro(registry, options):
    registry.client.register_schema("author", Schema(record_schema("Author", name="string")))
    time = {"type": "long", "logicalType": "timestamp-micros"}
    source = record_schema(
        "Comment", id="long", text="string", author=["null", "Author"], created_at=["null", time]
    )
    schema = Schema(source, "AVRO", [SchemaReference("Author", "author", 1)])
    message = {"id": 1, "text": EXPECTED.text, "author": {"name": "ann"}, "created_at": NOON}
    return serialize(AvroSerializer(registry.client, schema, conf=options), message)


def as_json_schema(registry, options):
    draft = "http://json-schema.org/draft-07/schema#"
    schema = json.dumps({"$schema": draft, "title": "Comment", "required": ["absent"]})
    serializer = JSONSerializer(schema, registry.client, conf=options | {"validate": False})
    message = {"id": 1, "text": EXPECTED.text, "author": {"name": "ann"}, "created_at": str(NOON)}
    return serialize(serializer, message)


def as_protobuf(registry, options, **fields):
    message = {"text": EXPECTED.text, "author": {"name": {"value": "ann"}}, "created_at": NOON}
    serializer = ProtobufSerializer(Posted, registry.client, options)
    return serialize(serializer, Posted(id=1, **(fields or message)))


each_format = pytest.mark.parametrize("write", [as_avro, as_json_schema, as_protobuf])


@each_format
def test_a_record_is_read_and_its_schema_is_asked_for_once(registry, options, write):
    record, decode = write(registry, options), decoder(registry.env).decode
    assert PREPARER.prepare(decode(*record)) == EXPECTED
    registry.fault = (0, b"")
    assert PREPARER.prepare(decode(*record)) == EXPECTED


@pytest.mark.parametrize(
    ("kind", "logical", "value", "field", "expected"),
    [
        ("long", "timestamp-millis", NOON, "created_at", NOON),
        ("long", "local-timestamp-micros", NOON.replace(tzinfo=None), "created_at", NOON),
        ("long", "timestamp-nanos", int(NOON.timestamp()) * 10**9, "created_at", NOON),
        ("int", "date", NOON.date(), "created_at", NOON.replace(hour=0)),
        ("long", "timestamp-millis", 9223372036825200000, "created_at", None),
        ("bytes", "decimal", Decimal(10**30 + 1), "author_id", str(10**30 + 1)),
        ("bytes", "decimal", Decimal("7.00"), "author_id", "7"),
        ("bytes", "decimal", Decimal("7.50"), "author_id", "7.50"),
        ("string", "uuid", uuid.UUID(int=7), "author_id", str(uuid.UUID(int=7))),
    ],
)
def test_avro_logical_types(registry, kind, logical, value, field, expected):
    column = {"type": kind, "logicalType": logical, "precision": 38, "scale": 2}
    schema = record_schema("Comment", id=["long", "string"], text="string", **{field: column})
    serializer = AvroSerializer(registry.client, schema, conf=serializer_options("prefix"))
    record = serialize(serializer, {"id": "c", "text": "t", field: value})
    comment = Preparer().prepare(decoder(registry.env).decode(*record))
    assert (comment.id, getattr(comment, field)) == ("c", expected)


def test_protobuf_fields_that_were_never_set(registry, options):
    record = as_protobuf(registry, options, author_tags=["new"])
    comment = PREPARER.prepare(decoder(registry.env).decode(*record))
    assert comment == Comment("1", "", author_tags=("new",))


@each_format
@pytest.mark.parametrize(
    "fault", [(0, b""), (503, b""), (429, b""), (403, b""), (404, b"no"), (200, b"<html>")]
)
def test_a_failing_registry_is_no_fault_of_the_record(registry, write, fault):
    record, decode = write(registry, serializer_options("prefix")), decoder(registry.env).decode
    registry.fault = fault
    with pytest.raises(RegistryUnavailable, match="DOUSE_REGISTRY__"):
        decode(*record)
    registry.fault = None
    assert PREPARER.prepare(decode(*record)) == EXPECTED


@pytest.mark.parametrize("write", [as_avro, as_protobuf])
def test_a_registry_that_fails_before_a_reference(registry, options, write, monkeypatch):
    record, decode, find = write(registry, options), decoder(registry.env).decode, registry.find
    with monkeypatch.context() as patch, pytest.raises(RegistryUnavailable):
        patch.setattr(
            registry, "find", lambda *a, **by: (500, b"") if "subject" in by else find(*a, **by)
        )
        decode(*record)
    assert PREPARER.prepare(decode(*record)) == EXPECTED


def test_wrong_credentials_are_named_but_not_shown(registry, options):
    decode = decoder(registry.env | {"DOUSE_REGISTRY__PASSWORD": "wr0ng"}).decode
    with pytest.raises(RegistryUnavailable, match="refused the credentials") as refusal:
        decode(*as_avro(registry, options))
    assert "wr0ng" not in str(refusal.value)


def test_an_unknown_schema_is_refused_without_a_call_for_each_record(registry):
    decode = decoder(registry.env).decode
    for _ in range(20):
        with pytest.raises(BadMessage, match="lacks this record's schema"):
            decode(b"\0\0\0\0\x63rest", [])
    assert registry.requests < 5


@pytest.mark.parametrize("write", [as_avro, as_protobuf])
def test_without_a_registry_the_cause_names_the_setting(registry, options, write):
    with pytest.raises(BadMessage, match="set DOUSE_REGISTRY__URL"):
        decoder({}).decode(*write(registry, options))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-be", "utf-32-be"])
def test_json_needs_no_registry(registry, encoding):
    assert decoder(registry.env).decode('{"id": 1}'.encode(encoding), []) == {"id": 1}
    assert registry.requests == 0


@each_format
def test_a_damaged_record_gives_a_document_or_a_cause(registry, options, write):
    (payload, headers), decode = write(registry, options), decoder(registry.env).decode
    rng = random.Random(1)
    for place in range(len(payload)):
        changed = payload[:place] + rng.randbytes(1) + payload[place + 1 :]
        for damaged in (payload[:place], changed):
            with suppress(BadMessage):
                PREPARER.prepare(decode(damaged, headers))
    assert PREPARER.prepare(decode(payload, headers)) == EXPECTED
