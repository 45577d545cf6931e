"""One suite for every store, through the moderator."""

import uuid
from types import SimpleNamespace

import pytest
import redis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from douse.schemas.decision import Decision
from douse.schemas.errors import UserError
from douse.workers.core.history.record import MAX_STRIKES
from douse.workers.core.history.rulings import rulings_for
from support.history import BORDERLINE, DAY, INSULT, START, THREAT, Platform, on, redis_store
from support.scripted import comment
from support.tools import free_port


def test_levels_rise_hold_and_lapse(platform):
    assert platform.post("a", INSULT, 0)["author"] == {"points": 2, "level": "none"}
    assert platform.post("b", INSULT, 1)["author"] == {"points": 4, "level": "warn"}
    [rise] = platform.escalations
    assert [c["id"] for c in rise["comments"]] == ["a", "b"]
    assert rise["lapses_at"].timestamp() == on(30)
    platform.post("c", THREAT, 2)
    assert platform.changes == [("warn", "hold")]
    held = platform.post("d", "fine", 3)
    assert held["action"] == "review"
    assert held["reasons"] == [{"rule": "author.hold", "value": 8, "threshold": 8}]
    assert [platform.points(day) for day in (-1, 29, 30, 31, 32)] == [0, 8, 6, 4, 0]
    assert platform.post("e", "fine", 30)["action"] == "allow"


def test_a_strike_is_worth_its_heaviest_blocked_label_until_upheld(platform):
    assert platform.post("a", f"toxic=0.99 {INSULT} {BORDERLINE}")["author"]["points"] == 2
    platform.rule("uphold", "a")
    assert (platform.points(), platform.changes) == (4, [])


def test_reviews_earn_nothing_unless_asked(new_platform):
    assert new_platform().post("a", BORDERLINE)["author"]["points"] == 0
    eager = new_platform(DOUSE_ESCALATION__REVIEW_WEIGHT="0.5")
    assert eager.post("a", BORDERLINE)["author"]["points"] == 2


def test_redelivery_repeats_the_escalation_even_if_it_now_scores_clean(platform):
    batch = [comment(name, THREAT, at=on(0)) for name in "ab"]
    platform.send(*batch)
    first = platform.escalations
    platform.post("c", THREAT, 1)
    platform.send(*batch)
    assert platform.escalations == first and len(first) == 2
    lenient = Platform(platform.store, DOUSE_BLOCK__THREAT="off", DOUSE_REVIEW__THREAT="off")
    lenient.send(*batch)
    assert lenient.escalations == first
    assert platform.points() == 12


def test_a_repeat_later_in_a_batch_does_not_hide_the_record(platform):
    old = [comment(name, THREAT, at=on(0)) for name in "ab"]
    platform.send(*old)
    assert platform.send(comment("c", at=on(1)), old[0])[0]["action"] == "review"


def test_an_edit_keeps_the_worse_strike(platform):
    platform.post("a", INSULT)
    assert platform.post("a", THREAT, updated_at=on(1))["author"]["points"] == 4
    assert platform.post("a", "toxic=1", updated_at=on(2))["author"]["points"] == 4
    assert platform.post("a", "sorry", updated_at=on(3))["author"]["points"] == 4
    assert platform.post("a", f"{INSULT} again", updated_at=on(40))["author"]["points"] == 2


@pytest.mark.parametrize("edit", [{}, {"updated_at": on(2)}], ids=["undated", "dated"])
def test_a_pardon_covers_its_text_and_no_later_edit(platform, edit):
    platform.post("a", THREAT)
    platform.rule("pardon", "a")
    assert platform.changes == [("warn", "none")]
    again = platform.post("a", THREAT)
    assert (again["action"], again["author"]["points"]) == ("allow", 0)
    assert platform.post("a", INSULT, **edit)["action"] == "block"
    assert platform.points(3) == 2


def test_a_ruling_may_name_its_text_come_first_or_be_overruled(platform):
    digest = platform.post("a", THREAT)["text_digest"]
    platform.post("a", INSULT)
    platform.rule("pardon", "a", text_digest=digest)
    assert platform.points() == 2
    platform.rule("uphold", "b", day=3)
    platform.rule("pardon", "b", day=2)
    platform.post("b", BORDERLINE)
    assert platform.points() == 6


def test_pardoning_a_clean_text_does_not_let_an_abusive_edit_through(platform):
    platform.post("a", "fine")
    platform.rule("pardon", "a")
    assert platform.post("a", THREAT)["action"] == "block"


