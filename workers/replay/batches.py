"""Rows on their way to a scoring process: as JSON, several times faster than pickled comments."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import orjson

from ...schemas.wire import encode
from .dumps import Row

_MOST_CHARACTERS = 1 << 20


@dataclass(slots=True)
class _Sent:
    """Stands in for a Comment, which it would be a waste to validate a second time."""

    labels: dict[str, float]
    created_at: datetime | None
    updated_at: datetime | None
    id: str
    text: str
    author_id: str | None
    community: str | None


def pack(rows: Iterable[Row], most_rows: int) -> Iterator[bytes]:
    """At least one batch, so that even an empty replay learns its model's labels."""
    batch, characters = [], 0
    for _, c, labels in rows:
        if len(batch) == most_rows or characters > _MOST_CHARACTERS:
            yield encode(batch)
            batch, characters = [], 0
        batch.append((labels, c.created_at, c.updated_at, c.id, c.text, c.author_id, c.community))
        characters += len(c.text)
    yield encode(batch)


def unpack(batch: bytes) -> list[Any]:
    time = datetime.fromisoformat
    return [
        _Sent(labels, created and time(created), updated and time(updated), id_, text, author, site)
        for labels, created, updated, id_, text, author, site in orjson.loads(batch)
    ]
