import random
import uuid

import pytest

from douse.schemas.environment import settings_from
from douse.workers.core.findings import Tally
from douse.workers.core.history.redis_store import RedisStore
from douse.workers.core.history.store import HistoryUnavailable, LocalStore
from douse.workers.core.rules.counts import PER_UNIT, SLICES, LocalCounts
from douse.workers.core.rules.loading import EXAMPLE
from douse.workers.core.rules.redis_counts import RedisCounts
from support.house_rules import LINE, START, moderator_with, names, raid, random_word, rule
from support.redis_nodes import RedisCluster
from support.scripted import comment, scripted_moderator
from support.tools import require


def rate(kind, at_least=3, within="1m"):
    return rule(f'{kind} = {{ at_least = {at_least}, within = "{within}" }}', "review")


@pytest.fixture
def env(redis_url):
    return {"DOUSE_REDIS__URL": redis_url, "DOUSE_NAMESPACE": uuid.uuid4().hex}


@pytest.fixture(params=["memory", "redis"])
def moderating(request, tmp_path):
    env = request.getfixturevalue("env") if request.param == "redis" else {}
    store = RedisStore(settings_from(env)) if env else LocalStore()
    return lambda rules: moderator_with(tmp_path, rules, store, **env)


def held(moderator, comments, **options):
    return [v["action"] != "allow" for v in moderator.moderate(comments, **options).verdicts]


def test_a_flood_goes_by_the_comments_own_times(moderating):
    moderator = moderating(rate("comments_by_author"))
    comments = [comment(str(t), at=START + t) for t in (0, 30, 60, 61, 62, 200)]
    assert held(moderator, comments) == [False, False, False, True, True, False]
    assert held(moderator, [comment("x", author="bob", at=START + 62)]) == [False]


@pytest.mark.parametrize("kind", ["comments_by_author", "repeats_by_author", "authors_of_text"])
def test_forget_erases_one_authors_counts(kind, env, tmp_path, douse):
    moderator = moderator_with(tmp_path, rate(kind, 2), RedisStore(settings_from(env)), **env)
    texts = {"ann": LINE, "bob": "another sentence entirely, concerning yesterday's weather"}
    held(moderator, [comment(author, text, author, START) for author, text in texts.items()])
    drafts = [
        comment("draft", text, "cyd" if kind == "authors_of_text" else author, START + 1)
        for author, text in texts.items()
    ]
    assert held(moderator, drafts, record=False) == [True, True]
    assert douse("history", "forget", "ann", env=env).returncode == 0
    assert held(moderator, drafts, record=False) == [False, True]


def test_an_edit_a_draft_and_a_redelivery_add_nothing(moderating):
    moderator = moderating(rate("comments_by_author"))
    first, second, third = (comment(str(t), at=START + t) for t in range(3))
    edit = comment("0", "edited", at=START, updated_at=START + 1)
    assert held(moderator, [first, first, edit]) == [False] * 3
    assert held(moderator, [third, comment("draft", at=START)], record=False) == [False] * 2
    assert held(moderator, [second]) == [False]
    assert held(moderator, [third], record=False) == held(moderator, [third]) == [True]
    assert held(moderator, [first, second, third]) == [False, False, True]


def test_repeats_are_one_authors_and_a_raid_needs_several(moderating):
    own = [comment(str(n), LINE, at=START + n) for n in range(5)]
    theirs = [comment(name, LINE, name, START + 9) for name in ("bob", "cy")]
    assert held(moderating(rate("repeats_by_author")), own + theirs) == [0, 0, 1, 1, 1, 0, 0]
    assert held(moderating(rate("authors_of_text")), own + theirs) == [0, 0, 0, 0, 0, 0, 1]


def test_authors_who_mention_one_person(moderating):
    texts = ["@sam a", "@kim b", "c @Sam", "@kim @sam d", "e"]
    comments = [comment(str(n), text, f"u{n}", START + n) for n, text in enumerate(texts)]
    assert held(moderating(rate("authors_mentioning")), comments) == [0, 0, 0, 1, 0]


VARIATIONS = {
    "same": lambda text, n: text,
    "numbered": lambda text, n: f"{text.upper() if n % 2 else text} #{n}{'!' * (n % 5)}",
    "a word added": lambda text, n: f"{text} {random_word(n)}",
    "a word changed": lambda text, n: text.replace("account", random_word(n)),
    "a link added": lambda text, n: f"{text} https://{random_word(n)}.example/{random_word(-n)}",
    "others named": lambda text, n: f"@{random_word(n)} @{random_word(-n)} {text}",
    "chinese": lambda text, n: f"这里没有人欢迎你，请你马上删除账号然后离开这个社区{n}",
}


