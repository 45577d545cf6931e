"""Writes the same comments as a dump of each format."""

import csv
import io
import json
from datetime import UTC, datetime, timedelta
from html import escape
from xml.sax.saxutils import quoteattr

import pyarrow as pa
import pyarrow.parquet as pq

from douse.schemas.comment import Comment
from douse.schemas.wire import encode


def comments(count):
    texts = ['Say "hi", then; go', "Déjà vu 🌷\nand more", "1 < 2 & 3 > 2", "NA"]
    return [
        Comment(
            id=str(number + 1),
            text=texts[number % 4] + (f" {number * 7919**3}" if number > 3 else ""),
            author_id=str(number % 7 + 1) if number % 3 else None,
            created_at=datetime(2024, 1, 2, tzinfo=UTC) + timedelta(hours=number),
        )
        for number in range(count)
    ]


def _records(comments):
    return [
        {name: record[name] for name in ("id", "text", "author_id", "created_at")}
        for record in json.loads(encode(comments))
    ]


def _table(comments, delimiter):
    written = io.StringIO()
    writer = csv.writer(written, delimiter=delimiter)
    writer.writerow(["ID", "Message", "User ID", "Created At"])
    writer.writerows(record.values() for record in _records(comments))
    return written.getvalue()


def _parquet(comments):
    rows = [
        {
            "id": int(c.id),
            "body": c.text,
            "user": {"id": c.author_id},
            "created": c.created_at,
            "x": 1,
        }
        for c in comments
    ]
    table, written = pa.Table.from_pylist(rows), io.BytesIO()
    times = table["created"].cast(pa.timestamp("ns", "Asia/Tokyo"))
    pq.write_table(table.set_column(3, "created", times), written, row_group_size=500)
    return written.getvalue()


def _reddit(comment):
    record = {
        "id": comment.id,
        "body": escape(comment.text, quote=False),
        "author": comment.author_id or "[deleted]",
        "created_utc": (str if comment.author_id else int)(int(comment.created_at.timestamp())),
        "subreddit": None,
    }
    return json.dumps(record) + "\n"


def _as_html(comment):
    return "<p>" + escape(comment.text).replace("\n", "<br>") + "</p>"


def disqus(posts):
    return (
        '<disqus xmlns="http://disqus.com" xmlns:dsq="http://disqus.com/disqus-internals">'
        f'<thread dsq:id="900"><message>An article</message></thread>{posts}</disqus>'
    )


def _disqus_post(comment):
    username = f"<username>{comment.author_id}</username>" if comment.author_id else ""
    return (
        f'<post dsq:id="{comment.id}"><id>wp_id=5</id><message><![CDATA[{_as_html(comment)}]]>'
        f"</message><createdAt>{comment.created_at:%FT%TZ}</createdAt><isDeleted>false</isDeleted>"
        f'<author><name>Guest</name>{username}</author><thread dsq:id="900"/></post>\n'
    )


def wordpress(*comments):
    elements = "".join(
        "<wp:comment>"
        + "".join(f"<wp:comment_{k}><![CDATA[{v}]]></wp:comment_{k}>" for k, v in comment.items())
        + "</wp:comment>\n"
        for comment in comments
    )
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n<!-- Made by <hand> -->\n'
        '<rss xmlns:wp="http://wordpress.org/export/1.2/">'
        f"<channel><item><title>A post</title>{elements}</item></channel></rss>"
    )


def _wordpress_comment(comment):
    return {
        "id": comment.id,
        "content": _as_html(comment),
        "author": "Guest",
        "user_id": comment.author_id or 0,
        "date_gmt": f"{comment.created_at:%F %T}",
    }


def _stack_exchange_row(comment):
    user = f' UserId="{comment.author_id}"' if comment.author_id else ""
    time = f"{comment.created_at:%FT%T}.000"
    return f'<row Id="{comment.id}" Text={quoteattr(comment.text)} CreationDate="{time}"{user} />\n'


def _youtube_comment(comment):
    snippet = {"textDisplay": _as_html(comment), "publishedAt": comment.created_at.isoformat()}
    if comment.author_id:
        snippet |= {"textOriginal": comment.text, "authorChannelId": {"value": comment.author_id}}
    return {"id": comment.id, "snippet": snippet}


def _youtube_pages(comments):
    items = list(map(_youtube_comment, comments))
    threads = [
        {"snippet": {"topLevelComment": items[at]}, "replies": {"comments": items[at + 1 : at + 3]}}
        for at in range(0, len(items), 3)
    ]
    return [
        {"kind": "youtube#commentThreadListResponse", "items": threads[at : at + 20]}
        for at in range(0, len(threads), 20)
    ]


WRITERS = {
    "CSV": lambda comments: _table(comments, ","),
    "TSV": lambda comments: _table(comments, "\t"),
    "JSON Lines": lambda comments: "".join(json.dumps(r) + "\n" for r in _records(comments)),
    "JSON/array": lambda comments: json.dumps(_records(comments), ensure_ascii=False),
    "JSON/objects": lambda comments: "\n".join(json.dumps(r, indent=2) for r in _records(comments)),
    "JSON/page": lambda comments: json.dumps({"message": "ok", "comments": _records(comments)}),
    "Parquet": _parquet,
    "Reddit JSON Lines": lambda comments: "".join(map(_reddit, comments)),
    "Disqus": lambda comments: disqus("".join(map(_disqus_post, comments))),
    "WordPress": lambda comments: wordpress(*map(_wordpress_comment, comments)),
    "Stack Exchange": lambda comments: (
        f"\ufeff<comments>{''.join(map(_stack_exchange_row, comments))}</comments>"
    ),
    "YouTube/array": lambda comments: json.dumps(_youtube_pages(comments), indent=1),
    "YouTube/lines": lambda comments: "\n".join(map(json.dumps, _youtube_pages(comments))),
}


def dump_bytes(kind, comments):
    written = WRITERS[kind](comments)
    return written if isinstance(written, bytes) else written.encode()
