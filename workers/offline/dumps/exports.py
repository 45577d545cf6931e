"""The platforms' exports that douse knows. To add one, add an entry to EXPORTS."""

import html
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

from ....models.data.kaggle import impermium_text, is_impermium
from ....schemas.wire import dig
from .changes import recognise_change
from .json_rows import LIST_KEYS

Item = dict[str, Any]

_REPLY_KEYS = ("replies", "children", "comments")


def _with_replies(row: Item) -> Iterator[Item]:
    thread = [row]
    while thread:
        comment, replies = thread.pop(), []
        for key in filter(comment.__contains__, _REPLY_KEYS):
            # Replies are a list, or a page of them.
            lists = (comment[key], *(dig(comment[key], name) for name in LIST_KEYS))
            listed = chain.from_iterable(each for each in lists if type(each) is list)
            if found := [reply for reply in listed if type(reply) is dict]:
                replies += found
                del comment[key]
        thread += reversed(replies)
        yield comment


@dataclass(frozen=True)
class Export:
    name: str
    """`{}` stands for the format that it was saved in."""
    matches: Callable[[Item], Any] = lambda _: False
    """Whether a row is one of this export's."""
    fields: Mapping[str, str] | None = None
    """The column of each field that does not go by a usual name."""
    html: bool = False
    unescape: Callable[[str], str] | None = None
    skip: Callable[[Item, Mapping[str, str]], str | None] | None = None
    """Why a row holds no comment to judge, given the columns that are being read."""
    comments: Callable[[Item], Iterable[Item]] = _with_replies
    """The comments that a row holds."""
    xml: tuple[str, str] | None = None
    """The root's tag, and that of its rows."""


def _reddit_skip(row: Item, _: object) -> str | None:
    return row["body"][1:-1] if row.get("body") in ("[deleted]", "[removed]") else None


def _youtube_comments(thread: Item) -> Iterator[Item]:
    for comment in _with_replies(thread):
        top = dig(comment, "snippet.topLevelComment")
        comment = top if type(top) is dict else comment
        if type(snippet := comment.get("snippet")) is dict and "textOriginal" not in snippet:
            snippet["textOriginal"], comment["text_format"] = snippet.get("textDisplay"), "html"
        yield comment


def _disqus_skip(post: Item, mapping: Mapping[str, str]) -> str | None:
    # Where deletion is the decision to learn from, deleted posts that have text are rows.
    wanted = "decision" in mapping and post.get("message")
    return "deleted" if post.get("isDeleted") in ("true", "1") and not wanted else None


def _wordpress_comments(comment: Item) -> Iterator[Item]:
    if comment.get("comment_user_id") == "0":  # a guest
        comment["comment_user_id"] = None
    if str(comment.get("comment_date_gmt") or "0000").startswith("0000"):
        comment["comment_date_gmt"] = comment.get("comment_date")
    if comment.get("comment_approved") == "0":
        comment["comment_approved"] = "pending"
    yield comment


def _wordpress_skip(comment: Item, _: object) -> str | None:
    return kind if (kind := comment.get("comment_type")) in ("pingback", "trackback") else None


def _fields(text: str, id_: str, author_id: str, created_at: str, **more: str) -> dict[str, str]:
    return {"text": text, "id": id_, "author_id": author_id, "created_at": created_at, **more}


ANY_OTHER = Export("{}")
DEBEZIUM = Export("Debezium {}", recognise_change, comments=lambda event: [event])
EXPORTS = (
    DEBEZIUM,
    Export(
        "Reddit {}",
        lambda row: "subreddit" in row and "body" in row,
        unescape=html.unescape,
        skip=_reddit_skip,
    ),
    Export("Impermium {}", is_impermium, unescape=impermium_text),
    Export(
        "YouTube",
        lambda row: dig(row, "snippet.topLevelComment") or dig(row, "snippet.textDisplay"),
        _fields(
            *("snippet.textOriginal", "id", "snippet.authorChannelId.value", "snippet.publishedAt"),
            updated_at="snippet.updatedAt",
        ),
        comments=_youtube_comments,
    ),
    Export(
        "Disqus",
        fields=_fields("message", "id", "author.username", "createdAt"),
        html=True,
        skip=_disqus_skip,
        xml=("disqus", "post"),
    ),
    Export(
        "WordPress",
        fields=_fields("comment_content", "comment_id", "comment_user_id", "comment_date_gmt"),
        html=True,
        skip=_wordpress_skip,
        comments=_wordpress_comments,
        xml=("rss", "comment"),
    ),
    Export(
        "Stack Exchange",
        fields=_fields("Text", "Id", "UserId", "CreationDate"),
        xml=("comments", "row"),
    ),
)


def recognise(rows: list[Item]) -> Export:
    """By half of the rows, so that an odd one does not decide."""
    found = (e for e in EXPORTS if rows and 2 * len(list(filter(e.matches, rows))) >= len(rows))
    return next(found, ANY_OTHER)
