import pytest
from hypothesis import given
from hypothesis import strategies as st

from douse.models.scorer import LABELS
from douse.schemas.errors import UserError
from douse.workers.core.prepare.html import html_to_text
from support.scripted import ScriptedScorer, comment, scripted_moderator

SEVERITY = ["allow", "review", "block"]


def judge(text, community=None, **env):
    [verdict] = scripted_moderator(**env).moderate([comment(1, text, community=community)]).verdicts
    return verdict["action"], [reason["rule"] for reason in verdict["reasons"]]


def test_each_label_names_its_strongest_rule_and_blocks_come_first():
    assert judge("toxic=0.5 insult=0.9") == ("block", ["block.insult", "review.toxic"])
    assert judge("toxic=0.499") == ("allow", [])


def test_a_rule_can_be_off():
    assert judge("insult=1", DOUSE_BLOCK__INSULT="off") == ("review", ["review.insult"])


def test_where_nothing_blocks_a_quote_is_still_no_hiding_place():
    off = {f"DOUSE_BLOCK__{label.upper()}": "off" for label in LABELS}
    assert judge("> insult=0.95\nfine", **off) == ("review", ["quote.insult"])


def test_a_community_overrides_only_what_it_names():
    env = {"DOUSE_COMMUNITIES__KIDS_TV__REVIEW__TOXIC": "0.2", "DOUSE_BLOCK__THREAT": "0.3"}
    assert judge("toxic=0.2", "kids-tv", **env)[0] == "review"
    assert judge("threat=0.3", "kids-tv", **env)[0] == "block"
    assert judge("toxic=0.2", "news", **env)[0] == judge("toxic=0.2", **env)[0] == "allow"


def test_an_exact_community_name_wins():
    env = {f"DOUSE_COMMUNITIES__{n}__BLOCK__TOXIC": t for n, t in (("Tv", "0.1"), ("tv", "off"))}
    assert [judge("toxic=0.2", name, **env)[0] for name in ("Tv", "tv")] == ["block", "allow"]


def test_text_is_read_to_the_limit_and_more_is_reviewed():
    assert judge("insult=1".rjust(100_000)) == ("block", ["block.insult"])
    assert judge("insult=1".rjust(200_000)) == ("review", ["too_long"])
    assert judge("insult=1".ljust(100_001)) == ("block", ["block.insult", "too_long"])


@pytest.mark.parametrize("name", ["DOUSE_BLOCK__THREAT", "DOUSE_COMMUNITIES__tv__REVIEW__THREAT"])
def test_a_rule_on_a_label_that_the_model_lacks_is_refused(name):
    with pytest.raises(UserError, match=name):
        scripted_moderator(scorer=ScriptedScorer(labels=("insult",)), **{name: "0.5"})


share = st.integers(0, 100).map(lambda percent: percent / 100)


@given(
    st.dictionaries(st.sampled_from(LABELS), share),
    st.dictionaries(st.tuples(st.sampled_from(SEVERITY[1:]), st.sampled_from(LABELS)), share),
)
def test_the_action_is_the_strongest_rule_reached(scores, rules):
    env = {f"DOUSE_COMMUNITIES__tv__{a}__{label}": str(t) for (a, label), t in rules.items()}
    action, named = judge(" ".join(f"{k}={v}" for k, v in scores.items()), "tv", **env)
    reached = [
        name
        for name, default in (("review", 0.5), ("block", 0.9))
        for label in LABELS
        if scores.get(label, 0.01) >= rules.get((name, label), default)
    ]
    assert action == max(["allow", *reached], key=SEVERITY.index)
    assert [rule.partition(".")[0] for rule in named[:1]] == ([action] if reached else [])


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<p>a &amp; b</p><p>id<b>io</b>t</p>", "a & b\nidiot"),
        ("I <3 you, and 1 < 2", "I <3 you, and 1 < 2"),
        ("<div>" * 10_000 + "deep", "deep"),
        ("</body></html>after", "after"),
        ('for you <img alt="🌷">', "for you \n🌷"),
    ],
    ids=range(5),
)
def test_html_is_read_as_a_reader_sees_it(html, text):
    assert html_to_text(html) == text
