"""What is pruned or expires, and when."""

import time
import tracemalloc
import uuid
from types import SimpleNamespace

import pytest

from douse.schemas.environment import settings_from
from douse.workers.core.history import redis_store as redis_module
from douse.workers.core.history import store as store_module
from douse.workers.core.history.entries import Author, Evidence, Strike
from douse.workers.core.history.redis_store import open_store
from douse.workers.core.history.store import HistoryUnavailable
from support.history import BORDERLINE, COMMITTED, DAY, INSULT, THREAT, Platform, on, redis_store
from support.scripted import comment


@pytest.fixture
def start(redis_url):
    """Starts a process with its own window, in the test's namespace."""
    shared = {"DOUSE_REDIS__URL": redis_url, "DOUSE_NAMESPACE": uuid.uuid4().hex}

    def start(window):
        env = shared | {"DOUSE_ESCALATION__WINDOW": window}
        return Platform(open_store(settings_from(env)), **env)

    return start


def ttl(platform):
    return platform.store.client.ttl(platform.store._key(Author("ann")))


def test_a_read_never_writes(own_redis):
    platform = Platform(redis_store(own_redis.url))
    platform.send(comment("old", THREAT, at=on(0)), comment("new", THREAT, at=on(100)))
    client = platform.store.client
    writes = client.info()["rdb_changes_since_last_save"]
    for _ in range(3):
        platform.send(comment("draft", THREAT), record=False)
    assert client.info()["rdb_changes_since_last_save"] == writes
    assert len(platform.stored) == 1


@pytest.mark.parametrize("record", [False, True])
@pytest.mark.parametrize("claimed", [True, False], ids=["claimed", "written by a release"])
def test_a_short_window_takes_nothing_from_a_long_one(start, record, claimed):
    worker = start("30d")
    worker.send(*[comment(day, INSULT, at=on(day)) for day in (0, 10, 20)])
    if not claimed:
        worker.store.client.delete(worker.store._prefix + b"retention")
    server = start("1d")
    for number in range(3):
        server.send(comment(f"s{number}", BORDERLINE, at=on(25)), record=record)
    assert worker.points(25) == 6 and ttl(worker) > 59 * DAY


def test_what_only_a_short_window_wrote_is_kept_for_a_long_one(start):
    server, worker = start("1d"), start("30d")
    for day in (0, 10, 20, 20):
        server.post(day, INSULT, day)
    assert worker.points(25) == 6 and ttl(worker) > 59 * DAY
    server.post("much later", INSULT, 85)
    assert len(server.stored) == 1


def test_pruning_is_dropped_if_a_longer_window_has_started_since(start):
    server = start("1d")
    server.send(comment("a", INSULT, at=on(0)), comment("b", INSULT, at=on(10)))
    worker = start("30d")
    assert (len(server.stored), worker.points(10)) == (2, 4)


@pytest.mark.parametrize("fate", ["stored", "pruned", "refused as too old"])
def test_touching_old_insults_does_not_move_them_into_the_window(platform, fate):
    def send_insults(**fields):
        platform.send(*[comment(n, INSULT, at=on(0), **fields) for n in range(8)])

    if fate == "refused as too old":
        platform.post("first", BORDERLINE, 0)
    else:
        send_insults()
    if fate != "stored":
        platform.post("recent", BORDERLINE, 360)
        assert len(platform.stored) == 1
    send_insults()
    send_insults(updated_at=on(365))
    assert platform.points(365) == 0
    assert platform.post(0, THREAT, updated_at=on(365))["author"]["points"] == 4


def test_records_in_memory_expire(monkeypatch):
    platform = Platform("auto")
    platform.store = store = platform.moderator.history.store
    started = time.time()
    for day in range(200):
        clock = SimpleNamespace(time=lambda day=day: started + day * DAY)
        monkeypatch.setattr(store_module, "time", clock)
        platform.send(comment(day, BORDERLINE), comment(day, THREAT, f"u{day}"))
    assert len(store._records) == 1 + 60 and len(platform.entries) == 200


def fill(store, authors, strikes):
    evidence = (Evidence("block", "toxic", 1.0, 0.9),)
    entries = [Strike(("", str(n)), "0" * 16, on(0), False, "m", evidence) for n in range(strikes)]
    for _ in store.append_and_read({Author(author): entries for author in authors}, {}):
        pass


def test_memory_does_not_grow_with_the_records_in_a_batch(own_redis, monkeypatch):
    monkeypatch.setattr(redis_module, "_BUDGET", 500)
    platform = Platform(redis_store(own_redis.url))
    fill(platform.store, authors := [f"u{n}" for n in range(100)], 200)

    def peak(count):
        assessments = platform.moderator.assess([comment("c", at=on(1), author=a) for a in authors])
        tracemalloc.start()
        platform.moderator.apply_history(assessments[:count], work=COMMITTED)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert {assessment.standing["points"] for assessment in assessments[:count]} == {200}
        return most

    assert peak(100) < 2 * peak(10)


def test_a_batch_that_fails_half_way_is_safe_to_repeat(redis_url, monkeypatch):
    monkeypatch.setattr(redis_module, "_BUDGET", 10)
    platform = Platform(store := redis_store(redis_url))
    fill(store, authors := ["ann", "bob", "cyd"], 15)
    assessments = platform.moderator.assess([comment("c", INSULT, a, on(1)) for a in authors])
    whole = store.append_and_read

    def failing(*arguments):
        yield next(whole(*arguments))
        raise HistoryUnavailable

    with monkeypatch.context() as patch, pytest.raises(HistoryUnavailable):
        patch.setattr(store, "append_and_read", failing)
        platform.moderator.apply_history(assessments)
    escalations = platform.moderator.apply_history(assessments)
    assert [(e["author_id"], e["points"]) for e in escalations] == [(a, 17) for a in authors]
    assert all(
        [f.name for f in a.findings] == ["block.insult", "author.suspend"] for a in assessments
    )


def test_pruning_keeps_the_pardon_of_every_text_that_it_keeps(platform):
    platform.post("old", INSULT, -55)
    edits = [platform.post(1, f"{INSULT} {n}", updated_at=on(n / 100)) for n in range(20)]
    for edit in edits:
        platform.rule("pardon", 1, text_digest=edit["text_digest"])
    platform.post("new", BORDERLINE, 10)
    assert "old" not in [entry.comment[1] for entry in platform.stored]
    assert platform.points(10) == 0
