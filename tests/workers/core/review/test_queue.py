import random
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from redis.crc import key_slot

from douse.schemas.decision import Decision
from douse.workers.cli.demo.services import embedded_redis
from douse.workers.core.history.store import HistoryUnavailable
from douse.workers.core.redis_client import connect
from douse.workers.core.review import queue as queue_module
from douse.workers.core.review.items import item_key
from douse.workers.core.review.queue import Filter, ReviewQueue
from support.redis_nodes import RedisCluster, ask
from support.scripted import comment, scripted_moderator
from support.tools import require, wait_for

MILD, BAD, WORST = "toxic=0.6", "insult=0.7", "threat=0.8"
EARLY, LATE = "2026-01-01T00:00Z", "2026-01-02T00:00Z"


class Desk:
    """A queue of its own, fed by a scripted model."""

    def __init__(self, url, **env):
        name = uuid.uuid4().hex
        self.moderator = scripted_moderator(DOUSE_REDIS__URL=url, DOUSE_NAMESPACE=name, **env)
        self.client = connect(self.moderator.settings)
        self.queue = ReviewQueue(self.client, self.moderator.settings)
        self._pattern = f"douse:{name}:*"

    def add(self, *comments):
        self.queue.add(self.moderator.assess(comments))

    def peek(self, **view):
        items = self.queue.hold("peek", Filter(**view), 1000).items
        self.queue.hold("peek", Filter(), 0)
        return items

    def ids(self, **view):
        return sorted(item.comment.id for item in self.peek(**view))

    def take(self, tab, **options):
        return [item.comment.id for item in self.queue.hold(tab, Filter(), 1, **options).items]

    def rule(self, item, decision, moderator="mod", request=None, overrule=False):
        key, request = (
            item_key(item.comment.community, item.comment.id),
            request or uuid.uuid4().hex,
        )
        ruling = {"decision": decision, "moderator": moderator, "overrule": overrule}
        return self.queue.rule("peek", request, key, item.text_digest, **ruling)

    def keys(self):
        return {
            key.decode().partition("{desk}:")[2]: key for key in self.client.keys(self._pattern)
        }

    def stored(self):
        client = self.client
        read = {b"hash": client.hgetall, b"string": client.get, b"stream": client.xrange}
        return repr([read.get(client.type(key), str)(key) for key in self.keys().values()])


@pytest.fixture
def desk(redis_url):
    return Desk(redis_url)


def test_the_worst_comes_first_and_every_fifth_is_the_oldest(desk):
    for number in range(2):
        desk.add(comment(f"mild{number}", MILD))
        time.sleep(0.003)
    desk.add(comment("bad", BAD), comment("clean"), comment("blocked", "threat=0.95"))
    desk.add(*(comment(f"worst{number}", WORST) for number in range(8)))
    order = [item.comment.id.rstrip("234567") for item in desk.peek()]
    assert [name[:5] for name in order] == (
        ["worst"] * 4 + ["mild0"] + ["worst"] * 4 + ["mild1", "bad"]
    )
    assert desk.ids(list="block") == ["blocked"]


def test_every_filter_gives_just_its_items(desk):
    dice = random.Random(1)
    prose = {"en": "this is quite a long English sentence", "de": "das ist ein sehr langer Satz"}
    made = {
        str(number): (dice.sample(["toxic", "insult", "threat"], 2), *map(dice.choice, choices))
        for number in range(40)
        if (choices := ([*prose], ["a|b", "news", None]))
    }
    texts = {id: f"{prose[m[1]]} " * 3 + "=0.6 ".join([*m[0], ""]) for id, m in made.items()}
    desk.add(*(comment(id, texts[id], community=m[2]) for id, m in made.items()))
    for label in ("", "threat"):
        for language in ("", "de"):
            for community in ("", "a|b"):
                wanted = [
                    id
                    for id, m in made.items()
                    if label in ("", *m[0]) and language in ("", m[1]) and community in ("", m[2])
                ]
                assert wanted
                assert desk.ids(label=label, language=language, community=community) == sorted(
                    wanted
                )
    assert ("community", "a|b") in desk.queue.filters("review")


