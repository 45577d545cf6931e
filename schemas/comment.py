"""The message that douse reads."""

import json
import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    with_config,
)

WAS_ROUNDED = "it was rounded to a float, so export it again as text"

_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_spell = TypeAdapter(str, config=ConfigDict(coerce_numbers_to_str=True)).validate_json
"""A number as pydantic spells one in JSON. From a Python float, it would keep the `.0`."""


class BadMessage(ValueError):
    """Input that cannot be read. The cause never quotes the input."""


def _in_utc(time: datetime) -> datetime:
    # Epoch 0 and year 1 are how several languages spell "not set".
    if not 1971 <= time.year <= 9998:
        raise ValueError("not a real date")
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def may_be_rounded(number: float) -> bool:
    """From 2**53 on, several integers share each float."""
    return not abs(number) < 2**53


def exact_id(value: Any) -> Any:
    """A table's column of floats has 7.0 for the id 7, and one value for many large ids."""
    if type(value) is not float:
        return value
    if may_be_rounded(value):
        raise ValueError(WAS_ROUNDED)
    return _spell(json.dumps(value))


Id = Annotated[str, Field(min_length=1, max_length=1000), BeforeValidator(exact_id)]
Time = Annotated[datetime, AfterValidator(_in_utc)]


@with_config(coerce_numbers_to_str=True)
@dataclass(slots=True)
class Comment:
    """A comment, or an edit: the same id with new text. Unknown fields are ignored."""

    id: Annotated[Id, Field(description="Unique within a community. Integers are accepted.")]
    text: str
    author_id: Id | None = None
    community: Id | None = None
    created_at: Annotated[
        Time | None, Field(description="ISO 8601, or epoch seconds or milliseconds.")
    ] = None
    updated_at: Annotated[Time | None, Field(description="When this edit was made.")] = None


COMMENT_FIELDS = tuple(Comment.__annotations__)
COMMENT_VALIDATOR = TypeAdapter(Comment).validator
"""Comment's own constructor checks nothing. As a BaseModel, it would take ten times the memory."""


def make_comment(values: Mapping[str, Any]) -> Comment:
    """A comment from parsed fields. Only a bad id or text raises BadMessage.

    An unreadable optional field is left out, and half an emoji becomes U+FFFD: refusing the
    comment for either would let it through unjudged.
    """
    fields = mended(values)
    try:
        return COMMENT_VALIDATOR.validate_python(fields)
    except ValidationError as error:
        for fault in error.errors():
            name = str(fault["loc"][0])
            if name in ("id", "text"):
                raise BadMessage(describe_fault(fault)) from None
            fields.pop(name, None)
            _warn_once(describe_fault(fault))
        return COMMENT_VALIDATOR.validate_python(fields)


@lru_cache
def _warn_once(cause: str) -> None:
    logging.getLogger(__name__).warning("judging comments without a field (said once): %s", cause)


def mended(values: Mapping[str, Any]) -> dict[str, Any]:
    """Without nulls, which a table spells NaN, and with U+FFFD for each half of an emoji."""
    fields = {}
    for name, value in values.items():
        if isinstance(value, str):
            fields[name] = value if value.isascii() else _LONE_SURROGATE.sub("\ufffd", value)
        elif name == "text" and isinstance(value, float):
            fields[name] = _spell(json.dumps(value))
        elif value is not None and value == value:
            fields[name] = value
    return fields


def describe_fault(fault: Mapping[str, Any]) -> str:
    """One of pydantic's errors, without the input that it quotes."""
    name = ".".join(map(str, fault["loc"]))
    if fault["type"] == "missing":
        return f"missing {name}"
    cause = fault["msg"].removeprefix("Value error, ")
    return f"bad {name}: {cause}" if name else cause
