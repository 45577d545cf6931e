"""JSON Lines, JSON arrays, and pages of an API such as YouTube's."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import orjson

from ....models.data.records import Record, Unreadable, json_lines
from ....models.data.streams import Source
from ...markup import html_to_text
from .json_stream import JsonStream, starts_with_page
from .reading import Reading

_JSON_START = re.compile(r'\[\s*([\[\]{"\d]|$)|^[ \t]*\{\s*["}]', re.MULTILINE)
_YOUTUBE_KIND = re.compile(r'"kind"\s*:\s*"youtube#comment|"topLevelComment"\s*:')
_YOUTUBE_MAPPING = {
    "text": "snippet.textOriginal",
    "id": "id",
    "author_id": "snippet.authorChannelId.value",
    "created_at": "snippet.publishedAt",
    "updated_at": "snippet.updatedAt",
}


def starts_as_json(start: str) -> bool:
    return bool(_JSON_START.match(start)) or _has_object_lines(start)


def read_json(source: Source) -> Reading:
    start = source.start()
    if not start.startswith("[") and _has_object_lines(start) and not starts_with_page(start):
        reading = Reading("JSON Lines", json_lines(source.lines(), _loads))
    else:
        reading = Reading("JSON", JsonStream(source.text(), source.name).records())
    if _YOUTUBE_KIND.search(start):
        return Reading("YouTube", _youtube_comments(reading.records), mapping=_YOUTUBE_MAPPING)
    return reading


def _has_object_lines(start: str) -> bool:
    """Looks at a few lines, since the first may be a broken one."""
    lines = [line.rstrip() for line in start.split("\n") if line.strip()][:3]
    return any(
        line.startswith("{") and (line.endswith("}") or len(line) == len(start.rstrip()))
        for line in lines
    )


def _loads(line: str) -> Any:
    try:
        return orjson.loads(line)
    except orjson.JSONDecodeError:
        # Real dumps hold NaN and emoji cut in half, which only the slower parser takes.
        return json.loads(line)


def _youtube_comments(threads: Iterable[Record]) -> Iterator[Record]:
    comments = (comment for _, thread in threads for comment in _thread_comments(thread))
    return enumerate(comments, 1)


def _thread_comments(thread: Any) -> list[dict[str, Any] | Unreadable]:
    if isinstance(thread, Unreadable):
        return [thread]
    try:
        top = thread["snippet"].get("topLevelComment", thread)
        comments = [top, *thread.get("replies", {}).get("comments", ())]
        for snippet in (comment["snippet"] for comment in comments):
            if "textOriginal" not in snippet and "textDisplay" in snippet:
                snippet["textOriginal"] = html_to_text(snippet["textDisplay"])
    except (KeyError, TypeError, AttributeError):
        return [Unreadable("not a YouTube comment or thread", json.dumps(thread))]
    return comments
