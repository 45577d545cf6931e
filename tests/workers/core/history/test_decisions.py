import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from douse.workers.core.findings import Finding
from douse.workers.core.history import record
from douse.workers.core.history.record import MAX_STRIKES
from support.history import BORDERLINE, INSULT, THREAT, on
from support.scripted import comment

SCOPES = pytest.mark.parametrize("scope", ["platform", "community"])


def decision(kind, id="a", **fields):
    return {"decision": kind, "id": id, "author_id": "ann", **fields}


def test_an_uphold_corrects_a_miss_once_as_of_its_own_time(platform):
    digest = platform.post("a", "subtle", 0)["text_digest"]
    platform.rule("uphold", "a", 50, label="threat", text_digest=digest, moderator="m1")
    [rise] = platform.escalations
    assert (rise["new_level"], rise["cause"], rise["at"].timestamp()) == ("warn", "uphold", on(50))
    assert [(c["id"], c["label"], c["points"]) for c in rise["comments"]] == [("a", "threat", 4)]
    platform.rule("uphold", "a", 50, label="threat", text_digest=digest, moderator="m1")
    assert platform.escalations == [rise]
    platform.rule("uphold", "a", 60, label="threat", community="news")
    platform.post("a", "subtle", 0)
    assert [platform.points(day) for day in (49, 50, 79, 80)] == [0, 4, 4, 0]
    assert [entry.moderator for entry in platform.stored] == ["m1", None]


@pytest.mark.parametrize("text", ["fine", BORDERLINE])
def test_upholds_on_many_texts_of_a_comment_do_not_count_it_all_again(platform, monkeypatch, text):
    verdicts = platform.send(*(comment("a", f"{text} {n}", at=on(0)) for n in range(200)))
    upholds = [
        decision("uphold", label="threat", text_digest=verdict["text_digest"], decided_at=on(1))
        for verdict in verdicts
    ]
    made, earning = [], record.Earning
    monkeypatch.setattr(record, "Earning", lambda *fields: made.append(1) or earning(*fields))
    assert [e["new_level"] for e in platform.moderator.decide(upholds)] == ["warn"]
    assert len(made) < 10 * len(upholds)
    assert platform.points(2) == 4


def test_a_repeated_undated_uphold_adds_nothing_but_a_new_label_holds(platform):
    def uphold(label):
        escalations = platform.moderator.decide([decision("uphold", label=label)])
        return escalations, platform.send(comment("b"))[0]["author"]["points"]

    first = uphold("threat")
    assert uphold("threat") == first and first[1] == 4 and len(platform.entries) == 1
    assert uphold("insult")[1] == 2


def test_an_uphold_with_no_label_and_no_strike_earns_nothing(platform):
    platform.rule("uphold", "a")
    assert (platform.points(), platform.escalations) == (0, [])


def test_a_moderators_label_replaces_the_models(platform):
    platform.post("a", f"{INSULT} {BORDERLINE}")
    for day, label, points in ((1, "toxic", 1), (2, "identity_hate", 4)):
        platform.rule("uphold", "a", day, label=label)
        assert platform.points(3) == points


def test_an_uphold_that_overtakes_its_strike_counts_once(platform):
    platform.rule("uphold", "a", 1, label="threat")
    platform.post("a", BORDERLINE, 0)
    assert platform.escalations == []
    assert [platform.points(day) for day in (0, 1, 30)] == [4, 4, 0]


def test_an_uphold_does_not_earn_again_when_its_strike_is_pruned(platform):
    platform.post("a", BORDERLINE, 0)
    platform.rule("uphold", "a", 59, label="threat")
    platform.post("b", INSULT, 61)
    for _ in range(2):
        assert [entry.comment[1] for entry in platform.stored] == ["b"]
        platform.rule("uphold", "a", 59, label="threat")
    assert platform.points(61) == 2


def test_no_flood_washes_out_a_corrected_miss(platform):
    platform.rule("uphold", "a", 0, label="threat")
    platform.send(*[comment(n, BORDERLINE, at=on(0) + n) for n in range(600)])
    assert (len(platform.stored), platform.points()) == (MAX_STRIKES + 1, 4)


