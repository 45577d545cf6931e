import pickle

import pytest

from douse.schemas.rules import Rule
from douse.workers.core.history.store import LocalStore
from douse.workers.core.prepare.links import find_links, find_mentions
from douse.workers.core.rules.effects import effects, settle
from douse.workers.core.rules.hiding import Hider
from support.house_rules import START, moderator_with, names, rule, verdict
from support.scripted import comment, scripted_moderator

DAY = 86400
BANNED = rule('words = ["grobnik"]\npoints = 3', name="banned")
TRUST = rule('tags = ["staff"]', "allow", "trusted")


@pytest.mark.parametrize(
    ("text", "hosts"),
    [
        ("see HTTPS://Example.com/a?b, or (www.other.de).", ["example.com", "www.other.de"]),
        ("bit.ly/x t.me/y spam.com. spam[.]net", ["bit.ly", "t.me", "spam.com", "spam.net"]),
        ("http://good.com@evil.com/ http://evil.com\\@good.com", ["evil.com", "evil.com"]),
        ("[good](https://evil.com:8080/?u=good.com)", ["evil.com"]),
        (
            "http://bücher.de ｅｖｉｌ．ｃｏｍ 看spam.com吧",
            ["bücher.de", "evil.com", "spam.com"],
        ),
        ("wait...spam.com http://192.0.2.1/x", ["spam.com", "192.0.2.1"]),
        ("setup.py yes.it is node.js/react 3.14 e.g. ann@mail.example.com", []),
        ("a." * 50_000 + " " + "http:/" * 10_000 + " " + "a" * 50_000, []),
        (
            "äok.org оk.org пример.рф xn--bcher-kva.de/x",
            ["äok.org", "оk.org", "пример.рф", "bücher.de"],
        ),
        ("http://a.com吧 http://b.com입니다 http://c.com。好", ["a.com", "b.com", "c.com"]),
        (
            "_http://a.com_ _b.com_ http://c.com...and http://d.com.Then -e.com",
            [f"{c}.com" for c in "abcde"],
        ),
        ("http://ok.org。evil。com http://ok.org.рф", ["ok.org.evil.com", "ok.org.рф"]),
        (f"http://ok.org:{'x' * 400}@evil.com http://ok.org@1234", ["evil.com", "1234"]),
        ("[x](http://evil.com)@ok.org http://a.com,@ann", ["evil.com", "ok.org", "a.com"]),
        ("ok.org/x,http://evil.com [x](//evil.de)", ["ok.org", "evil.com", "evil.de"]),
        ("[http://a.com](http://a.com) [url=http://b.de]b.de[/url]", ["a.com", "b.de"]),
        ("a." * 9 + "evil.com", ["a." * 9 + "evil.com"]),
    ],
    ids=range(17),
)
def test_links(text, hosts):
    assert [link.host for link in find_links(text) if link.certain] == hosts


@pytest.mark.parametrize(
    "href",
    [
        *("http://ok.org @evil.com", 'http://ok.org"@evil.com:80/', "http://ｅvil．com"),
        *("https:evil.com", "http:/evil.com", "/\\evil.com", "\x01ht\ntp://ev\til.com"),
    ],
)
def test_an_html_link_goes_where_a_browser_would_go(href):
    assert find_links("here", [href, "/local", "#top", "mailto:a@b.com"]) == [("evil.com", True)]


def test_mentions():
    text = "@Ann, @ann. @bob@social.example /u/cy <@123> <@U1|x> me@mail.com x.com/@no menu/item"
    assert find_mentions(text) == ["ann", "bob@social.example", "cy", "123", "u1"]


HTML = {"text_format": "html"}


