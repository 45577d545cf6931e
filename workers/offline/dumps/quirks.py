"""What it takes to undo each platform's own way of writing its comments."""

import html
import re
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

from ....schemas.wire import dig
from .json_rows import LIST_KEYS, PAGE_ID

RawRow = dict[str, Any]
FieldColumns = Mapping[str, str]

_REPLY_KEYS = ("replies", "children", "comments")
_PLACEHOLDERS = {
    "[deleted]": "deleted",
    **dict.fromkeys(["[removed]", "[ Removed by Reddit ]", "[ Removed by moderator ]"], "removed"),
    **dict.fromkeys(["[dead]", "[flagged]"], "removed"),
    "[delayed]": "no text",
}
_SLACK_LINK = re.compile(r"<((?:[@#!]|\w+:)[^<>|]+)(?:\|([^<>]*))?>")
_SLACK_NOTICE = re.compile(r"(channel|group)_\w+|bot_(add|remove)|(un)?pinned_item|reminder_add")
_WORDPRESS_NOTICES = ("pingback", "trackback", "order_note", "action_log", "webhook_delivery")


def with_replies(row: RawRow) -> Iterator[RawRow]:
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


def youtube_comments(thread: RawRow) -> Iterator[RawRow]:
    for comment in with_replies(thread):
        top = dig(comment, "snippet.topLevelComment")
        comment = top if type(top) is dict else comment
        if type(snippet := comment.get("snippet")) is dict and "textOriginal" not in snippet:
            snippet["textOriginal"], comment["text_format"] = snippet.get("textDisplay"), "html"
        yield comment


def wordpress_comments(comment: RawRow) -> Iterator[RawRow]:
    if comment.get("comment_user_id") == "0":  # a guest
        comment["comment_user_id"] = None
    if str(comment.get("comment_date_gmt") or "0000").startswith("0000"):
        comment["comment_date_gmt"] = comment.get("comment_date")
    if comment.get("comment_approved") == "0":
        comment["comment_approved"] = "pending"
    yield comment


def slack_comments(message: RawRow) -> Iterator[RawRow]:
    """Its `replies` only point to other messages. A `ts` is unique only within its channel."""
    # In a log of edits, each has a `ts` of its own.
    ts, channel = message.get("original_ts") or message.get("ts"), message.get(PAGE_ID)
    message["id"] = f"{channel}/{ts}" if ts and channel else ts
    yield message


def slack_text(text: str) -> str:
    def shown(link: re.Match[str]) -> str:
        target, label = link.groups()
        if target[0] in "@#!":
            return target[0].replace("!", "@") + (label or target[1:]).removeprefix("@")
        return f"{label} ({target})" if label and label not in target else target

    return html.unescape(_SLACK_LINK.sub(shown, text))


def telegram_comments(message: RawRow) -> Iterator[RawRow]:
    """Formatted text is a list of pieces. Quotes and links survive as HTML."""
    if type(message.get("text")) is list:
        pieces = [piece if type(piece) is dict else {"text": piece} for piece in message["text"]]
        if any(piece.get("type") in ("blockquote", "text_link") for piece in pieces):
            message |= {"text": "".join(map(_telegram_html, pieces)), "text_format": "html"}
        else:
            message["text"] = "".join(str(piece.get("text", "")) for piece in pieces)
    yield message


def _telegram_html(piece: RawRow) -> str:
    text, href = (html.escape(str(piece.get(key, ""))) for key in ("text", "href"))
    if piece.get("type") == "blockquote":
        return f"<blockquote>{text}</blockquote>"
    return f'<a href="{href}">{text}</a>' if href else text


def twitch_comments(comment: RawRow) -> Iterator[RawRow]:
    if type(badges := dig(comment, "message.user_badges")) is list:
        comment["badges"] = [dig(badge, "_id") for badge in badges]
    yield comment


def discourse_comments(post: RawRow) -> Iterator[RawRow]:
    post["roles"] = [
        role for role in ("admin", "moderator", "staff") if _is_true(post, role)
    ] or None
    yield post


def placeholder(row: RawRow, fields: FieldColumns) -> str | None:
    text = dig(row, fields["text"])
    return _PLACEHOLDERS.get(text) if type(text) is str else None


def no_text(row: RawRow, fields: FieldColumns) -> str | None:
    """Such as a sticker, a picture or a link story."""
    return "no text" if dig(row, fields["text"]) in (None, "") else None


def deleted(row: RawRow, fields: FieldColumns) -> str | None:
    # Where deletion is the decision to learn from, deleted rows that have text are read.
    wanted = "decision" in fields and not no_text(row, fields)
    flagged = any(_is_true(row, key) for key in ("deleted", "isDeleted", "user_deleted"))
    return "deleted" if flagged and not wanted else None


def wordpress_notice(comment: RawRow, _: FieldColumns) -> str | None:
    kind = comment.get("comment_type")
    return kind.replace("_", " ") if kind in _WORDPRESS_NOTICES else None


def slack_notice(message: RawRow, _: FieldColumns) -> str | None:
    if (kind := str(message.get("subtype"))) in ("tombstone", "message_deleted"):
        return "deleted"
    return "notice" if _SLACK_NOTICE.fullmatch(kind) else None


def telegram_notice(message: RawRow, _: FieldColumns) -> str | None:
    return "notice" if message.get("type") == "service" else None


def mastodon_boost(row: RawRow, _: FieldColumns) -> str | None:
    return "boost" if row.get("type") == "Announce" or row.get("reblog") else None


def _is_true(row: RawRow, key: str) -> bool:
    return str(row.get(key)).lower() in ("true", "1")
