"""The scripted model takes 5 ms over each suspect comment, and its worker sheds after a second."""

import time

import pytest

from support.scripted import SCRIPTED_WORKER

pytestmark = pytest.mark.usefixtures("apache_kafka")

SLOW = {"DOUSE_MODEL": "two-stage", "DOUSE_KAFKA__MAX_BATCH": "20"}
GERMAN = "Ich habe den ganzen Artikel gelesen und finde ihn wirklich sehr gut."


def abuse(name, count, **fields):
    return [{"id": f"{name}{n}", "text": "insult=0.95", **fields} for n in range(count)]


def test_a_raid_is_shed_and_says_so_but_a_backlog_and_an_import_are_not(deployment):
    deployment.produce(abuse("backlog", 300))
    worker = deployment.start_worker(SCRIPTED_WORKER, **SLOW)
    deployment.read("results", 300)
    deployment.produce(abuse("import", 400, created_at=time.time() - 2 * 86400))
    assert {v["model"] for v in deployment.read("results", 700)} == {"two-stage@00000000"}
    assert worker.metric("douse_shedding") == 0 and "shedding" not in worker.log

    last = [{"id": "clean", "text": "fine"}, {"id": "german", "text": GERMAN}]
    # All at one instant, so that no count depends on how quickly this process can produce.
    now = int(time.time() * 1000)
    deployment.produce([*abuse("raid", 4000), *last], partition=0, timestamp=now)
    verdicts = {v["id"]: v for v in deployment.read("results", 4702) if "raid" in v["id"]}
    assert {(v["model"], v["action"], *v["degraded"]) for v in verdicts.values()} == {
        ("two-stage@00000000", "block"),
        ("fast@00000000", "block", "model"),
    }
    ahead_of_the_clean_one = sum(not v["degraded"] for v in verdicts.values())
    assert ahead_of_the_clean_one <= 220  # A second's work, and the batch that passes it.
    verdicts = {v["id"]: v for v in deployment.read("results")}
    assert verdicts["clean"]["action"] == "allow"
    assert verdicts["german"]["action"] == "review"
    assert worker.metric("douse_shedding") == 1
    assert worker.log.count("shedding load to fast@00000000") == 1

    deployment.drain()
    deployment.produce([{"id": "after", "text": GERMAN}], partition=0)
    [after] = [v for v in deployment.read("results", 4703) if v["id"] == "after"]
    assert (after["action"], after["degraded"]) == ("allow", [])
