"""JSON Lines, JSON arrays, and pages of an API such as YouTube's."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic_core import from_json

from ....models.data.records import Record, Unreadable, json_lines
from ....models.data.streams import Source
from ...core.prepare.html import html_to_text
from .json_stream import LIST_KEYS, JsonStream, starts_with_page
from .reading import Reading

_JSON_START = re.compile(r'\[\s*[\[\]{]|\{\s*["}]|(?://|```).*\s*[\[{]')
_LINE = re.compile(r"[^\r\n]+")
_REPLY_KEYS = ("replies", "children", "comments")
_YOUTUBE_KIND = re.compile(r'"kind"\s*:\s*"youtube#comment|"topLevelComment"\s*:')
_YOUTUBE_MAPPING = {
    "text": "snippet.textOriginal",
    "id": "id",
    "author_id": "snippet.authorChannelId.value",
    "created_at": "snippet.publishedAt",
    "updated_at": "snippet.updatedAt",
}


def starts_as_json(start: str) -> bool:
    return bool(_JSON_START.match(start)) or _object_lines(start)[1:] == [True, True]


def read_json(source: Source, text_path: str) -> Reading:
    start = source.start()
    by_lines = not start.startswith("[") and any(_object_lines(start))
    if by_lines and not starts_with_page(start, text_path):
        name, records = "JSON Lines", json_lines(source.lines(), _loads)
    else:
        name, records = "JSON", JsonStream(source.pieces(), source.name, text_path).records()
    if _YOUTUBE_KIND.search(start):
        return Reading("YouTube", _youtube_comments(records), mapping=_YOUTUBE_MAPPING)
    return Reading(name, _with_replies(records))


def _with_replies(records: Iterable[Record]) -> Iterator[Record]:
    """Each row, and then the replies nested in it, which share its position."""
    for position, record in records:
        if isinstance(record, Unreadable) or record.keys().isdisjoint(_REPLY_KEYS):
            yield position, record
            continue
        thread = [record]
        while thread:
            comment = thread.pop()
            thread += reversed(_take_replies(comment))
            yield position, comment


def _take_replies(comment: dict[str, Any]) -> list[dict[str, Any]]:
    replies = []
    for key in _REPLY_KEYS:
        listed = comment.get(key)
        if type(listed) is dict:  # A page of them.
            listed = [
                row for name in LIST_KEYS if type(rows := listed.get(name)) is list for row in rows
            ]
        if type(listed) is list and (found := [row for row in listed if type(row) is dict]):
            replies += found
            del comment[key]
    return replies


def _object_lines(start: str) -> list[bool]:
    """Whether each of the first lines is one object. The very first may be broken, or too long."""
    lines = [line.rstrip() for line in _LINE.findall(start) if line.strip()][:3]
    return [line.startswith("{") and (line.endswith("}") or len(lines) == 1) for line in lines]


def _loads(line: str) -> Any:
    try:
        return from_json(line)  # Unlike orjson, it keeps an id of over 64 bits whole.
    except ValueError:
        # Real dumps hold emoji cut in half, which only the slower parser takes.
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
