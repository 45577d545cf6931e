"""Platforms' exports, in each form that their tools write. Those in cases/ are model-written."""

import json
import random
from contextlib import suppress
from datetime import UTC, datetime
from io import BytesIO
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl import Workbook

from douse.schemas.errors import UserError
from douse.workers.core.prepare.body import read_body
from douse.workers.offline.dumps import Row, read_dump
from support.dump_files import wordpress
from support.packing import tarred, zipped

CASES = Path(__file__).with_name("cases")
START = datetime(2024, 3, 10, 10, tzinfo=UTC)
INSULTS = [
    "You are a stupid fucking idiot",
    "Shut up, you worthless moron",
    "Go to hell, you ugly bitch",
]
REPLIES = [
    "Please keep it civil.",
    "That breaks rule 1, so I removed it.",
    "Do not talk to people like that here.",
    "This is your last warning.",
]


def by(author, *texts):
    return [(author, text) for text in texts]


EXPECTED = {
    "slack-day.json": [*by("U01AAA", *INSULTS), (None, "Build passed")],
    "telegram-author.json": by("user11", *INSULTS),
    "telegram-text-list.json": by(
        "user11", "Morning all", "@pat you are a stupid fucking idiot", INSULTS[1]
    ),
    "hn-items.json": [
        *by("pat", "You're a stupid idiot\nGo away", "It's a fair point & well put"),
        "deleted",
    ],
    "twitchdownloader.json": by("77", *INSULTS),
    "mastodon-outbox.json": by("https://example.org/users/pat", "Good morning", INSULTS[0]),
    "discourse-topic.json": by("pat", "Good morning", INSULTS[0]),
    "quoted-reply.jsonl": by("the_moderator", *REPLIES),
    "wxr-blockquote.xml": by("5", *[REPLIES[0]] * 3),
}


def said(rows):
    """Each comment's author and own words, or why the row is not one."""
    return [
        (row.comment.author_id, own_words(row.comment)) if type(row) is Row else row[1]
        for row in rows
    ]


def own_words(comment):
    return read_body(comment.text, html=comment.text_format == "html").own


def case(name):
    return json.loads((CASES / name).read_text())


def as_bytes(document):
    return json.dumps(document).encode()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", EXPECTED)
def test_each_case_keeps_its_authors_and_times(dump_of, name, encoding):
    dump = dump_of((CASES / name).read_text().replace("\n", "\r\n").encode(encoding))
    rows = list(dump)
    assert said(rows) == EXPECTED[name]
    assert rows[0].comment.created_at.replace(microsecond=0) == START
    ids = [row.comment.id for row in rows if type(row) is Row]
    assert len(set(ids)) == len(ids)
    assert dump.notes() == []


@pytest.mark.parametrize("sort_keys", [False, True])
@pytest.mark.parametrize("name", [name for name in EXPECTED if name.endswith(".json")])
def test_each_case_on_one_line(dump_of, name, sort_keys):
    assert said(dump_of(json.dumps(case(name), sort_keys=sort_keys))) == EXPECTED[name]


def test_a_column_of_empty_texts_is_named(dump_of):
    with pytest.raises(UserError, match=r"every text in .* is empty, in the column 'text'"):
        read_dump(CASES / "empty-text-column.csv")
    with pytest.raises(UserError, match="is empty, in the column 'Body'"):
        list(dump_of("id,Body\n" + "1,\n" * 2000))
    assert len(list(dump_of("id,Body\n" + "1,\n" * 2000 + "2,hi\n"))) == 2001


@pytest.fixture(params=["folder", "zip", "tar.gz"])
def bundle(request, tmp_path):
    def bundle(files, **fields):
        path = tmp_path / "export"
        if request.param != "folder":
            path.write_bytes((zipped if request.param == "zip" else tarred)(**files))
        for name, data in files.items() if request.param == "folder" else ():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).write_bytes(data)
        return read_dump(path, fields)

    return bundle


def test_a_slack_workspace(bundle):
    def message(text, **more):
        return {"type": "message", "user": "U2", "text": text, "ts": "1710064800.000100", **more}

    thread = message(
        "&gt; idiot\n<@U1> <!here> &lt;3 <#C1|help> <https://a.example|this>",
        replies=[{"user": "U1", "ts": "1710064900.000100"}],
    )
    others = [message("<@U2> has joined", subtype="channel_join"), message("", files=[{"id": 1}])]
    dump = bundle(
        {
            "users.json": as_bytes([{"id": "U2", "name": "kim"}]),
            "general/2024-03-10.json": (CASES / "slack-day.json").read_bytes(),
            "random/2024-03-10.json": as_bytes([thread, *others]),
        }
    )
    rows = list(dump)
    assert said(rows) == [
        *EXPECTED["slack-day.json"],
        ("U2", "@U1 @here <3 #help this (https://a.example)"),
        "notice",
        "no text",
    ]
    assert [rows[at].comment.id[:9] for at in (0, 4)] == ["general/1", "random/17"]
    assert (dump.notes(), dump.progress()) == (["These files were not read: 'users.json'"], 1)