@pytest.mark.parametrize(
    ("conditions", "meeting", "missing"),
    [
        ("links = 2", {"text": "a.com b.com"}, {"text": '<a href="//a.com">a.com</a>', **HTML}),
        ("links = 1", {"text": '<a href="http://a.com">x</a>', **HTML}, {"text": "setup.py"}),
        ('domains = ["Spam.de"]', {"text": "at x.spam.de"}, {"text": "http://notspam.de"}),
        (
            'links = 1\nexcept_domains = ["ok.com"]',
            {"text": "ok.com http://ok.com.evil.net"},
            {"text": "https://www.ok.com/x"},
        ),
        ("mentions = 2", {"text": "@a @b"}, {"text": "@a @a"}),
        ("min_length = 5", {"text": "12345"}, {"text": "@someone 1234  "}),
        (
            "scores.toxic = { at_least = 0.2, below = 0.4 }",
            {"text": "toxic=0.2"},
            {"text": "toxic=0.4"},
        ),
        (
            'languages = ["de"]',
            {"text": "Danke, das ist wirklich sehr gut und verständlich erklärt."},
            {"text": "ok"},
        ),
        ('communities = ["sports-talk"]', {"community": "Sports-Talk"}, {}),
        ('except_communities = ["a"]', {}, {"community": "a"}),
        ('tags = ["New"]', {"author_tags": "x, new"}, {"author_tags": ["x"]}),
        ('except_tags = ["x"]', {}, {"author_tags": ["x"]}),
        ('account_younger_than = "7d"', {"author_created_at": START - 6 * DAY}, {}),
        ('account_younger_than = "7d"\nunknown_age = true', {}, {"author_created_at": START // 2}),
        (
            'account_older_than = "7d"',
            {"author_created_at": START - 7 * DAY},
            {"author_created_at": START - DAY},
        ),
        ("words = ['a']\npatterns = ['b+']", {"text": "a bb"}, {"text": "a"}),
    ],
)
def test_each_condition(tmp_path, conditions, meeting, missing):
    moderator = moderator_with(tmp_path, rule(conditions))
    assert "rule.r" in names(verdict(moderator, created_at=START, **meeting))
    assert "rule.r" not in names(verdict(moderator, created_at=START, **missing))


def test_without_a_match_a_verdict_is_as_it_was(tmp_path):
    for text in ("fine", "insult=0.95", "> threat=0.95\nno"):
        assert verdict(moderator_with(tmp_path, BANNED), text) == verdict(
            scripted_moderator(), text
        )


def test_a_verdict_names_the_entry_and_not_the_text(tmp_path):
    text = "such a Gr0bnik, really"
    found = verdict(moderator_with(tmp_path, BANNED), text)
    reason = {"rule": "rule.banned", "value": 1, "threshold": 1, "action": "block"}
    assert found["reasons"] == [reason | {"matched": {"words": "grobnik"}}]
    assert "Gr0bnik" not in str(found) and "spans" not in found
    [span] = verdict(moderator_with(tmp_path, BANNED, DOUSE_OUTPUT__SPANS="true"), text)["spans"]
    assert text[span["start"] : span["end"]] == "Gr0bnik"


def test_a_quote_is_held_where_its_words_would_be_blocked_and_is_no_strike(tmp_path):
    rules = BANNED + rule('words = ["meh"]', "review") + rule('domains = ["spam.com"]', name="d")
    moderator = moderator_with(tmp_path, rules, LocalStore())
    linked = '<blockquote><a href="http://spam.com">x</a></blockquote>Do not click.'
    for text, fields in (("> grobnik\nDo not say that.", {}), (linked, HTML)):
        quoting = verdict(moderator, text, author_id="ann", **fields)
        assert (quoting["action"], quoting["author"]["points"]) == ("review", 0)
        assert quoting["reasons"][0]["quoted"]
    assert verdict(moderator, "> meh\nI agree.")["action"] == "allow"
    assert verdict(moderator, "> grobnik")["action"] == "block"


def test_points_escalate_and_a_pardon_clears_even_a_rule_without_any(tmp_path):
    moderator = moderator_with(tmp_path, BANNED + rule("links = 1", "review"), LocalStore())
    comments = [comment("1", "grobnik", at=START), comment("2", "a.com", at=START + 1)]
    verdicts, [escalation] = moderator.moderate(comments)
    assert [v["action"] for v in verdicts] == ["block", "review"]
    assert (escalation["points"], escalation["comments"][0]["label"]) == (3, "rule.banned")
    moderator.decide([{"decision": "pardon", "id": id, "author_id": "ann"} for id in "12"])
    assert [v["reasons"] for v in moderator.moderate(comments).verdicts] == [[], []]


@pytest.mark.parametrize(
    ("text", "despite", "action"),
    [
        ("grobnik insult=0.95", "[]", "allow"),
        ("threat=0.95", "[]", "block"),
        ("insult=0.95 identity_hate=0.6", "[]", "block"),
        ("> threat=0.95\nlook", "[]", "review"),
        ("slur", "[]", "block"),
        ("threat=0.3", "[]", "block"),
        ("threat=0.95", '["threat"]', "allow"),
        ("slur", '["threat"]', "block"),
    ],
)
def test_trust_stops_at_threats_and_hate(tmp_path, text, despite, action):
    rules = TRUST + f"despite = {despite}\n" + BANNED
    rules += rule('words = ["slur"]\nharm = "identity_hate"', name="slurs")
    rules += rule("scores.threat = { at_least = 0.3, below = 0.4 }")
    moderator = moderator_with(tmp_path, rules, LocalStore())
    found = verdict(moderator, text, author_id="ann", author_tags=["staff"])
    assert found["action"] == action
    assert (names(found) == ["rule.trusted"]) == (action == "allow")
    assert action != "allow" or found["author"]["points"] == 0


def test_trust_does_not_cover_what_was_too_long_to_read(tmp_path):
    found = verdict(
        moderator_with(tmp_path, TRUST), "a " * 50_000 + "threat=0.95", author_tags=["staff"]
    )
    assert (found["action"], names(found)) == ("review", ["too_long", "rule.trusted"])


def test_a_shadow_rule_only_reports(tmp_path):
    moderator = moderator_with(tmp_path, BANNED + "shadow = true", LocalStore())
    found = verdict(moderator, "grobnik", author_id="ann")
    assert (found["action"], found["reasons"], found["author"]["points"]) == ("allow", [], 0)
    assert [(r["rule"], r["action"]) for r in found["shadow"]] == [("rule.banned", "block")]


HIDE = rule("words = ['insult']\nexcept_words = ['real insult']\ncommunities = ['g']", "hide", "h")


def test_hidden_words_reach_the_model_only_elsewhere(tmp_path):
    moderator = moderator_with(tmp_path, HIDE)
    assert verdict(moderator, "insult=0.95", community="g")["action"] == "allow"
    assert verdict(moderator, "> insult=0.95\nha", community="g")["action"] == "allow"
    assert verdict(moderator, "real insult=0.95", community="g")["action"] == "block"
    assert verdict(moderator, "insult=0.95 threat=0.95", community="g")["action"] == "block"
    assert verdict(moderator, "insult=0.95", community="news")["action"] == "block"


def test_hiding_takes_whole_words_and_keeps_offsets():
    hider = Hider(Rule(name="h", action="hide", words=["spawn kill*", "gank", "爆头", "*nuke"]))
    hidden, entry = hider.hide("İ Spawn-killed, ganked, GANK! 被爆头了 mininuke nukes")
    assert (hidden, entry) == ("İ           ed, ganked,     ! 被  了 mini     nukes", "spawn kill*")


def test_a_wildcard_hides_no_other_word(tmp_path):
    moderator = moderator_with(tmp_path, rule("words = ['nuke*']", "hide"))
    assert verdict(moderator, "nukeinsult=0.95")["action"] == "block"


@pytest.mark.parametrize("shadow", [False, True])
def test_a_note_says_what_each_rule_changed(tmp_path, shadow):
    rules = "".join(r + f"shadow = {str(shadow).lower()}\n" for r in (BANNED, TRUST, HIDE))
    comments = [
        comment("1", "secret grobnik"),
        comment("2", "secret grobnik threat=0.95"),
        comment("3", "secret toxic=0.6", author_tags=["staff"]),
        comment("4", "secret insult=0.95", community="g"),
    ]
    assessments = moderator_with(tmp_path, rules).assess(comments)
    stored = pickle.dumps([assessment.rule_note for assessment in assessments])
    assert b"secret" not in stored
    notes = pickle.loads(stored)
    assert [settle(note) for note in notes] == [a.findings for a in assessments]
    assert [effects(note) for note in notes] == [
        [("banned", shadow, "allow", "block")],
        [("banned", shadow, "block", "block")],
        [("trusted", shadow, "review", "allow")],
        [("h", shadow, "block", "allow")],
    ]


def test_each_comment_of_a_batch_meets_only_its_communitys_rules(tmp_path):
    rules = [
        rule('links = 1\ncommunities = ["sports-talk", "cars"]', name="link"),
        rule('words = ["grobnik"]\ncommunities = ["cars"]', name="word"),
        rule('words = ["grobnik"]\ncommunities = ["games"]', "hide", "hidden"),
        rule('min_length = 5\nexcept_communities = ["cars"]', name="long"),
    ]
    expected = {
        "Sports_Talk": ["rule.link", "rule.long"],
        "cars": ["rule.link", "rule.word"],
        "games": ["rule.long", "rule.hidden"],
        "unnamed": ["rule.long"],
        None: ["rule.long"],
    }
    comments = [{"id": str(name), "text": "grobnik a.com", "community": name} for name in expected]
    verdicts = moderator_with(tmp_path, "".join(rules)).moderate(comments * 2).verdicts
    assert [*map(names, verdicts)] == [*expected.values()] * 2