def test_a_pardon_that_overtakes_its_strike_ends_as_it_would_have_in_order(new_platform):
    in_order, overtaken, named = (new_platform() for _ in range(3))
    verdict = in_order.post("a", THREAT)
    in_order.rule("pardon", "a")
    overtaken.rule("pardon", "a")
    named.rule("pardon", "a", text_digest=verdict["text_digest"])
    assert overtaken.post("a", THREAT)["action"] == verdict["action"] == "block"
    assert named.post("a", THREAT)["action"] == "allow"
    assert in_order.points() == overtaken.points() == named.points() == 0


def test_a_repeated_undated_decision_adds_nothing_whatever_is_said_of_other_texts(platform):
    def pardon(verdict):
        fields = {"id": "a", "author_id": "ann", "text_digest": verdict["text_digest"]}
        return platform.moderator.decide([Decision(decision="pardon", **fields)])

    verdicts = platform.send(comment("a", THREAT), comment("a", INSULT))
    first = [*map(pardon, verdicts)]
    assert [len(escalations) for escalations in first] == [1, 0]
    assert [*map(pardon, verdicts)] == first
    assert len(platform.stored) == 4


def test_a_long_list_does_not_backdate_a_decision():
    decisions = [Decision(decision="pardon", id=str(n), author_id="ann") for n in range(100)]
    assert {ruling.time for ruling in rulings_for(decisions, [], START)} == {START}


def test_pruning_waits_for_its_work_to_be_committed(platform):
    work = SimpleNamespace(committed=False, abandoned=False)
    platform.send(comment("old", THREAT, at=on(0)), comment("new", THREAT, at=on(100)), work=work)
    platform.send(comment("other", author="bob"))
    assert len(platform.entries) == 2
    work.committed = True
    platform.send(comment("other", author="bob"))
    assert len(platform.entries) == 1


def test_what_was_read_before_hides_no_change_by_another_worker(redis_url):
    namespace = uuid.uuid4().hex
    reader, writer = (Platform(redis_store(redis_url, namespace)) for _ in range(2))
    for number in range(1, 12):
        writer.post(number, INSULT)
        assert [reader.points() for _ in range(2)] == [2 * number] * 2
    writer.store.forget("ann")
    writer.send(comment("now", THREAT))
    assert [reader.send(comment("c"))[0]["author"]["points"] for _ in range(2)] == [4, 4]
    stricter = Platform(reader.store, DOUSE_ESCALATION__POINTS__THREAT="5")
    assert stricter.send(comment("c"))[0]["author"]["points"] == 5


def test_redelivery_after_pruning_invents_no_escalation(platform):
    flood = [comment(n, INSULT, at=on(0) + n) for n in range(MAX_STRIKES + 50)]
    platform.send(*flood, work=SimpleNamespace(committed=False, abandoned=True))
    first = platform.escalations
    platform.send(*flood)
    assert platform.escalations == first
    platform.send(*flood)
    assert platform.escalations == []


def test_a_future_time_counts_as_now_and_no_author_has_no_history(platform):
    platform.post("a", THREAT, 9000)
    assert platform.send(comment("b"))[0]["author"]["points"] == 4
    assert platform.send(comment("c", THREAT, author=None))[0]["author"] is None


def test_records_span_the_platform_or_one_community(new_platform):
    for scope, points in (("platform", 4), ("community", 2)):
        platform = new_platform(DOUSE_ESCALATION__SCOPE=scope)
        platform.post("same-id", INSULT, community="news")
        assert platform.post("same-id", INSULT, community="tv")["author"]["points"] == points


def test_a_check_that_does_not_write_records_nothing(platform):
    platform.post("a", INSULT)
    assert platform.send(comment("b", THREAT, at=on(0)), record=False)[0]["author"]["points"] == 2
    assert (platform.escalations, platform.points()) == ([], 2)


def test_a_pruned_strike_does_not_come_back(platform):
    platform.post("old", THREAT, 0)
    platform.post("new", INSULT, 100)
    platform.post("old", THREAT, 0)
    assert platform.escalations == []
    assert [entry.comment[1] for entry in platform.stored] == ["new"]


def test_a_record_is_bounded_and_no_flood_washes_out_its_points(platform):
    platform.send(comment("real", THREAT, at=on(0)))
    platform.send(*[comment(n, BORDERLINE, at=on(0) + n) for n in range(600)])
    platform.send(*[comment("edited", f"toxic=1 {n}", at=on(0) + n) for n in range(600)])
    assert (platform.points(), len(platform.stored)) == (5, MAX_STRIKES + 2)
    flood = [comment(f"f{n}", "toxic=1", at=on(0) + 1000 + n) for n in range(600)]
    for _ in range(2):
        platform.send(*flood)
        assert platform.points() == MAX_STRIKES
        assert len(platform.stored) <= 2 * MAX_STRIKES


