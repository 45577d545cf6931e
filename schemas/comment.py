"""The message that douse reads."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, with_config


class BadMessage(ValueError):
    """Input that cannot be read. The cause never quotes the input."""


def _in_utc(time: datetime) -> datetime:
    # Epoch 0 and year 1 are how several languages spell "not set".
    if not 1971 <= time.year <= 9998:
        raise ValueError("not a real date")
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


Id = Annotated[str, Field(min_length=1, max_length=1000)]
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
        datetime | None, Field(description="ISO 8601, or epoch seconds down to nanoseconds.")
    ] = None
    updated_at: Annotated[datetime | None, Field(description="When this edit was made.")] = None
    text_format: Annotated[
        Literal["plain", "html"] | None, Field(description="Absent: as DOUSE_HTML says.")
    ] = None
    author_tags: Annotated[
        tuple[Id, ...] | None, Field(description="The author's roles or badges, for rules.")
    ] = None
    author_created_at: Annotated[
        datetime | None, Field(description="When the author's account was made, for rules.")
    ] = None


COMMENT_FIELDS = tuple(Comment.__annotations__)


def describe_fault(fault: Mapping[str, Any]) -> str:
    """One of pydantic's errors, without the input that it quotes."""
    name = ".".join(map(str, fault["loc"]))
    if fault["type"] == "missing":
        return f"missing {name}"
    cause = fault["msg"].removeprefix("Value error, ")
    return f"bad {name}: {cause}" if name else cause
