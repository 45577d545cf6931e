"""Rows on their way to a scoring process: as JSON, several times faster than pickled comments."""

from collections.abc import Iterable, Iterator
from datetime import datetime

import orjson

from ....schemas.comment import Comment
from ....schemas.wire import encode
from ..dumps import Row

_MOST_CHARACTERS = 1 << 20


def pack(rows: Iterable[Row], most_rows: int) -> Iterator[bytes]:
    """At least one batch, so that even an empty replay learns its model's labels."""
    batch, characters = [], 0
    for _, c, labels in rows:
        if len(batch) == most_rows or characters > _MOST_CHARACTERS:
            yield encode(batch)
            batch, characters = [], 0
        batch.append(
            (
                labels,
                c.created_at,
                c.updated_at,
                c.id,
                c.text,
                c.author_id,
                c.community,
                c.text_format,
            )
        )
        characters += len(c.text)
    yield encode(batch)


def unpack(batch: bytes) -> list[tuple[Comment, dict[str, float]]]:
    """Each comment, with its labels."""
    time = datetime.fromisoformat
    return [
        (
            Comment(id_, text, author, site, made and time(made), edited and time(edited), form),
            labels,
        )
        for labels, made, edited, id_, text, author, site, form in orjson.loads(batch)
    ]
