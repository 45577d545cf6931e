"""Messages to and from JSON."""

import json
from typing import Any

import orjson
from pydantic_core import from_json

from .comment import BadMessage

_decode_leniently = json.JSONDecoder(strict=False).decode


def encode(message: Any) -> bytes:
    return orjson.dumps(message, option=orjson.OPT_UTC_Z)


def parse_json(payload: bytes) -> Any:
    """Also takes what the standard forbids: half an emoji, raw control characters and UTF-16."""
    try:
        return from_json(payload, cache_strings="keys")  # orjson would round an id of over 64 bits.
    except ValueError:
        return _parse_leniently(payload)


def _parse_leniently(payload: bytes) -> Any:
    try:
        return _decode_leniently(payload.decode(json.detect_encoding(payload), "surrogatepass"))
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
