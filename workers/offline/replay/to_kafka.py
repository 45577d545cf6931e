"""A replay to Kafka: comments keyed by author and in time order, for workers to share."""

import math
import time
from collections.abc import Iterator
from pathlib import Path

from ....schemas.comment import COMMENT_FIELDS, Comment
from ....schemas.errors import UserError
from ....schemas.settings import Settings
from ....schemas.wire import encode
from ...stream.admin import publisher
from ...terminal import Update, progress
from ..dumps import Rejected
from .inputs import Inputs
from .scratch import scratch_database

_LARGEST_MESSAGE = 1_000_000
"""A broker's default limit. One message over it would otherwise end the replay half way."""


def own_variables(settings: Settings, namespace: str) -> dict[str, str]:
    """What keeps a replay's workers apart from the live ones."""
    if namespace == settings.namespace:
        raise UserError(f"{namespace!r} is the live namespace: name another, or pass --live")
    return {
        "DOUSE_NAMESPACE": namespace,
        "DOUSE_TOPICS__COMMENTS": f"{namespace}.{settings.topics.comments}",
        "DOUSE_TOPICS__DECISIONS": f"{namespace}.{settings.topics.decisions}",
        # A replay is a backlog from its first second, which must be neither skipped nor shed.
        "DOUSE_KAFKA__START": "earliest",
        "DOUSE_FALLBACK__SHED_AFTER": "off",
    }


def publish(inputs: Inputs, settings: Settings, rejects: Path, rate: float | None) -> None:
    with scratch_database() as database:
        database.execute("CREATE TABLE messages (time, key, value)")
        with progress("Sorting") as update:
            messages = _messages(inputs, settings, rejects, update)
            total = database.executemany("INSERT INTO messages VALUES (?, ?, ?)", messages).rowcount
        in_order = database.execute("SELECT key, value FROM messages ORDER BY time, rowid")
        with publisher(settings) as send, progress("Publishing") as update:
            due = time.monotonic()
            for number, (key, value) in enumerate(in_order, 1):
                if rate:
                    # Time lost to a stall is not made up with a burst.
                    due = max(due + 1 / rate, time.monotonic() - 0.1)
                    time.sleep(max(0, due - time.monotonic()))
                send(settings.topics.comments, key, value)
                if rate or number % 1000 == 0:
                    update(number, number / total)


def _messages(
    inputs: Inputs, settings: Settings, rejects: Path, update: Update
) -> Iterator[tuple[float, bytes, bytes]]:
    paths = settings.fields.paths
    for number, (position, comment, _) in enumerate(inputs.rows(rejects)):
        value = _as_workers_read_it(comment, paths, as_html=settings.html)
        if len(value) > _LARGEST_MESSAGE:
            inputs.dumps[-1].scored -= 1
            inputs.reject(Rejected(position, "over 1 MB, too large for Kafka", value.decode()))
            continue
        when = comment.updated_at or comment.created_at
        key = comment.author_id or comment.id
        yield when.timestamp() if when else math.inf, key.encode(), value
        if number % 1000 == 0:
            update(number, inputs.progress())


def _as_workers_read_it(comment: Comment, paths: dict[str, str], *, as_html: bool) -> bytes:
    fields = {name: getattr(comment, name) for name in COMMENT_FIELDS}
    if as_html:
        fields["text_format"] = comment.text_format or "plain"
    return encode({paths.get(name, name): v for name, v in fields.items() if v is not None})
