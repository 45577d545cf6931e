"""Messages to and from JSON."""

import json
from collections.abc import Mapping
from typing import Any

import orjson
from pydantic import ValidationError
from pydantic_core import from_json

from .comment import (
    COMMENT_FIELDS,
    COMMENT_VALIDATOR,
    BadMessage,
    Comment,
    describe_fault,
    make_comment,
    mended,
)
from .decision import Decision


def encode(message: Any) -> bytes:
    return orjson.dumps(message, option=orjson.OPT_UTC_Z)


def parse_json(payload: bytes) -> Any:
    """Any JSON value. orjson would not do: it reads an integer of over 64 bits as a float."""
    try:
        return from_json(payload)
    except ValueError:
        pass  # The slower parser accepts half an emoji, and other encodings.
    try:
        return json.loads(payload, strict=False)
    except RecursionError:
        raise BadMessage("JSON nested too deeply") from None
    except UnicodeDecodeError:
        raise BadMessage("not UTF-8 text") from None
    except ValueError as error:
        raise BadMessage(f"broken JSON: {error}") from None


def dig(document: Any, path: str) -> Any:
    """The value under a key or a dotted path such as `payload.after.body`, or None."""
    if isinstance(document, dict) and path in document:
        return document[path]
    for step in path.split("."):
        if not isinstance(document, dict):
            return None
        document = document.get(step)
    return document


def comment_from(document: Any, paths: Mapping[str, str]) -> Comment:
    """The comment in a parsed message. `paths` says where its fields are, if not by their names."""
    if not isinstance(document, dict):
        raise BadMessage("not a JSON object")
    return make_comment({name: dig(document, paths.get(name, name)) for name in COMMENT_FIELDS})


def decode_comment(payload: bytes, paths: Mapping[str, str]) -> Comment:
    if not paths:
        try:
            return COMMENT_VALIDATOR.validate_json(payload)
        except ValidationError:
            pass  # The slower way repairs what can be repaired, and names the cause.
    return comment_from(parse_json(payload), paths)


def decision_from(document: Any) -> Decision:
    if not isinstance(document, dict):
        raise BadMessage("not a JSON object")
    try:
        return Decision.model_validate({k: v for k, v in mended(document).items() if v != ""})
    except ValidationError as error:
        raise BadMessage(describe_fault(error.errors()[0])) from None
