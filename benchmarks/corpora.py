"""Real comments to measure on."""

import io
import json
from pathlib import Path
from typing import Any

import zstandard


def reddit(path: Path) -> list[dict[str, Any]]:
    """Every row of a Pushshift dump as a Comment, deleted ones included."""
    decompressor = zstandard.ZstdDecompressor(max_window_size=2**31)
    with Path(path).open("rb") as file:
        rows = map(json.loads, io.BufferedReader(decompressor.stream_reader(file)))
        return [
            {
                "id": row["id"],
                "text": row["body"],
                "author_id": None if row["author"] == "[deleted]" else row["author"],
                "community": row["subreddit"],
                "created_at": int(row["created_utc"]),
            }
            for row in rows
        ]
