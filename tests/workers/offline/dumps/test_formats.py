"""The traps of each format."""

import json
import math

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from douse.schemas.errors import UserError
from douse.workers.offline.dumps import Rejected, Row, Skipped
from support.dump_files import comments, disqus, dump_bytes, wordpress

ENTITIES = '<!ENTITY e0 "ha">' + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))


def texts(dump):
    return [row.comment.text if type(row) is Row else row for row in dump]


def test_reddit_skips_withdrawn_bodies_in_any_container(dump_of):
    dump = dump_of(
        "id,subreddit,body\na,pics,[deleted]\nb,pics,[removed]\nc,pics,&gt; x &amp;lt;\n"
    )
    assert texts(dump) == [Skipped(2, "deleted"), Skipped(3, "removed"), "> x &lt;"]


def test_bad_json_lines_are_rejected_and_the_rest_read(dump_of):
    lines = (
        b'{"text": "cut\n\n{"text": "half \\ud83d", "n": NaN}\n[1]\n{"id": 1}\n{"text": "\xe9"}\n'
    )
    assert texts(dump_of(lines)) == [
        Rejected(1, "not valid JSON: Unterminated string starting at", '{"text": "cut'),
        "half \ufffd",
        Rejected(4, "not a JSON object", "[1]"),
        Rejected(5, "missing text", '{"id": 1}'),
        Rejected(
            6, "not UTF-8 text: save the file as UTF-8, or pass --encoding", '{"text": "\\xe9"}'
        ),
    ]


@pytest.mark.parametrize("wrap", ["{0}\n{0}\n", "[{0}, {0}]"])
def test_a_comment_with_a_list_inside_is_not_taken_for_a_page(dump_of, wrap):
    assert texts(dump_of(wrap.format('{"data": [{"a": 1}], "body": "hi"}'))) == ["hi", "hi"]
    own = dump_of(wrap.format('{"items": [], "said": "hi"}'), text="said")
    assert texts(own) == ["hi", "hi"]


def test_a_first_line_longer_than_the_head_is_still_json_lines(dump_of):
    lines = [json.dumps({"text": "a" * 200_000}), "broken", '{"text": "b"}']
    assert [type(row) for row in dump_of("\n".join(lines))] == [Row, Rejected, Row]


