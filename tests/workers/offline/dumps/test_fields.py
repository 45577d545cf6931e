"""Finding columns, and reading ids, authors and labels from them."""

import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from douse.schemas.errors import UserError
from douse.workers.offline.dumps import Rejected


def test_usual_names_are_found_in_any_case_and_reported(dump_of):
    dump = dump_of("Comment;USERNAME;userId;Body;Forum;Severe Toxic\nx;ann;7;hi;news;1\n")
    assert dump.mapping == {
        "text": "Body",
        "author_id": "userId",
        "community": "Forum",
        "severe_toxic": "Severe Toxic",
    }


def test_given_fields_win_and_may_be_paths_or_nothing(dump_of):
    line = '{"text": "no", "date": "soon", "after": {"said": "<b>yes</b> &amp; so", "by": 7}}'
    (row,) = dump_of(line, html=True, text="after.said", author_id="After.By", created_at="")
    assert (row.comment.text_format, row.comment.author_id) == ("html", "7")
    assert row.comment.text == "<b>yes</b> &amp; so"


def test_a_key_that_first_comes_late_is_still_read(dump_of):
    lines = '{"text": "a"}\n' * 1500 + '{"text": "b", "user": {"id": 7}, "mod": "removed"}\n'
    dump = dump_of(lines, decision="mod")
    last = list(dump)[-1]
    assert (last.comment.author_id, last.labels) == ("7", {"decision": 1})
    assert dump.mapping["author_id"] == "user.id"


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({}, "pass --field text=COLUMN. It has 'id', 'said'"),
        ({"text": "sayd"}, "no column 'sayd' for text; it has 'id', 'said'"),
        ({"author": "id"}, "no field 'author': choose from text, id, author_id"),
    ],
)
def test_a_wrong_mapping_is_explained(dump_of, fields, message):
    with pytest.raises(UserError, match=message):
        dump_of("id,said\n1,hi\n", **fields)


def test_made_up_ids_are_distinct_and_do_not_depend_on_how_the_file_was_saved(dump_of):
    def ids(contents):
        return [row.comment.id for row in dump_of(contents)]

    clean = ids('text,author\n"a\nb",u\n"a\nb",u\n')
    assert ids('Title\r\n\r\nauthor;text\r\nu;"a\r\nb"\r\n;\r\nu;"a\r\nb"\r\n') == clean
    assert len({*clean, *ids("text,author\nother,u\n")}) == 3


def test_spellings_of_nobody_are_not_one_author(dump_of):
    authors = ["", "NULL", "\\N", "nan", "[deleted]", " 7 ", "7.0"]
    rows = list(dump_of("text,community,author\n" + "".join(f"hi,NA,{each}\n" for each in authors)))
    assert [row.comment.author_id for row in rows] == [None] * 5 + ["7", "7"]
    assert rows[0].comment.community == "NA"


def test_an_id_that_a_spreadsheet_rounded_is_rejected(dump_of):
    rounded, base36 = dump_of("id,text\n1.23457E+17,a\n1e5,b\n")
    assert rounded == Rejected(
        2,
        "bad id: it was rounded to a float, so export it again as text",
        '{"id": "1.23457E+17", "text": "a"}',
    )
    assert base36.comment.id == "1e5"


@pytest.mark.parametrize("field", ["id", "author_id", "community"])
@pytest.mark.parametrize(
    "layout", ['{"text": "a", "%s": %s}\n', '[{"text": "a", "%s": %s}]', "text,%s\na,%s\n"]
)
def test_a_large_id_is_whole_or_rejected(dump_of, layout, field):
    for whole in (2**53 + 1, 2**64 + 1, -(2**63) - 1, f"{2**53 - 1}.0"):
        (row,) = dump_of(layout % (field, whole))
        assert getattr(row.comment, field) == str(whole).removesuffix(".0")
    for rounded in (float(2**53 + 1), -1.2345678901234568e18, 1e22, "1.2345678901234568E18"):
        (row,) = dump_of(layout % (field, rounded))
        assert row.cause.startswith(f"bad {field}: it was rounded")


def test_an_id_that_single_precision_rounded_is_rejected(dump_of):
    authors = pa.array([2.0**24 - 1, None, 2.0**24 + 1, -(2.0**24) - 1], pa.float32())
    pq.write_table(pa.table({"text": list("abcd"), "author_id": authors}), file := io.BytesIO())
    whole, nobody, *rounded = dump_of(file.getvalue())
    assert (whole.comment.author_id, nobody.comment.author_id) == ("16777215", None)
    assert [row.cause[:29] for row in rounded] == ["bad author_id: it was rounded"] * 2


def test_unknown_labels_are_left_out_and_bad_ones_rejected(dump_of):
    known, unknown, bad = dump_of("text,toxic,threat\na,0.5,TRUE\nb,-1,\nc,7,0\n")
    assert (known.labels, unknown.labels) == ({"toxic": 0.5, "threat": 1}, {})
    assert bad.cause.startswith("bad toxic")