def test_a_whole_telegram_account(bundle):
    chat = case("telegram-author.json")
    message = chat["messages"][0]
    quote = [{"type": "blockquote", "text": "idiot"}, "1 < 2"]
    joined = {"id": 2, "type": "service", "date": message["date"], "actor_id": "user1", "text": ""}
    other = {"id": 2, "messages": [message | {"text": quote}, joined, message | {"text": ""}]}
    account = {
        "about": "Here is the data you requested.",
        "contacts": {"list": [{"first_name": "Kim"}] * 3000},
        "chats": {"about": "All chats.", "list": [chat, {"id": 3, "messages": []}]},
        "left_chats": {"list": [other]},
    }
    files = {"result.json": json.dumps(account, indent=1).encode(), "chats/1/photo.jpg": b"\xff"}
    rows = list(bundle(files))
    assert said(rows) == [*by("user11", *INSULTS, "1 < 2"), "notice", "no text"]
    assert [(row.comment.community, row.comment.id) for row in rows[::3]] == [
        ("1", "1"),
        ("2", "1"),
    ]


def test_a_mastodon_archive(bundle):
    outbox = case("mastodon-outbox.json")
    first = outbox["orderedItems"][0]
    first["object"]["tag"] = [{"name": "x" * 2000}]
    outbox["orderedItems"] = [first] * 150 + [first | {"type": "Announce", "object": "elsewhere"}]
    likes = as_bytes({"orderedItems": ["https://example.org/s/9"]})
    rows = said(bundle({"likes.json": likes, "outbox.json": as_bytes(outbox)}))
    assert rows == EXPECTED["mastodon-outbox.json"][:1] * 150 + ["boost"]


def test_a_discourse_users_archive(bundle):
    posts = (
        b"topic_title,is_pm,post_raw,url,created_at\nHi,No,Hello,/t/1/2,2024-03-10 10:00:00 UTC\n"
    )
    (row,) = bundle({"user_archive.csv": posts, "badges.csv": b"badge_id\n1\n"})
    assert (row.comment.id, row.comment.text, row.comment.created_at) == ("/t/1/2", "Hello", START)


def test_one_hacker_news_item_to_a_file(bundle):
    items = case("hn-items.json")
    items += [items[0] | {"id": 14, "text": "[dead]"}, items[0] | {"id": 15, "dead": True}]
    items += [{"id": 16, "type": "story", "by": "kim", "time": 1710064800, "title": "A link"}]
    rows = said(bundle({f"{item['id']}.json": as_bytes(item) for item in items}))
    assert rows == [*EXPECTED["hn-items.json"], "removed", rows[0], "no text"]


def test_a_bad_row_or_file_among_several_is_named(bundle):
    dump = bundle({"a.jsonl": b'{"text": "a"}\n{"text": \n', "b.json": b'[{"text": "b"}, {'})
    rows = []
    with pytest.raises(UserError, match=r"export.b\.json is truncated"):
        rows.extend(dump)
    assert said(rows)[::2] == [(None, "a"), (None, "b")]
    assert rows[1].cause.endswith("(a.jsonl, at 2)")


def test_tables_that_may_differ_are_not_read_as_one(bundle):
    with pytest.raises(UserError, match=r"holds 2 files \('a.csv', 'b.json'\)"):
        bundle({"a.csv": b"text\nhi\n", "b.json": b'[{"text": "hi"}]'})


def test_hacker_news_as_parquet_and_from_algolia(dump_of, tmp_path):
    items = [dict.fromkeys(["by", "text", "deleted"]) | item for item in case("hn-items.json")]
    pq.write_table(pa.Table.from_pylist(items), tmp_path / "hn")
    assert said(read_dump(tmp_path / "hn")) == EXPECTED["hn-items.json"]
    hit = {
        "objectID": "1",
        "author": "pat",
        "comment_text": "a &amp; b",
        "created_at_i": 1710064800,
    }
    assert said(dump_of(as_bytes({"hits": [hit]}))) == [("pat", "a & b")]


def test_mastodons_api(dump_of):
    status = {"id": "1", "account": {"id": "7"}, "content": "<p>Hi</p>", "spoiler_text": ""}
    context = {"ancestors": [status], "descendants": [status | {"reblog": status}]}
    assert said(dump_of(as_bytes(context))) == [("7", "Hi"), "boost"]