@settings(
    derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@given(st.lists(st.text().map("a".__add__), max_size=5), st.integers(65_400, 65_536), st.booleans())
def test_json_is_read_wherever_a_piece_of_the_file_ends(dump_of, wanted, padding, escaped):
    page = {"pad": "x" * padding, "total": -1.25e-7, "data": [{"text": text} for text in wanted]}
    assert texts(dump_of(json.dumps(page, indent=1, ensure_ascii=escaped))) == wanted


def test_wordpress(dump_of):
    export = "\n\n" + wordpress(
        {"id": 1, "content": "linked", "type": "pingback"},
        {
            "id": 2,
            "content": "a\x0bb",
            "date_gmt": "0000-00-00 00:00:00",
            "date": "2024-01-02 03:00",
        },
    )
    pingback, row = dump_of(export)
    assert pingback == Skipped(1, "pingback")
    assert (row.comment.text, row.comment.created_at.hour) == ("a b", 3)


def test_wordpress_approval_is_a_decision(dump_of):
    export = wordpress(
        *({"content": "x", "approved": each} for each in ["1", "0", "trash", "spam"])
    )
    rows = dump_of(export, decision="comment_approved")
    assert [row.labels.get("decision") for row in rows] == [0, None, 1, 1]


def test_disqus_skips_deleted_posts_unless_that_is_the_decision(dump_of):
    post = '<post dsq:id="{}"><message>{}</message><isDeleted>true</isDeleted></post>'
    export = disqus(post.format(1, "rude") + post.format(2, ""))
    assert list(dump_of(export)) == [Skipped(1, "deleted"), Skipped(2, "deleted")]
    removed, wiped = dump_of(export, decision="isDeleted")
    assert (removed.labels, wiped) == ({"decision": 1}, Skipped(2, "deleted"))


def test_stack_exchange_control_characters_do_not_stop_the_file(dump_of):
    rows = '<row Id="1" Text="a&#x1B;b&#8;c&#xA;d"/>' * 5000
    assert set(texts(dump_of(f"<comments>{rows}</comments>"))) == {"a b c\nd"}


def test_impermium_loses_its_second_quoting(dump_of):
    (row,) = dump_of('Insult,Date,Comment\n1,20120618192155Z,"""so\\xa0rude"""\n')
    assert (row.comment.text, row.comment.created_at.year) == ("so\xa0rude", 2012)
    assert row.labels == {"insult": 1}


@pytest.mark.parametrize("contents", ["[]", "id,text\n", "<comments/>"])
def test_an_export_of_no_comments_has_no_rows(dump_of, contents):
    assert list(dump_of(contents)) == []


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("", "is empty"),
        ("<!DOCTYPE html><html>", "starts with <html>"),
        (f"<!DOCTYPE comments [{ENTITIES}]><comments>&e9;</comments>", "amplification"),
        ('<!DOCTYPE d [<!ENTITY a SYSTEM "dump">]><comments>&a;</comments>', "'a' not defined"),
        ("<comments>" + "<a>" * 5000, "depth"),
        ("[" * 100_000, "too deep"),
        ('[{"text": "' + "a" * 40_000_000, "a row of over"),
        ('// a note\n[\n{"text": "a"}]', "not valid JSON, after 0 rows"),
        ("[[1], [2]]", "no readable rows. At 1: not a JSON object"),
        (dump_bytes("Parquet", comments(3))[:-20], "not valid Parquet"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_what_cannot_be_read_at_all_is_explained(dump_of, contents, message):
    with pytest.raises(UserError, match=message):
        dump_of(contents)


@pytest.mark.parametrize("shape", ["{}\n", "[{}]", '{{"comments": [{}]}}'])
def test_nested_replies_are_rows_too(dump_of, shape):
    def comment(number, **more):
        return {"id": number, "text": "hi", **more}

    second = comment(2, children=[comment(3, replies=[7, 8])], comments=0)
    first = comment(1, replies=[second, comment(4, comments={"data": [comment(5)]})])
    rows = dump_of(shape.format(json.dumps(first)))
    assert [(row.position, row.comment.id) for row in rows] == [(1, id_) for id_ in "12345"]


def test_a_json_document_may_hold_what_real_exports_do(dump_of):
    wanted = ["half \ud83d!", "\ude00\ud83dA", r"\ud83d 😀", '": NaN,', "7" * 5000]
    rows = json.dumps([{"text": text, "scores": [math.nan, -math.inf]} for text in wanted])
    found = texts(dump_of(rows.encode() + b'\xef\xbb\xbf[{"text": "caf\xe9"}, {"text": "z"}]'))
    assert found[:5] == ["half \ufffd!", "\ufffd\ufffdA", *wanted[2:]]
    assert (found[5].cause[:9], found[6]) == ("not UTF-8", "z")


def test_youtube_keeps_the_html_of_a_comment_that_has_no_original(dump_of):
    snippets = [{"textDisplay": "<b>a</b>"}, {"textDisplay": "&lt;b", "textOriginal": "<b"}]
    rows = dump_of(json.dumps({"items": [{"snippet": each} for each in snippets]}))
    assert [(row.comment.text, row.comment.text_format) for row in rows] == [
        ("<b>a</b>", "html"),
        ("<b", None),
    ]


def test_a_number_of_thousands_of_digits_costs_only_its_row(dump_of):
    huge, sound = dump_of('[{"text": "a", "id": %s}, {"text": "b"}]' % ("1" * 5000))
    assert (huge.cause[:6], sound.comment.text) == ("bad id", "b")


@settings(
    derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@given(
    st.lists(
        st.sampled_from(['"', "\\", "}", "NaN", ": ", "\\ud83d", "😀", "1" * 5000, "x" * 40_000])
    )
)
def test_repairs_to_json_never_change_a_text(dump_of, parts):
    text = "a" + "".join(parts)
    assert texts(dump_of(json.dumps([{"text": text, "n": math.nan}] * 2))) == [text] * 2


def test_raw_control_characters_in_json_strings_are_kept(dump_of):
    text = "a\tb\n}" * 30_000 + "\0"
    rows = '[\n\t{"text": "' + text + '"},\n\t{"text": "\\"b"}\n]'
    assert texts(dump_of(rows)) == [text, '"b']


def test_an_xml_element_may_be_as_long_as_any_row(dump_of):
    export = '<comments><row Id="1" Text="a"/><row Id="2" Text="{}"/><row Text="b"/></comments>'
    assert list(map(len, texts(dump_of(export.format("é" * 11_000_000))))) == [1, 11_000_000, 1]
    with pytest.raises(UserError, match="an element of over"):
        list(dump_of(export.format("a" * 17_000_000)))
    with pytest.raises(UserError, match="too deep"):
        dump_of("<comments><row>" + "<a>" * 2000 + "</a>" * 2000 + "</row></comments>")


@pytest.mark.parametrize("shape", ["{}\n", "[{}]"])
def test_a_comment_with_replies_needs_no_id(dump_of, shape):
    thread = {"text": "a", "author": "pat", "comments": [{"text": "b", "author": "kim"}]}
    assert sorted(texts(dump_of(shape.format(json.dumps(thread))))) == ["a", "b"]
