from hashlib import sha256

import pytest
from hypothesis import given
from hypothesis import strategies as st

from douse.schemas.environment import settings_from
from douse.workers.core.fallback import FallbackScorer
from douse.workers.core.history.store import LocalStore
from douse.workers.core.moderator import Moderator
from douse.workers.core.prepare.body import read_body, without_quote_marks
from douse.workers.core.prepare.html import html_to_text, render_html
from support.scripted import comment, scripted_moderator
from support.word_scorer import WordScorer


@pytest.mark.parametrize(
    "text",
    [
        "> theirs\nmine",
        ">theirs\r\n\r\nmine",
        "mine\n  > > theirs",
        "&gt; theirs\n\nmine",
        "[quote]theirs[/quote]mine",
        "[QUOTE]\ntheirs\n[/QUOTE]\nmine",
        "[quote][quote][/quote]theirs[/quote] mine",
        "[quote=theirs][/quote]mine",
        "[quote theirs][/quote]mine",
    ],
)
def test_a_quote_is_not_the_authors(text):
    body = read_body(text)
    assert (body.own, body.quoted.replace("&gt;", "").strip("> \r\n")) == ("mine", "theirs")


@pytest.mark.parametrize(
    "html",
    [
        "<blockquote>theirs</blockquote>mine",
        "\n<p>mine</p>\n\n<BLOCKQUOTE cite='x'><blockquote>the</blockquote>irs</BLOCKQUOTE>",
        "<p>&gt; theirs</p><p>mine</p>",
        "<blockquote>&gt; theirs</blockquote></blockquote>mine",
    ],
)
def test_a_quote_in_html(html):
    body = read_body(html, html=True)
    assert (body.own, "".join(body.quoted.split()).lstrip(">")) == ("mine", "theirs")


@pytest.mark.parametrize(
    "text",
    [
        "> all of it",
        "> all of it\n\n^^ 👍",
        "> all of it\n\u3164",
        "[quote]all of it[/quote]",
        "[quote]never closed\nmine",
        ">!a spoiler!<\nmine",
        ">:( angry\nmine",
        ">_< ouch\nmine",
        ">>1234 an answer\nmine",
        "2 > 1\nmine",
    ],
)
def test_what_is_the_authors_own(text):
    assert read_body(text)[:3] == (text, text, "")


@given(
    st.lists(
        st.sampled_from(["> ", "\n", "a", "b ", "[quote]", "[/quote]", "<p>", "<blockquote>"])
        | st.just("</blockquote>")
    ),
    st.booleans(),
)
def test_every_letter_is_the_authors_or_quoted(pieces, html):
    body = read_body("".join(pieces), html=html)
    own, quoted = body.only(quoted=False), body.only(quoted=True)
    assert len(own) == len(quoted) == len(body.text)
    assert [a if b == " " else b for a, b in zip(own, quoted, strict=True)] == [*body.text]
    assert [body.own.count(c) + body.quoted.count(c) for c in "ab"] == [*map(body.text.count, "ab")]


@given(st.lists(st.sampled_from([">", "&gt;", " ", "\n", "a", "[quote]", "[/QUOTE]"])).map("".join))
def test_without_its_quote_marks_a_text_is_all_the_authors(text):
    assert read_body(without_quote_marks(text)).own.count("a") == text.count("a")


@pytest.mark.parametrize(
    ("text", "rules"),
    [
        ("> insult=0.95\nfine", ["quote.insult"]),
        ("> insult=0.6\nfine", []),
        ("> insult=0.95", ["block.insult"]),
        ("> insult=0.95\nthreat=0.95", ["block.threat", "quote.insult"]),
    ],
)
def test_a_quote_is_reviewed_if_it_would_be_blocked_and_earns_nothing(text, rules):
    moderator = scripted_moderator(LocalStore(), DOUSE_ESCALATION__REVIEW_WEIGHT="1")
    [verdict], _ = moderator.moderate([comment(1, text)])
    assert [reason["rule"] for reason in verdict["reasons"]] == rules
    assert (verdict["action"] == "review") == (rules == ["quote.insult"])
    assert bool(verdict["author"]["points"]) == (verdict["action"] == "block")


def test_spans_and_digests_are_of_the_whole_text_that_a_reader_sees():
    settings = settings_from(
        {"DOUSE_HTML": "1", "DOUSE_OUTPUT__SPANS": "1", "DOUSE_BLOCK__TOXIC": "0.9"}
    )
    moderator = Moderator(settings, None, FallbackScorer(WordScorer, WordScorer, settings.fallback))
    for answer, words in (("no, <b>you</b> moron", "moron"), ("be kind", "idiot")):
        html = f"<blockquote>an <i>idiot</i></blockquote>{answer}"
        [verdict], _ = moderator.moderate([comment(1, html)])
        seen = html_to_text(html)
        assert [seen[span["start"] : span["end"]] for span in verdict["spans"]] == [words]
        assert verdict["text_digest"] == sha256(seen.encode()).hexdigest()[:16]


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("id<x-y>io</div><!-- -->t", "idiot"),
        ("<textarea><b>a</b>", "a"),
        ("<b>" * 140_000 + "</i>" * 140_000 + "deep", "deep"),
    ],
    ids=["unknown and stray tags", "raw text", "unmatched tags"],
)
def test_tags_hide_nothing(html, text):
    assert html_to_text(html) == text


@pytest.mark.parametrize(
    "html",
    [
        "<script><!--</script>id<b>io</b>t",
        "<NOSCRIPT/><!--</NOSCRIPT >idiot-->",
        "<style><b c='</style>idiot'>",
        '<iframe title="</iframe>"><!--</iframe>idiot',
        "<textarea><!--idiot--></textarea>",
        "<xmp><b idiot></xmp>",
    ],
)
def test_what_a_browser_shows_in_or_after_raw_text_is_read(html):
    assert "idiot" in html_to_text(html)


def test_an_embedded_frame_exposes_no_markup():
    assert html_to_text('<iframe src="a"></iframe><!-- b --><a href="c">seen</a>') == "seen"


def test_a_links_target_is_kept():
    assert render_html('<a href="https://a.example/?x&amp;y">here</a>').links == [
        (0, "https://a.example/?x&y")
    ]