def test_no_two_tabs_get_one_item(desk):
    desk.add(*(comment(str(number), MILD) for number in range(30)))
    with ThreadPoolExecutor(8) as pool:
        taken = [id for ids in pool.map(desk.take, map(str, range(40))) for id in ids]
    assert sorted(taken) == sorted(map(str, range(30)))


def test_a_claim_is_kept_skipped_freed_or_lapses(desk, monkeypatch):
    desk.add(comment("1", MILD))
    [item] = desk.queue.hold("a", Filter(), 1).items
    keep = {item_key(None, "1"): item.text_digest}
    assert desk.queue.hold("a", Filter(), 1, keep) == ([], [], 1)
    assert desk.take("b") == []
    assert desk.take("a", skipped=[*keep]) == []
    monkeypatch.setattr(queue_module, "LEASE_SECONDS", 0.05)
    assert desk.take("b") == ["1"]
    monkeypatch.undo()
    wait_for(lambda: desk.take("c"), "the claim to lapse", 10)
    assert desk.queue.hold("b", Filter(), 0, keep).lost == [*keep]
    desk.queue.hold("c", Filter(), 0, closing=True)
    assert desk.take("c") == [] and desk.take("d") == ["1"]


def test_an_edit_replaces_its_item(desk):
    first, edit = comment("1", MILD, at=EARLY), comment("1", BAD, at=EARLY, updated_at=LATE)
    desk.add(first)
    [old] = desk.peek()
    desk.add(edit, first)
    assert [item.comment.text for item in desk.peek()] == [BAD]
    assert desk.rule(old, "pardon") == "gone" and MILD not in desk.stored()
    desk.add(comment("1", "sorry", at=EARLY, updated_at="2026-01-03T00:00Z"), first, edit)
    assert desk.ids() == [] and BAD not in desk.stored()


def test_a_redelivery_does_not_reopen_but_an_edit_does(desk):
    desk.add(comment("1", MILD))
    assert desk.rule(desk.peek()[0], "pardon") == "done"
    desk.add(comment("1", MILD))
    assert desk.ids() == []
    desk.add(comment("1", BAD), comment("1", MILD))
    assert [item.comment.text for item in desk.peek()] == [BAD]
    assert [(r.item.comment.text, r.ruling["decision"]) for r in desk.queue.ruled()] == [
        (MILD, "pardon")
    ]


def test_an_edit_keeps_its_place_among_the_oldest(desk):
    desk.add(comment("edited", MILD))
    time.sleep(0.003)
    desk.add(*(comment(f"worst{number}", WORST) for number in range(8)))
    time.sleep(0.003)
    desk.add(comment("edited", f"{MILD} again"))
    assert desk.peek()[4].comment.id == "edited"


def test_an_edit_back_to_a_text_that_was_ruled_on_replaces_the_item(desk):
    desk.add(comment("1", MILD, at=EARLY))
    [first] = desk.peek()
    desk.rule(first, "pardon")
    desk.add(comment("1", BAD, at=EARLY, updated_at=LATE))
    desk.add(comment("1", MILD, at=EARLY, updated_at="2026-01-03T00:00Z"))
    assert desk.ids() == [] and BAD not in desk.stored()
    desk.rule(first, "undo")
    assert [item.comment.text for item in desk.peek()] == [MILD]


def test_a_ruling_on_an_earlier_text_leaves_the_present_one_with_its_tab(desk):
    desk.add(comment("1", MILD))
    [first] = desk.peek()
    desk.rule(first, "pardon")
    desk.add(comment("1", BAD))
    [edit] = desk.queue.hold("other", Filter(), 1).items
    assert desk.rule(first, "uphold") == "done"
    assert desk.queue.hold("other", Filter(), 0, {item_key(None, "1"): edit.text_digest}).lost == []


def test_a_decision_dated_in_the_future_counts_from_now(desk):
    desk.add(comment("1", MILD))
    desk.queue.close([Decision(decision="pardon", id="1", decided_at="2099-01-01T00:00Z")])
    desk.queue.close([Decision(decision="undo", id="1")])
    assert desk.ids() == ["1"]


