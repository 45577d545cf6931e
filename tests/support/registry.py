"""A small schema registry on loopback, with the calls of Confluent's API that its clients make."""

import json
import threading
import uuid
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

from confluent_kafka.schema_registry import SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.serialization import MessageField, SerializationContext

CREDENTIALS = "douse:s3cret"


class RegistryServer(ThreadingHTTPServer):
    """While `fault` is set, it is the status and body of every answer. `(0, b"")` hangs up."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.schemas, self.fault, self.requests = [], None, 0
        username, password = CREDENTIALS.split(":")
        self.env = {
            "DOUSE_REGISTRY__URL": self.url,
            "DOUSE_REGISTRY__USERNAME": username,
            "DOUSE_REGISTRY__PASSWORD": password,
        }
        self.client = SchemaRegistryClient({"url": self.url, "basic.auth.user.info": CREDENTIALS})
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def register(self, subject, schema):
        versions = [s for s in self.schemas if s["subject"] == subject]
        if known := [s for s in versions if s["schema"] == schema["schema"]]:
            return known[0]
        names = {"id": len(self.schemas) + 1, "guid": str(uuid.uuid4())}
        self.schemas.append(schema | names | {"subject": subject, "version": len(versions) + 1})
        return self.schemas[-1]

    def find(self, serialized, **wanted):
        for schema in self.schemas:
            if all(str(schema[name]) == value for name, value in wanted.items()):
                is_source = schema.get("schemaType") == "PROTOBUF" and not serialized
                return 200, schema | ({"schema": 'syntax = "proto3";'} if is_source else {})
        return 404, {"error_code": 40403, "message": "Schema not found"}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, answer = self.server.fault or self._answer(body)
        if status:
            answer = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer)

    do_POST = do_GET

    def _answer(self, body):
        if self.headers["Authorization"] != f"Basic {b64encode(CREDENTIALS.encode()).decode()}":
            return 401, {"error_code": 401, "message": "Unauthorized"}
        url, registry = urlsplit(self.path), self.server
        serialized = parse_qs(url.query).get("format") == ["serialized"]
        match [*map(unquote, url.path.split("/")[1:])]:
            case ["schemas", "types"]:
                return 200, ["AVRO", "JSON", "PROTOBUF"]
            case ["schemas", "ids", id]:
                return registry.find(serialized, id=id)
            case ["schemas", "guids", guid]:
                return registry.find(serialized, guid=guid)
            case ["subjects", subject, "versions", version]:
                return registry.find(serialized, subject=subject, version=version)
            case ["subjects", subject] | ["subjects", subject, "versions"] if body:
                return 200, registry.register(subject, json.loads(body))
        return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}

    def log_message(self, *_):
        pass


def serializer_options(form):
    options = {"subject.name.strategy.type": "TOPIC"}
    if form == "header":
        options["schema.id.serializer"] = header_schema_id_serializer
    return options


def serialize(serializer, message, topic="comments", field=MessageField.VALUE):
    """The payload and its headers."""
    context = SerializationContext(topic, field, [])
    return serializer(message, context), context.headers
