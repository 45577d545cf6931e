"""Every comment gets a verdict, and every strike counts once."""

import signal

import pytest

from douse.workers.history.store import LocalStore
from douse.workers.moderator import Moderator
from douse.workers.stream import admin
from support import chaos
from support.deployment import Deployment
from support.scripted import SCRIPTED_WORKER, scripted_moderator
from support.tools import require
from support.traffic import reconcile, traffic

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
    comments = traffic(10_000, texts=texts)
    deployment.produce(comments)
    worker = deployment.start_worker(**SMALL_BATCHES)
    in_mid_stream(deployment, worker)
    worker.kill()
    assert 0 < len(deployment.records("results")) < len(comments)
    deployment.start_worker()
    assert_accounted_for(
        deployment, comments, lambda store: Moderator.from_settings(deployment.settings, store)
    )


def test_death_between_redis_and_publishing(deployment):
    deployment.produce(comments := traffic(2000))
    (deployment.folder / "die-after-redis").touch()
    assert deployment.start_worker(SCRIPTED_WORKER).process.wait(120) == -signal.SIGKILL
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
    worker = deployment.start_worker(SCRIPTED_WORKER, DOUSE_FALLBACK__DEADLINE="60s")
    worker.wait_until_ready()
    (deployment.folder / "slow").touch()
    deployment.produce(comments := traffic(1000))
    assert assert_accounted_for(deployment, comments)["verdicts repeated"] == 0
    assert worker.log.count("joined the group") == 1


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
            assert staying.metric("douse_waiting", service="redis") == 1
            assert not deployment.records("results")
            assert admin.backlog(deployment.settings).records == len(comments)
        assert_accounted_for(deployment, comments)
        assert staying.metric("douse_waiting", service="redis") == 0


def test_verdicts_may_flow_without_redis_if_asked(apache_kafka, own_redis, tmp_path):
    with Deployment(apache_kafka, own_redis.url, tmp_path) as deployment:
        own_redis.stop()
        deployment.create_topics().start_worker(SCRIPTED_WORKER, DOUSE_REDIS__OPTIONAL="true")
        deployment.produce([{"id": 1, "text": "insult=0.95", "author_id": "ann"}])
        [verdict] = deployment.read("results", 1)
    assert (verdict["action"], verdict["degraded"], verdict["author"]) == (
        "block",
        ["history"],
        None,
    )


def test_every_kind_of_fault_in_one_run(tmp_path):
    for program in ("java", "mvn", "redis-server"):
        require(program)
    faults, _ = chaos.run(tmp_path, 24_000, len(chaos.FAULTS))
    assert not any(faults.values()), faults