@pytest.mark.parametrize("variation", VARIATIONS)
def test_the_example_holds_a_raid_from_its_eighth_comment(variation):
    env = {"DOUSE_RULES": str(EXAMPLE), "DOUSE_UNREAD_LANGUAGE": "off"}
    verdicts = (
        scripted_moderator(LocalStore(), **env).moderate(raid(VARIATIONS[variation])).verdicts
    )
    assert ["rule.raid" in names(v) for v in verdicts] == [False] * 7 + [True] * 193


def test_a_raid_that_comes_out_of_order_lets_no_more_through(moderating):
    moderator, comments = moderating(rate("authors_of_text", 8, "10m")), raid()
    random.Random(0).shuffle(comments)
    assert [held(moderator, [one])[0] for one in comments].count(False) == 7


def random_tallies(seed):
    chance = random.Random(seed)
    span, by_author = chance.choice([5, 100, 2000]), seed % 2
    tallies = [
        Tally(
            [f"{seed}-{key}" for key in chance.sample("abc", chance.randint(1, 2))],
            f"{n:016}",
            f"{chance.randrange(7) if by_author else n:016}",
            START + round(chance.uniform(0, span), chance.choice([0, 6])),
            5,
            60.0,
        )
        for n in range(200)
    ]
    return sorted(tallies, key=lambda tally: tally.time) if seed % 4 < 2 else tallies


@pytest.mark.parametrize("seed", range(16))
def test_the_stores_agree_and_a_redelivery_gets_its_first_count(env, seed):
    settings, tallies = settings_from(env), random_tallies(seed)
    stores = [LocalCounts(), RedisCounts(RedisStore(settings).client, settings)]
    first = stores[0].count(tallies, write=True)
    for store in (*stores, stores[1]):
        assert store.count(tallies, write=True) == first
        assert store.count(tallies[::-1], write=False) == first[::-1]
    if seed % 4 < 2:
        assert LocalCounts(in_order=True).count(tallies, write=True) == first


@pytest.mark.parametrize("seed", range(0, 32, 4))
def test_a_count_is_that_of_its_window_less_at_most_the_oldest_slice(seed):
    tallies = [tally._replace(keys=["k"]) for tally in random_tallies(seed)]
    for index, value in enumerate(LocalCounts().count(tallies, write=True)):
        ages = [tallies[index].time - other.time for other in tallies[: index + 1]]
        least, most = (min(5, sum(age < w for age in ages)) for w in (60 - 60 / SLICES, 60))
        assert least <= value <= most


def test_redis_holds_few_hashes_for_a_while_and_no_text(tmp_path, env):
    store = RedisStore(settings_from(env))
    moderator = moderator_with(tmp_path, rate("authors_of_text", 8, "1h"), store, **env)
    moderator.moderate(raid(size=100) + [comment(str(n), LINE, at=START - 1) for n in range(300)])
    keys = list(store.client.scan_iter(f"douse:{env['DOUSE_NAMESPACE']}:count:*"))
    assert len(keys) == 6
    for key in keys:
        members = store.client.zrange(key, 0, -1)
        assert len(members) <= 2 * 8 + PER_UNIT and 3600 < store.client.ttl(key) <= 4500
        assert all(set(member) <= set(b"0123456789abcdef") for member in members)


def test_counts_in_time_order_keep_only_recent_traffic():
    counts = LocalCounts(in_order=True)
    tallies = [Tally([str(n), "all"], str(n), str(n), START + 10 * n, 3, 60) for n in range(5000)]
    counts.count(tallies, write=True)
    assert sum(len(events) for _, events in counts._by_window[60].values()) < 120


def test_a_cluster_gives_the_same_counts(tmp_path):
    require("redis-server"), require("redis-cli")
    tallies = random_tallies(3)
    tallies = [tally._replace(keys=[key[::-1] for key in tally.keys]) for tally in tallies]
    with RedisCluster(tmp_path) as cluster:
        settings = settings_from({"DOUSE_REDIS__URL": cluster.url})
        shared = RedisCounts(RedisStore(settings).client, settings)
        assert shared.count(tallies, write=True) == LocalCounts().count(tallies, write=True)


def test_an_outage_is_handled_as_historys_is(tmp_path, own_redis):
    def moderator(optional):
        env = {"DOUSE_REDIS__URL": own_redis.url, "DOUSE_REDIS__OPTIONAL": optional}
        rules = rate("comments_by_author") + rule("links = 1", name="link")
        return moderator_with(tmp_path, rules, RedisStore(settings_from(env)), **env)

    strict, lenient = moderator("false"), moderator("true")
    own_redis.stop()
    with pytest.raises(HistoryUnavailable):
        strict.moderate([comment("1")])
    [found] = lenient.moderate([comment("1", "a.com")]).verdicts
    assert (names(found), found["degraded"]) == (["rule.link"], ["history"])