def test_twitch_gives_badges_and_passes_over_embedded_images(dump_of):
    chat = case("twitchdownloader.json")
    chat["comments"][0]["message"]["user_badges"] = [{"_id": "moderator", "version": "1"}]
    chat["embeddedData"] = {"thirdParty": [{"data": "A" * 1_000_000}] * 17}
    first, *others = (row.comment for row in dump_of(as_bytes(chat)))
    assert (first.author_tags, first.author_created_at.year) == (("moderator",), 2020)
    assert (first.community, len(others)) == ("1", 2)


def test_discourse_gives_roles(dump_of):
    post = {"id": 1, "user_id": 3, "username": "pat", "cooked": "<p>Hi</p>", "moderator": True}
    row, gone = dump_of(as_bytes({"latest_posts": [post, post | {"user_deleted": True}]}))
    assert (row.comment.author_id, row.comment.author_tags) == ("3", ("moderator",))
    assert gone.reason == "deleted"


def test_what_a_platform_wrote_itself_is_skipped(dump_of):
    assert said(dump_of("subreddit,body\npics,[ Removed by Reddit ]\n")) == ["removed"]
    shop = wordpress({"content": "Paid", "type": "order_note"}, {"content": "Hi", "type": "review"})
    assert said(dump_of(shop)) == ["order note", (None, "Hi")]


def test_one_row_like_an_exports_does_not_make_the_file_one(dump_of):
    rows = [{"body": "[removed]"}] * 2 + [{"body": "hi", "subreddit": "pics"}]
    assert said(dump_of(as_bytes(rows)))[0] == (None, "[removed]")


@pytest.mark.parametrize("name", [name for name in EXPECTED if name.endswith(".json")])
def test_a_value_of_any_type_anywhere_gives_rows_or_a_clear_error(dump_of, name):
    def places(value):
        for key in value if type(value) is dict else range(len(value) * (type(value) is list)):
            yield value, key
            if type(value[key]) in (dict, list):
                yield from places(value[key])

    chance, comments = random.Random(0), 0
    for _ in range(100):
        holder, key = chance.choice(list(places(document := case(name))))
        holder[key] = chance.choice(
            [None, True, 1.5, "", "<@>", [], [None], [[]], {}, {"text": {}}]
        )
        with suppress(UserError):
            comments += sum(type(row) is Row for row in dump_of(as_bytes(document)))
    assert comments > 100


def test_a_failed_download_among_json_files_costs_only_itself(bundle):
    item = as_bytes(case("hn-items.json")[0] | {"by": "None"})
    rows = list(bundle({"1.json": b"null", "2.json": b"", "3.json": b"Slow down", "4.json": item}))
    assert [row.raw for row in rows[:2]] == ["null", "Slow down"]
    assert [row.comment.author_id for row in rows[2:]] == ["None"]


def test_authors_that_go_unread_are_told(bundle):
    files = {"a.json": b'[{"text": "a", "author": "x"}]', "b.json": b'[{"text": "b", "user": "y"}]'}
    list(dump := bundle(files, created_at=""))
    assert [note[:35] for note in dump.notes()] == ["Some rows have author_id in 'user',"]


def test_a_chat_whose_id_comes_too_late_is_told(bundle):
    chat = dict(reversed(case("telegram-author.json").items()))
    list(dump := bundle({"result.json": as_bytes(chat)}))
    assert dump.notes() == ["Rows that no chat's `id` comes before have no community"]


def test_a_logged_slack_edit_is_the_same_comment(dump_of):
    first = case("slack-day.json")[0]
    edit = {"subtype": "message_changed", "original_ts": first["ts"], "ts": "1710064999.000100"}
    written, edited = (row.comment for row in dump_of(as_bytes([first, first | edit])))
    assert written.id == edited.id
    assert written.created_at < edited.created_at


def test_only_an_exports_own_text_is_html(dump_of):
    posts = as_bytes([{"id": 1, "cooked": "<p>a</p>", "raw": "> idiot\n\nif a <b then"}])
    assert said(dump_of(posts, text="raw")) == [(None, "if a <b then")]
    assert said(dump_of(posts, text="Cooked")) == [(None, "a")]


def test_a_workbook_in_a_folder_or_an_archive(bundle):
    book = Workbook()
    book.active.append(["user", "text"])
    book.active.append(["pat", "Hi"])
    book.save(saved := BytesIO())
    assert said(bundle({"labels.xlsx": saved.getvalue()})) == [("pat", "Hi")]
