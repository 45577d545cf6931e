"""The OpenAPI document of /v1, built from the messages' own types."""

from collections.abc import Iterable
from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter
from typing_extensions import TypedDict

from ....schemas.comment import Comment
from ....schemas.decision import Decision
from ....schemas.escalation import Escalation
from ..traffic import MAX_BODY
from .moderation import MAX_LIST, Decided, Moderated

_SCHEMAS = "#/components/schemas/"
_REFUSALS = {
    "400": "The body or the query cannot be read. Nothing was recorded.",
    "401": "The key is missing or wrong.",
    "403": "A browser called a server that has no key.",
    "408": "The body came too slowly.",
    "409": "The request needs history, and the server has no Redis.",
    "413": f"Over {MAX_BODY >> 20} MiB or {MAX_LIST:,} items.",
    "429": "The queue is full.",
    "503": "Redis is unavailable. The request is safe to repeat.",
}
_ERROR = {
    "type": "object",
    "required": ["error"],
    "properties": {
        "error": {
            "type": "object",
            "required": ["code", "message", "status"],
            "properties": {
                "code": {"type": "integer"},
                "message": {"type": "string"},
                "status": {"type": "string"},
            },
        }
    },
}
_RECORD = {
    "name": "record",
    "in": "query",
    "description": "Store the comments' strikes. A comment counts once, however often it is sent.",
    "schema": {"type": "boolean", "default": False},
}
_CURSOR = {
    "name": "cursor",
    "in": "query",
    "description": "From the last answer that was acted on. Absent: the oldest ruling kept.",
    "schema": {"type": "string"},
}


class Rulings(TypedDict):
    """Up to 1,000 of the desk's decisions and their escalations, and the cursor to go on from."""

    decisions: list[Decision]
    escalations: list[Escalation]
    cursor: str


def openapi_document() -> dict[str, Any]:
    _, types = TypeAdapter.json_schemas(
        [
            (kind, "validation", TypeAdapter(kind))
            for kind in (Comment, Decision, Moderated, Decided, Rulings)
        ],
        ref_template=_SCHEMAS + "{model}",
    )
    moderate = _operation("moderate", "Judge one comment or a list", Comment, Moderated)
    moderate["description"] = "Debezium's change events are also accepted, in place of comments."
    decide = _operation("decide", "Uphold or pardon one comment or a list", Decision, Decided)
    rulings = {
        "operationId": "rulings",
        "summary": "Poll the moderators' desk for rulings",
        "description": "Only on a server with DOUSE_DESK__ENABLED=true. Others answer 404.",
        "parameters": [_CURSOR],
        "responses": _responses(Rulings, ("400", "401", "403", "503")),
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "douse", "version": version("douse")},
        "paths": {
            "/v1/moderate": {"post": {**moderate, "parameters": [_RECORD]}},
            "/v1/decisions": {"post": decide},
            "/v1/rulings": {"get": rulings},
        },
        "security": [{"bearer": []}, {"key": []}, {}],
        "components": {
            "schemas": {**types["$defs"], "Error": _ERROR},
            "securitySchemes": {
                "bearer": {"type": "http", "scheme": "bearer"},
                "key": {"type": "apiKey", "in": "query", "name": "key"},
            },
        },
    }


def _operation(name: str, summary: str, takes: type, gives: type) -> dict[str, Any]:
    one = _reference(takes.__name__)
    one_or_list = {"oneOf": [one, {"type": "array", "items": one, "maxItems": MAX_LIST}]}
    return {
        "operationId": name,
        "summary": summary,
        "requestBody": {"required": True, **_content(one_or_list)},
        "responses": _responses(gives, _REFUSALS),
    }


def _responses(gives: type, refusals: Iterable[str]) -> dict[str, Any]:
    responses = {"200": {"description": "Done.", **_content(_reference(gives.__name__))}}
    for code in refusals:
        responses[code] = {"description": _REFUSALS[code], **_content(_reference("Error"))}
    return responses


def _reference(name: str) -> dict[str, str]:
    return {"$ref": _SCHEMAS + name}


def _content(schema: dict[str, Any]) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": schema}}}