@pytest.mark.parametrize("text", ["fine", BORDERLINE, THREAT])
@pytest.mark.parametrize("kind", ["uphold", "pardon"])
def test_undo_puts_a_comment_back_as_if_nobody_had_ruled(platform, text, kind):
    untouched = platform.post("a", text)
    points = platform.points(5)
    platform.rule(kind, "a", 1, label="identity_hate")
    changes = platform.changes
    platform.rule("undo", "a", 2)
    assert platform.changes == [change[::-1] for change in changes]
    assert all(escalation["cause"] == "undo" for escalation in platform.escalations)
    platform.rule(kind, "a", 1, label="identity_hate")
    assert (platform.post("a", text), platform.points(5)) == (untouched, points)


def test_a_decision_with_no_author_changes_no_record(platform):
    platform.post("a", THREAT)
    assert platform.moderator.decide([{"decision": "pardon", "id": "a"}]) == []
    assert (platform.points(), len(platform.entries)) == (4, 1)


@SCOPES
def test_a_decision_need_not_name_its_community(new_platform, scope):
    platform = new_platform(DOUSE_ESCALATION__SCOPE=scope)
    platform.post("a", THREAT, community="news")
    platform.post("b", BORDERLINE, community="tv")
    for _ in range(2):
        platform.rule("pardon", "a")
        assert platform.changes == [("warn", "none")]
    assert platform.post("a", THREAT, community="news")["action"] == "allow"
    platform.rule("uphold", "b", label="insult")
    assert (platform.points(community="tv"), platform.changes) == (2, [])


@SCOPES
def test_a_decision_with_no_community_may_come_before_its_strike(new_platform, scope):
    platform = new_platform(DOUSE_ESCALATION__SCOPE=scope)
    platform.rule("pardon", "a")
    platform.rule("uphold", "b", label="threat")
    announced = platform.escalations
    platform.post("a", THREAT, community="news")
    platform.post("b", BORDERLINE, community="news")
    announced += platform.escalations
    assert platform.points(community="news") == 4
    place = "news" if scope == "community" else None
    assert [e["new_level"] for e in announced if e["community"] == place] == ["warn"]


@SCOPES
def test_a_decision_spares_the_same_id_in_another_community(new_platform, scope):
    platform = new_platform(DOUSE_ESCALATION__SCOPE=scope)
    for community in ("news", "tv", None):
        platform.post("a", INSULT, community=community)
    platform.rule("pardon", "a", community="tv")
    platform.rule("pardon", "a")
    actions = [platform.post("a", INSULT, community=c)["action"] for c in ("news", "tv", None)]
    assert actions == ["block", "allow", "allow"]


@pytest.mark.parametrize("action", ["block", "review"])
def test_a_rules_points_count_in_full_unless_pardoned(platform, action):
    rule = Finding("rule", "spam", action, 1, 1, "rule.spam", 3)
    assert platform.post_with("a", rule, text=INSULT)["author"]["points"] == 3
    assert platform.escalations[0]["comments"][0]["label"] == "rule.spam"
    for day, label, points in ((1, "toxic", 3), (2, "threat", 4)):
        platform.rule("uphold", "a", day, label=label)
        assert platform.points() == points
    platform.rule("pardon", "a", 3)
    assert platform.points() == 0


kinds = st.sampled_from(["uphold", "pardon", "undo"])
rulings = st.lists(st.tuples(kinds, st.sampled_from(["toxic", "threat"]), st.booleans()))


@settings(max_examples=60, suppress_health_check=list(HealthCheck))
@given(st.sampled_from(["fine", BORDERLINE, INSULT]), rulings, st.randoms())
def test_the_latest_decision_holds_in_any_order_and_with_any_repeats(
    new_platform, text, drawn, rng
):
    platform = new_platform()
    messages = [
        decision(kind, label=label, decided_at=on(1) + n, community="news" if named else None)
        for n, (kind, label, named) in enumerate(drawn)
    ]
    deliveries = [*messages, *messages[::2], None, None]
    rng.shuffle(deliveries)
    for message in deliveries:
        if message:
            platform.moderator.decide([message])
        else:
            platform.post("a", text, community="news")
    kind, label, _ = drawn[-1] if drawn else ("undo", None, None)
    expected = {"uphold": 4 if label == "threat" else 1, "pardon": 0, "undo": 2 * (text == INSULT)}
    assert platform.points(2) == expected[kind]