def test_a_ruling_is_fed_once_and_can_be_undone(desk):
    desk.add(comment("1", BAD, community="news"))
    [item] = desk.peek()
    assert [desk.rule(item, "uphold", request="same") for _ in range(2)] == ["done"] * 2
    assert desk.rule(item, "pardon", "other") == desk.rule(item, "undo", "other") == "ruled"
    assert desk.queue.figures().recent["uphold|rule|review.insult"] == 1
    assert desk.rule(item, "undo") == desk.rule(item, "uphold", request="same") == "done"
    assert desk.take("other") == [] and desk.ids() == ["1"] and [*desk.queue.ruled()] == []
    upheld, undone = desk.queue.feed.read().decisions
    assert (upheld.id, upheld.author_id, upheld.community) == ("1", "ann", "news")
    assert (upheld.moderator, upheld.text_digest) == ("mod", item.text_digest)
    assert undone.decision == "undo" and upheld.decided_at < undone.decided_at
    desk.queue.close([upheld, undone, upheld])  # As they come back from Kafka.
    assert desk.ids() == ["1"]
    assert desk.rule(item, "pardon", "other") == "done"
    recent = desk.queue.figures().recent
    assert recent == {"pardon|rule|review.insult": 1, "pardon|model|scripted@00000000": 1}


def test_a_decision_from_elsewhere_closes_the_item_that_it_means(desk):
    desk.add(*(comment(id, MILD, at=LATE, community="news") for id in "1234"))
    [early] = desk.moderator.assess([comment("early", MILD)])
    desk.queue.close(
        [
            Decision(decision="pardon", id="1", community="news"),
            Decision(decision="pardon", id="2", author_id="ann"),
            Decision(decision="pardon", id="3", author_id="bob"),
            Decision(decision="pardon", id="3", community="news", text_digest="0" * 16),
            Decision(decision="pardon", id="4", community="news", decided_at=EARLY),
            Decision(decision="uphold", id="early", text_digest=early.text_digest),
        ]
    )
    desk.queue.add([early])
    assert desk.ids() == ["3", "4"] and desk.queue.feed.read().decisions == []


@pytest.mark.parametrize("at", [None, EARLY])
@pytest.mark.parametrize("how", ["community and id", "id", "author"])
def test_erased_text_does_not_come_back(desk, how, at):
    versions = [
        comment("1", f"secret {text}", at=at, community="news") for text in (MILD, BAD, WORST)
    ]
    desk.add(*versions[:2], comment("2", MILD, "bob", community="news"))
    desk.rule(desk.peek()[0], "uphold")
    desk.add(versions[2])
    if how == "author":
        assert desk.queue.forget("ann") == 1
    else:
        assert desk.queue.erase([("news" if "community" in how else None, "1")]) == 1
    desk.add(*versions)
    desk.queue.close([Decision(decision="undo", id="1", community="news")])
    assert desk.ids() == ["2"] and "secret" not in desk.stored()
    assert ("ann" in desk.stored()) == (how != "author")  # The feed names whom a ruling is about.
    desk.add(comment("3", MILD, at=at and time.time() + 1))
    assert desk.ids() == ["2", "3"]


def test_an_id_without_a_community_is_erased_in_every_one(desk):
    desk.add(comment("1", MILD), comment("1", BAD, community="news"))
    assert desk.queue.erase([(None, "1")]) == 2 and desk.ids() == []


def test_rulings_on_a_forgotten_author_are_still_delivered_without_their_id(desk):
    desk.add(comment("1", BAD))
    [item], feed = desk.peek(), desk.queue.feed
    desk.rule(item, "pardon")
    feed.deliver("history", lambda _: [{"author_id": "ann"}])
    desk.rule(item, "uphold")
    made = feed.read().decisions
    desk.queue.forget("ann")
    taken = []
    feed.deliver("history", lambda found: taken.extend(found) or [])
    assert taken == [decision.model_copy(update={"author_id": None}) for decision in made]
    assert len(taken) == 2 and "ann" not in desk.stored()


def test_erasure_holds_for_a_comment_that_has_yet_to_arrive(desk):
    assert desk.queue.erase([(None, "1")]) == desk.queue.forget("bob") == 0
    desk.add(comment("1", MILD, at=EARLY, community="news"), comment("2", MILD, "bob", EARLY))
    assert desk.ids() == []


