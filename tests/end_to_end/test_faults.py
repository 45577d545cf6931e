"""Every comment gets a verdict, and every strike counts once."""

import signal
import time
from collections import Counter, defaultdict

import pytest

from douse.workers.core.history.record import AuthorRecord
from douse.workers.core.history.store import LocalStore
from douse.workers.core.moderator import Moderator
from douse.workers.stream import group_status
from support import chaos
from support.deployment import SHORT_SESSION, Deployment
from support.scripted import SCRIPTED_WORKER, scripted_moderator
from support.traffic import DAY, reconcile, traffic

pytestmark = pytest.mark.usefixtures("apache_kafka")

SMALL_BATCHES = {"DOUSE_KAFKA__MAX_BATCH": "20"}


def assert_accounted_for(deployment, comments, make_moderator=scripted_moderator):
    deployment.drain()
    store = LocalStore()
    faults, totals = reconcile(deployment, comments, make_moderator(store), store)
    assert not any(faults.values()), faults
    return totals


def in_mid_stream(deployment, worker):
    worker.wait_for(lambda: worker.metric("douse_escalations_total") > 0, "an escalation")


def test_sigkill_in_mid_stream(deployment):
    texts = {"Thanks, that was useful.": 8, "Fuck you, you stupid fucking idiot.": 2}
    comments = traffic(4000, texts=texts)
    deployment.produce(comments)
    worker = deployment.start_worker(**SMALL_BATCHES, **SHORT_SESSION)
    in_mid_stream(deployment, worker)
    worker.kill()
    assert 0 < len(deployment.records("results")) < len(comments)
    deployment.start_worker()
    assert_accounted_for(deployment, comments, lambda store: Moderator(deployment.settings, store))


def test_death_between_redis_and_publishing(deployment):
    deployment.produce(comments := traffic(2000))
    (deployment.folder / "die-after-redis").touch()
    dying = deployment.start_worker(SCRIPTED_WORKER, **SHORT_SESSION)
    assert dying.process.wait(120) == -signal.SIGKILL
    assert list(deployment.store.records()) and not deployment.records("escalations")
    deployment.start_worker(SCRIPTED_WORKER)
    assert_accounted_for(deployment, comments)


@pytest.mark.parametrize("fault", ["raise", "nan", "hang"])
def test_the_fallback_scores_the_batch_that_the_model_fails(deployment, fault):
    comments = traffic(2000)
    env = {"DOUSE_FALLBACK__DEADLINE": "1s", "DOUSE_FALLBACK__COOLDOWN": "100ms"}
    worker = deployment.start_worker(SCRIPTED_WORKER, **env, **SMALL_BATCHES)
    deployment.produce(comments[:1000])
    deployment.drain()
    (deployment.folder / fault).touch()
    deployment.produce(comments[1000:])
    assert assert_accounted_for(deployment, comments)["verdicts repeated"] == 0
    models = {(v["model"], *v["degraded"]) for v in deployment.read("results")}
    assert models == {("default@00000000",), ("linear@00000000", "model")}
    assert worker.metric("douse_model_failures_total") == 1


def test_an_exception_in_both_models_ends_the_worker_and_loses_nothing(deployment):
    comments = [c | {"text": f"secret {c['text']}"} for c in traffic(2000)]
    worker = deployment.start_worker(SCRIPTED_WORKER, **SMALL_BATCHES)
    deployment.produce(comments[:1000])
    deployment.drain()
    (deployment.folder / "raise").touch()
    deployment.produce(comments[1000:1100])
    deployment.drain()
    (deployment.folder / "raise-in-both").touch()
    deployment.produce(comments[1100:])
    assert worker.process.wait(120) == 1
    assert "RuntimeError" in worker.log and "secret" not in worker.log
    (deployment.folder / "raise-in-both").unlink()
    deployment.start_worker(SCRIPTED_WORKER)
    assert_accounted_for(deployment, comments)


def test_sigterm_and_a_second_worker_repeat_nothing(deployment):
    deployment.produce(comments := traffic(30_000))
    first = deployment.start_worker(SCRIPTED_WORKER, DOUSE_KAFKA__MAX_BATCH="5")
    in_mid_stream(deployment, first)
    deployment.start_worker(SCRIPTED_WORKER, **SMALL_BATCHES).wait_until_ready()
    first.wait_until_ready()
    assert first.stop() == 0
    assert assert_accounted_for(deployment, comments)["verdicts repeated"] == 0


def test_a_slow_batch_does_not_cost_the_worker_its_place(deployment):
    worker = deployment.start_worker(
        SCRIPTED_WORKER, **SHORT_SESSION, DOUSE_FALLBACK__DEADLINE="60s"
    )
    worker.wait_until_ready()
    (deployment.folder / "slow").touch()
    deployment.produce(comments := traffic(1000))
    assert assert_accounted_for(deployment, comments)["verdicts repeated"] == 0
    assert worker.log.count("joined the group") == 1


