"""Real comments to measure on."""

import json
from pathlib import Path
from typing import Any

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