def test_a_full_list_drops_its_mildest_and_says_so(redis_url):
    desk = Desk(redis_url, DOUSE_DESK__CAPACITY="3")
    desk.add(comment("mild", MILD), comment("bad", BAD), comment("long", WORST + " a" * 1000))
    desk.add(*(comment(f"b{number}", "threat=0.95") for number in range(5)))
    assert desk.ids() == ["bad", "long"] and MILD not in desk.stored()
    figures = desk.queue.figures()
    assert figures[:2] == (2, 3) and figures.recent == {"dropped|overflow": 1, "dropped|blocked": 2}


def test_text_expires_though_douse_is_not_running(redis_url):
    desk = Desk(redis_url, DOUSE_DESK__RETENTION="50ms")
    desk.add(comment("1", MILD))
    wait_for(lambda: MILD not in desk.stored(), "expiry", 10)
    time.sleep(0.05)
    assert desk.queue.figures() == (0, 0, 0, {"dropped|expiry": 1}, {})
    assert all(desk.client.ttl(key) > 0 for key in desk.keys().values())


def test_an_edit_does_not_prolong_an_earlier_text(redis_url):
    desk = Desk(redis_url, DOUSE_DESK__RETENTION="2s")
    desk.add(comment("1", MILD))
    assert desk.rule(desk.peek()[0], "uphold") == "done"

    def edit():
        desk.add(comment("1", f"{BAD} {uuid.uuid4().hex}"))
        return MILD not in desk.stored()

    wait_for(edit, "the first text to expire", 10)


def test_the_feed_repeats_until_taken_and_keeps_what_is_not(desk):
    desk.add(comment("1", MILD))
    desk.rule(desk.peek()[0], "uphold")
    feed, taken = desk.queue.feed, []
    with pytest.raises(ZeroDivisionError):
        feed.deliver("history", lambda _: 1 / 0)
    for _ in range(2):
        feed.deliver("history", lambda found: taken.extend(found) or [{"author_id": "ann"}])
    page = feed.read()
    assert page.decisions == taken and len(taken) == len(page.escalations) == 1
    assert feed.read(page.cursor) == ([], [], page.cursor)
    assert feed.undelivered_seconds() == 0
    desk.queue.add(desk.moderator.assess([comment("2")]), from_kafka=True)
    assert feed.undelivered_seconds() > 0
    feed._memory = -10
    feed.trim()
    assert feed.read() == page


def work_through(desk):
    desk.add(comment("1", MILD, community="news"), comment("2", BAD, "bob"))
    assert desk.rule(desk.peek()[0], "uphold") == "done"
    desk.queue.feed.deliver("history", lambda _: [])
    desk.queue.feed.trim()
    assert desk.queue.figures().review == 1
    assert desk.queue.erase([(None, "1")]) == desk.queue.forget("bob") == 1


def test_it_works_on_the_demos_redis():
    with embedded_redis() as url:
        work_through(Desk(url))


def test_a_cluster_loses_nothing_while_the_desks_slot_moves(tmp_path):
    require("redis-server"), require("redis-cli")
    with RedisCluster(tmp_path, replicas=0, node_timeout_ms=60_000) as cluster:
        desk, slot = Desk(cluster.url, DOUSE_REDIS__REPLICAS="0"), key_slot(b"desk")
        work_through(desk)
        desk.add(comment("before", MILD, "cy"))
        target, other, source = sorted(cluster.nodes, key=lambda node: ask(node, "DBSIZE"))
        assert ask(other, "DBSIZE") == 0
        source_id, target_id = (ask(node, "CLUSTER", "MYID") for node in (source, target))
        ask(target, "CLUSTER", "SETSLOT", slot, "IMPORTING", source_id)
        ask(source, "CLUSTER", "SETSLOT", slot, "MIGRATING", target_id)
        for key in ask(source, "CLUSTER", "GETKEYSINSLOT", slot, 1000):
            with pytest.raises(HistoryUnavailable):
                desk.add(comment("during", MILD, "cy"))
            ask(source, "MIGRATE", "127.0.0.1", target.port, key, 0, 30_000)
        for node in (target, source, other):
            ask(node, "CLUSTER", "SETSLOT", slot, "NODE", target_id)
        desk.add(comment("during", MILD, "cy"))
        assert desk.ids() == ["before", "during"] and len(desk.queue.feed.read().decisions) == 1