TEXTS = {"fine": 0, BORDERLINE: 0, "toxic=1": 1, INSULT: 2, THREAT: 4}
posts = st.lists(st.tuples(st.integers(0, 8), st.sampled_from(list(TEXTS)), st.integers(0, 90)))
reusing_fixtures = settings(max_examples=40, suppress_health_check=list(HealthCheck))


def as_comments(drawn):
    unique = {(id, text): day for id, text, day in drawn}
    return [comment(id, text, at=on(day)) for (id, text), day in unique.items()]


@reusing_fixtures
@given(posts, st.randoms())
def test_any_order_and_any_repeats_give_the_same_points_and_announce_each_rise(
    new_platform, drawn, rng
):
    comments, platform = as_comments(drawn), new_platform()
    deliveries = comments + rng.sample(comments, len(comments) // 2)
    rng.shuffle(deliveries)
    newest, worst = 0, {}
    for delivery in deliveries:
        if delivery.text != "fine":
            newest = max(newest, (delivery.created_at.timestamp() - START) // DAY)
        before = platform.post("probe", "fine", newest)["author"]["level"]
        platform.send(delivery)
        changes = platform.changes
        after = platform.post("probe", "fine", newest)["author"]["level"]
        assert before == after or changes == [(before, after)]
    for c in comments:
        if on(newest - 30) < c.created_at.timestamp() <= on(newest):
            worst[c.id] = max(worst.get(c.id, 0), TEXTS[c.text])
    assert platform.points(newest) == sum(worst.values())


@reusing_fixtures
@given(posts)
def test_batching_changes_no_verdict_or_escalation(new_platform, drawn):
    comments = sorted(as_comments(drawn), key=lambda c: c.created_at)
    whole, single = new_platform(), new_platform()
    verdicts, escalations = [], []
    for one in comments:
        verdicts += single.send(one)
        escalations += single.escalations
    assert (whole.send(*comments), whole.escalations) == (verdicts, escalations)


def test_redis_holds_no_text_expires_and_forgets(redis_url):
    namespace, client = uuid.uuid4().hex, redis.Redis.from_url(redis_url)
    platform = Platform(redis_store(redis_url, namespace), DOUSE_ESCALATION__SCOPE="community")
    batch = [comment("c1", f"secret {THREAT}", at=on(0), community=name) for name in ("a", "b")]
    platform.send(*batch, comment("c2", THREAT, "ann*"))

    def dump():
        keys = client.keys(f"douse:{namespace}:*")
        assert all(0 < client.ttl(key) <= 60 * DAY for key in keys)
        return repr([(key, client.hgetall(key)) for key in keys if client.type(key) == b"hash"])

    assert '"c1"' in dump() and "secret" not in dump()
    assert platform.store.forget("ann") == 2
    platform.send(*batch)
    assert platform.escalations == [] and '"c1"' not in dump() and '"ann"' not in dump()
    assert [author.id for author, _ in platform.store.records()] == ["ann*"]
    assert platform.send(comment("c3", THREAT, community="a"))[0]["author"]["points"] == 4


def test_a_replica_and_a_url_with_a_wrong_option_are_refused(own_redis):
    store = redis_store(own_redis.url)
    redis.Redis.from_url(own_redis.url).replicaof("127.0.0.1", free_port())
    with pytest.raises(UserError, match="replica"):
        store.check()
    with pytest.raises(UserError, match="rediss://"):
        redis_store(f"{own_redis.url}?ssl_ca_certs=ca.pem")


def test_a_batch_of_strikes_is_two_round_trips(own_redis):
    platform, client = Platform(redis_store(own_redis.url)), redis.Redis.from_url(own_redis.url)
    platform.post("warm", INSULT)
    with client.monitor() as monitor:
        platform.send(*[comment(n, THREAT, f"u{n % 20}") for n in range(100)])
        client.echo("end")
        sent = []
        while (seen := monitor.next_command())["command"] != "ECHO end":
            if seen["client_type"] != "lua" and not seen["command"].startswith(("CLIENT", "HELLO")):
                sent.append(seen["command"].split()[0])
    assert sent == ["EVALSHA"] * 2


@pytest.mark.parametrize(
    ("text", "points"),
    [
        ("attack=0.95", 2),
        ("attack=0.95 threat=0.6", 4),
        ("attack=0.95 severe_toxic=0.6", 2),
        ("attack=0.6 threat=0.6", 0),
        ("insult=0.95 threat=0.6", 2),
    ],
)
def test_a_blocked_attack_earns_the_points_of_its_kind(text, points, platform):
    assert platform.post("c1", text)["author"]["points"] == points
