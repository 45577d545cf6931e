"""The platforms' exports that douse knows. To add one, add an entry to EXPORTS."""

import html
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ....models.data.kaggle import impermium_text, is_impermium
from ....schemas.wire import dig
from . import quirks
from .changes import recognise_change
from .json_rows import PAGE_ID
from .quirks import FieldColumns, RawRow


@dataclass(frozen=True)
class Export:
    name: str
    """`{}` stands for the format that it was saved in."""
    matches: Callable[[RawRow], Any] = lambda _: False
    """Whether a row is one of this export's."""
    fields: FieldColumns = field(default_factory=dict)
    """The column of each field that does not go by a usual name. Of several, the first there is."""
    files: str | None = None
    """A pattern for the names of its files of comments, among those of a folder or an archive."""
    lists: Sequence[str] = ()
    """The dotted paths of its rows in JSON, if they are not usual ones."""
    xml: tuple[str, str] | None = None
    """The root's tag, and that of its rows."""
    reads: Sequence[str] = ()
    """Other columns that it needs from Parquet."""
    comments: Callable[[RawRow], Iterable[RawRow]] = quirks.with_replies
    """The comments that a row holds."""
    skip: Sequence[Callable[[RawRow, FieldColumns], str | None]] = ()
    """Each may say why a comment is not to be judged, given the columns that are being read."""
    html: bool = False
    unescape: Callable[[str], str] | None = None


def _fields(text: str, id_: str, author_id: str, created_at: str, **more: str) -> FieldColumns:
    return {"text": text, "id": id_, "author_id": author_id, "created_at": created_at, **more}


def _has(*keys: str) -> Callable[[RawRow], bool]:
    return lambda row: all(key in row for key in keys)


ANY_OTHER = Export("{}")
DEBEZIUM = Export(
    "Debezium {}", recognise_change, reads=["__op", "__deleted"], comments=lambda event: [event]
)
EXPORTS = (
    DEBEZIUM,
    Export(
        "Reddit {}", _has("subreddit", "body"), skip=[quirks.placeholder], unescape=html.unescape
    ),
    Export("Impermium {}", is_impermium, unescape=impermium_text),
    Export(
        "YouTube",
        lambda row: dig(row, "snippet.topLevelComment") or dig(row, "snippet.textDisplay"),
        _fields(
            *("snippet.textOriginal", "id", "snippet.authorChannelId.value", "snippet.publishedAt"),
            updated_at="snippet.updatedAt",
        ),
        comments=quirks.youtube_comments,
    ),
    Export(
        "Slack",
        lambda row: (
            row.get("type") == "message" and re.fullmatch(r"\d{10}\.\d{6}", str(row.get("ts")))
        ),
        _fields("text", "id", "user", "ts"),
        files=r"\d{4}-\d\d-\d\d\.json",
        comments=quirks.slack_comments,
        skip=[quirks.slack_notice, quirks.no_text],
        unescape=quirks.slack_text,
    ),
    Export(
        "Telegram",
        lambda row: "date" in row and "type" in row and ("from_id" in row or "actor_id" in row),
        # Ids are unique only within a chat, and `date` is in the exporter's own time zone.
        _fields("text", "id", "from_id", "date_unixtime date", community=PAGE_ID),
        files=r"result\.json",
        lists=["chats.list.messages", "left_chats.list.messages"],
        comments=quirks.telegram_comments,
        skip=[quirks.telegram_notice, quirks.no_text],
    ),
    Export(
        "Hacker News {}",
        lambda row: (
            "time" in row
            and ("by" in row or "deleted" in row)
            and (row["type"] in ("comment", "story", "job") if "type" in row else "parent" in row)
            and row.keys().isdisjoint(("body", "author", "user", "author_id", "user_id"))
        ),
        _fields("text", "id", "by", "time"),
        reads=["by", "type", "parent", "deleted"],
        skip=[quirks.deleted, quirks.placeholder, quirks.no_text],
        html=True,
    ),
    Export(
        "Hacker News (Algolia)",
        _has("created_at_i"),
        _fields("comment_text text story_text", "objectID id", "author", "created_at_i"),
        lists=["hits"],
        skip=[quirks.placeholder, quirks.no_text],
        html=True,
    ),
    Export(
        "Twitch",
        _has("content_offset_seconds", "message"),
        _fields(
            *("message.body", "_id", "commenter._id", "created_at"),
            community="channel_id",
            author_tags="badges",
            author_created_at="commenter.created_at",
        ),
        comments=quirks.twitch_comments,
    ),
    Export(
        "Mastodon",
        lambda row: row.get("type") in ("Create", "Announce") and "actor" in row,
        _fields("object.content", "object.id", "actor", "published object.published"),
        files=r"outbox\.json",
        lists=["orderedItems"],
        skip=[quirks.mastodon_boost, quirks.no_text],
        html=True,
    ),
    Export(
        "Mastodon API",
        _has("account", "content", "spoiler_text"),
        _fields("content", "id", "account.id", "created_at"),
        lists=["ancestors", "descendants"],
        skip=[quirks.mastodon_boost, quirks.no_text],
        html=True,
    ),
    Export(
        "Discourse",
        _has("cooked"),
        {"text": "cooked", "author_tags": "roles"},
        lists=["post_stream.posts", "latest_posts"],
        reads=["cooked"],
        comments=quirks.discourse_comments,
        skip=[quirks.deleted, quirks.no_text],
        html=True,
    ),
    Export(
        "Discourse archive",
        _has("topic_title", "is_pm"),
        {"text": "post_raw post", "id": "url"},
        files=r"user_archive(-[\w.-]+)?\.csv",
    ),
    Export(
        "Disqus",
        fields=_fields("message", "id", "author.username", "createdAt"),
        xml=("disqus", "post"),
        skip=[quirks.deleted],
        html=True,
    ),
    Export(
        "WordPress",
        fields=_fields("comment_content", "comment_id", "comment_user_id", "comment_date_gmt"),
        xml=("rss", "comment"),
        comments=quirks.wordpress_comments,
        skip=[quirks.wordpress_notice],
        html=True,
    ),
    Export(
        "Stack Exchange",
        fields=_fields("Text", "Id", "UserId", "CreationDate"),
        xml=("comments", "row"),
    ),
)


def recognise(rows: list[RawRow]) -> Export:
    """By half of the rows, so that an odd one does not decide."""
    found = (e for e in EXPORTS if rows and 2 * len(list(filter(e.matches, rows))) >= len(rows))
    return next(found, ANY_OTHER)