@pytest.mark.parametrize(
    ("column", "cell", "removed"),
    [
        ("removed", "1", 1),
        ("is_deleted", "false", 0),
        ("status", "Rejected", 1),
        ("status", "approved", 0),
        ("isApproved", "true", 0),
        ("isApproved", "0", 1),
        ("unapproved", "1", 1),
    ],
)
def test_a_decision_of_one_means_removed(dump_of, column, cell, removed):
    (row,) = dump_of(f"text,{column}\nhi,{cell}\n", decision=column)
    assert row.labels == {"decision": removed}


@pytest.mark.parametrize(("column", "fields"), [("content", {}), ("said", {"text": "said"})])
def test_values_that_are_usual_names_do_not_make_a_row_the_header(dump_of, column, fields):
    dump = dump_of(f"role,type,{column}\nuser,message,one\nuser,message,two\n", **fields)
    assert [row.comment.text for row in dump] == ["one", "two"]


@pytest.mark.parametrize("at", [0, 2])
@pytest.mark.parametrize(
    ("odd", "author"),
    [
        ({"user": {}}, None),
        ({"user": {"$oid": "f00"}}, "f00"),
        ({"date": {"$date": {"$numberLong": "1710064800000"}}}, "u"),
        ({"username": "bot"}, "u"),
        ({"user": None, "username": "bot", "created": "2020-01-01"}, None),
        ({"comment_text": "other"}, "u"),
    ],
)
def test_one_odd_row_does_not_decide_for_the_others(dump_of, odd, author, at):
    rows = [{"text": "hi", "user": "u", "date": 1710064800} for _ in range(3)]
    rows[at] |= odd
    comments = [row.comment for row in dump_of(json.dumps(rows))]
    assert {(comment.text, comment.created_at.year) for comment in comments} == {("hi", 2024)}
    assert [comment.author_id for comment in comments] == [
        author if n == at else "u" for n in range(3)
    ]


def test_ids_win_over_names_though_guests_lack_them(dump_of):
    dump = dump_of("text,author,user_id\n" + "hi,Guest,\n" * 20 + "hi,ann,7\n" * 2)
    assert dump.mapping["author_id"] == "user_id"


def test_missing_authors_and_times_are_noted_with_the_likely_columns(dump_of):
    contents = "text,likes,sender_nick,sent_on\nhi,1,ann,2024-01-02\n"
    list(dump := dump_of(contents))
    authors, times = dump.notes()
    assert "nobody can be escalated" in authors
    assert authors.endswith("--field author_id=COLUMN. Likely columns: 'sender_nick'")
    assert times.endswith("--field created_at=COLUMN. Likely columns: 'sent_on'")
    list(dump := dump_of(contents, author_id="sender_nick", created_at=""))
    assert dump.notes() == []


@pytest.mark.parametrize("indent", [None, 1])
def test_any_list_of_rows_can_be_named(dump_of, indent):
    answers = {"answers": [{"said": "a"}, {"said": "b"}]}
    document = json.dumps({"id": 1, "body": "Why?", "thread": answers}, indent=indent)
    rows = dump_of(document, rows="thread.answers", text="said")
    assert [row.comment.text for row in rows] == ["a", "b"]
    list(dump := dump_of(document))
    assert dump.notes()[0].endswith("pass --rows: 'thread.answers'")
    with pytest.raises(UserError, match="pass --rows with their list, one of 'answers'"):
        dump_of(json.dumps(answers, indent=indent))
    with pytest.raises(UserError, match="no list at 'answer'"):
        dump_of(document, rows="answer")


def test_a_legacy_encoding_is_read_when_named(dump_of):
    for encoding, text in ("cp1252", "café “x”"), ("shift_jis", "表示"):
        (row,) = dump_of(f"id,text\n1,{text}\n".encode(encoding), encoding=encoding)
        assert row.comment.text == text
    with pytest.raises(UserError, match="no encoding 'hex'"):
        dump_of("text\nhi\n", encoding="hex")


def test_what_rules_need_to_know_of_an_author(dump_of):
    (usual,) = dump_of('text,Author Roles,user_created_at\nhi,"mod, vip",2020-01-02\n')
    line = '{"text": "hi", "by": {"is": ["mod", "vip"], "since": "2020-01-02"}}'
    (named,) = dump_of(line, author_tags="by.is", author_created_at="by.since")
    for comment in usual.comment, named.comment:
        assert (comment.author_tags, comment.author_created_at.year) == (("mod", "vip"), 2020)


def test_a_usual_name_with_another_meaning_is_left_alone(dump_of):
    (row,) = dump_of('{"text": "hi", "decision": "escalate", "author_roles": [{"id": 1}]}')
    assert (row.labels, row.comment.author_tags) == ({}, None)
    (row,) = dump_of('{"text": "hi", "decision": "uphold"}')
    assert row.labels == {"decision": 1}


def test_a_string_id_in_a_typed_format_is_kept_as_it_is(dump_of):
    (row,) = dump_of('{"id": "2.0", "text": "hi", "author": " NULL"}')
    assert (row.comment.id, row.comment.author_id) == ("2.0", " NULL")
