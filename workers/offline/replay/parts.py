"""A scored batch in the work folder: a line that describes it, then a line for each verdict."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from ....schemas.wire import encode
from .ledger import Line, pack_reasons
from .summary import ModelUsed

_BUFFER_BYTES = 1 << 16


class Part(NamedTuple):
    path: Path
    model: ModelUsed
    reused: bool


class Head(NamedTuple):
    actions: dict[str, int]
    labels: list[str]
    lines: list[Line]


def write_part(path: Path, verdicts: Sequence[Any]) -> None:
    head = Head(
        actions=Counter([verdict["action"] for verdict in verdicts]),
        labels=list({label for verdict in verdicts for label in verdict.get("labels", ())}),
        lines=[
            (
                place,
                v["author_id"],
                v["community"] or "",
                v["id"],
                v["text_digest"],
                time.timestamp() if (time := v.get("updated_at") or v["created_at"]) else None,
                v["action"],
                pack_reasons(v["reasons"]),
            )
            for place, v in enumerate(verdicts)
            if v["author_id"] is not None
        ],
    )
    draft = path.with_suffix(f".{os.getpid()}")
    with draft.open("wb", buffering=_BUFFER_BYTES) as file:
        file.write(encode(tuple(head)))
        # One at a time, since each of orjson's results holds a page of memory while it lives.
        file.writelines(b"\n" + encode(verdict) for verdict in verdicts)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def read_head(path: Path) -> Head:
    with path.open("rb") as file:
        return Head(*orjson.loads(file.readline()))


def read_verdicts(path: Path) -> list[bytes]:
    """Lines with their endings, which the last one lacks in the file."""
    with path.open("rb", buffering=_BUFFER_BYTES) as file:
        lines = file.readlines()
    lines[-1] += b"\n"
    return lines[1:]
