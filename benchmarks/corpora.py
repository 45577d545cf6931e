"""Real comments to measure on."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from douse.models.data.labelled import read_labelled
from douse.models.data.streams import Source


def reddit(path: Path) -> list[dict[str, Any]]:
    """Every row of a Pushshift dump as a Comment, deleted ones included."""
    with Source(Path(path)) as source:
        return [
            {
                "id": row["id"],
                "text": row["body"],
                "author_id": None if row["author"] == "[deleted]" else row["author"],
                "community": row["subreddit"],
                "created_at": int(row["created_utc"]),
            }
            for row in map(json.loads, source.lines())
        ]


def distinct_texts(dump: Path, labelled: Path) -> tuple[list[str], list[str]]:
    """Those of a Pushshift dump, and the first 20,000 of a labelled file."""
    posts = dict.fromkeys(comment["text"] for comment in reddit(dump))
    return list(posts), list(dict.fromkeys(read_labelled([labelled]).texts))[:20_000]


def spread(texts: Sequence[str], count: int) -> list[str]:
    """A sample with the same lengths as the whole."""
    ordered = sorted(texts, key=len)
    return [ordered[int((step + 0.5) * len(ordered) / count)] for step in range(count)]