def test_a_batch_that_outlasts_a_rebalance_is_published_once(deployment):
    first = deployment.start_worker(SCRIPTED_WORKER, DOUSE_FALLBACK__DEADLINE="120s")
    first.wait_until_ready()
    (pause := deployment.folder / "pause").touch()
    deployment.produce(comments := traffic(1000))
    first.wait_for(lambda: not pause.exists(), "a batch")
    deployment.start_worker(SCRIPTED_WORKER).wait_until_ready()
    (deployment.folder / "resume").touch()
    assert assert_accounted_for(deployment, comments)["verdicts repeated"] == 0


def test_workers_wait_for_redis_through_a_rebalance(apache_kafka, own_redis, tmp_path):
    comments = traffic(2000)
    with Deployment(apache_kafka, own_redis.url, tmp_path) as deployment:
        deployment.create_topics()
        workers = [deployment.start_worker(SCRIPTED_WORKER) for _ in range(2)]
        staying, leaving = (worker.wait_until_ready() for worker in workers)
        with chaos.stopped(own_redis):
            deployment.produce(comments)
            staying.wait_for_log("waiting, and nothing is lost: Redis at")
            joins = staying.log.count("joined the group")
            assert leaving.stop() == 0
            staying.wait_for(lambda: staying.log.count("joined the group") > joins, "a rebalance")
            assert staying.get("/healthz")[0] == 200
            staying.wait_for(
                lambda: staying.metric("douse_waiting", service="redis") == 1, "the wait"
            )
            assert not deployment.records("results")
            assert group_status.backlog(deployment.settings).records == len(comments)
        assert_accounted_for(deployment, comments)
        assert staying.metric("douse_waiting", service="redis") == 0


def test_verdicts_may_flow_without_redis_while_decisions_wait(apache_kafka, own_redis, tmp_path):
    threat = {"id": 1, "text": "threat=0.95", "author_id": "ann"}
    with Deployment(apache_kafka, own_redis.url, tmp_path, DOUSE_REDIS__OPTIONAL="1") as deployment:
        with chaos.stopped(own_redis):
            worker = deployment.create_topics().start_worker(SCRIPTED_WORKER)
            deployment.produce([threat | {"id": 2, "decision": "uphold"}], "decisions")
            worker.wait_for(lambda: worker.metric("douse_decisions_total"), "the decision")
            deployment.produce([threat])
            [verdict] = deployment.read("results", 1)
            assert (verdict["action"], verdict["degraded"]) == ("block", ["history"])
            assert worker.stop() == 0
        worker = deployment.start_worker(SCRIPTED_WORKER)
        worker.wait_for(lambda: worker.metric("douse_decisions_total"), "the decision again")
        deployment.produce([threat | {"id": 2, "text": "threat=0.6"}])
        assert [e["new_level"] for e in deployment.read("escalations", 1)] == ["warn"]


def test_a_batch_that_is_done_again_has_not_pruned_its_own_strikes(deployment):
    ages = {"old": 70 * DAY, "new": 0}
    deployment.produce(
        {"id": id, "text": "threat=0.95", "author_id": "ann", "created_at": time.time() - age}
        for id, age in ages.items()
    )
    with chaos.refusing(deployment, "escalations"):
        worker = deployment.start_worker(SCRIPTED_WORKER)
        worker.wait_for_log("waiting, and nothing is lost")
        assert deployment.start_worker(SCRIPTED_WORKER).wait_until_ready().stop() == 0
        worker.wait_for(lambda: worker.log.count("joined the group") >= 3, "the rebalances")
    deployment.drain()
    assert {e["comments"][0]["id"] for e in deployment.read("escalations")} == {*ages}

    def is_pruned():
        deployment.produce([{"id": "more", "text": "fine", "author_id": "bob"}])
        deployment.drain()
        return [len(log.entries) for _, log in deployment.store.records()] == [1]

    worker.wait_for(is_pruned, "pruning, after the commit")


def test_authors_spread_over_partitions_and_workers_out_of_order(deployment):
    recent = [c for c in traffic(20_000) if c["created_at"] > time.time() - 29 * DAY]
    comments = [comment for comment in recent if "updated_at" not in comment]
    env = SMALL_BATCHES | SHORT_SESSION
    workers = [deployment.start_worker(SCRIPTED_WORKER, **env) for _ in range(3)]
    for worker in workers:
        worker.wait_until_ready()
    for number in range(3):
        deployment.produce(reversed(comments[number::3]), partition=number)
    workers[0].kill()
    deployment.drain()

    points = Counter()
    for comment in comments:
        worth = {"insult=0.95": 2, "threat=0.99": 4, "toxic=0.9": 1}.get(comment["text"], 0)
        points[comment["author_id"]] += worth
    settings, levels = deployment.settings.escalation, defaultdict(lambda: "none")
    events = {e["id"]: e for e in deployment.read("escalations")}.values()
    for event in sorted(events, key=lambda e: e["sequence"]):
        assert event["old_level"] == levels[event["author_id"]]
        levels[event["author_id"]] = event["new_level"]
    standings = {
        author.id: AuthorRecord(settings, (entry for _, entry in log.entries)).standing(time.time())
        for author, log in deployment.store.records()
    }
    assert +Counter({author: s["points"] for author, s in standings.items()}) == +points
    assert all(levels[author] == s["level"] for author, s in standings.items()) and events
