import json
import time
from datetime import UTC, datetime

import pytest
from aiokafka.partitioner import murmur2
from pydantic import TypeAdapter

from douse.schemas.escalation import Escalation
from douse.schemas.verdict import Verdict
from douse.workers.stream import admin, group_status
from support.deployment import SHORT_SESSION, Deployment
from support.scripted import SCRIPTED_WORKER

ABUSE = "You are a stupid fucking idiot and everyone hates you, you worthless moron."


def by_id(verdicts):
    return {verdict["id"]: verdict for verdict in verdicts}


def insults(author, count):
    return [
        {"id": f"{author}{n}", "text": "insult=0.95", "author_id": author} for n in range(count)
    ]


def test_the_shipped_model_judges_and_escalates(deployment):
    deployment.produce([{"id": n, "text": f"{ABUSE} {n}", "author_id": 7} for n in range(9)])
    deployment.produce([{"id": "late", "text": "Nice weather.", "author_id": 7}])
    deployment.produce([{"id": "kind", "text": "Thanks for this.", "author_id": 8}])
    worker = deployment.start_worker()

    records = deployment.records("results", 11)
    verdicts = by_id(TypeAdapter(Verdict).validate_json(r.value(), strict=True) for r in records)
    assert verdicts["kind"]["action"] == "allow"
    assert verdicts["0"]["action"] == "block"
    assert verdicts["0"]["model"].startswith("default@")
    assert verdicts["late"]["action"] == "review"
    assert verdicts["late"]["reasons"][0]["rule"].startswith("author.")
    for record in records:
        assert record.key().decode() == json.loads(record.value())["id"]
        assert record.partition() == (murmur2(record.key()) & 0x7FFFFFFF) % len(
            deployment.producer().list_topics(record.topic()).topics[record.topic()].partitions
        )
        assert b"idiot" not in record.value()
    first = TypeAdapter(Escalation).validate_json(deployment.records("escalations")[0].value())
    assert (first["author_id"], first["old_level"], first["new_level"]) == ("7", "none", "warn")
    assert "backlog of 11 comments" in worker.log
    assert all(json.loads(line)["level"] for line in worker.log.splitlines())

    assert worker.get("/healthz")[0] == worker.get("/readyz")[0] == 200
    worker.wait_for(lambda: worker.metric("douse_comments_total") == 11, "the count")
    assert worker.metric("douse_score_count", label="insult") == 11
    assert "idiot" not in worker.get("/metrics")[1] + worker.log
    assert worker.stop() == 0
    assert group_status.backlog(deployment.settings).records == 0


def test_bad_input_costs_no_neighbour_its_verdict(deployment):
    scored = {
        "empty": b'{"id": "empty", "text": ""}',
        "emoji": '{"id": "emoji", "text": "🙂"}'.encode(),
        "nul": b'{"id": "nul", "text": "a\\u0000b"}',
        "half": b'{"id": "half", "text": "cut here \\ud83d", "author_id": "\\ud83d"}',
        "optional": b'{"id": "optional", "text": "hi", "created_at": "soon", "author_id": {}}',
        "long": json.dumps({"id": "long", "text": "word " * 30_000}).encode(),
    }
    dead = {
        b'{"id": "x", "text": "secret': "broken JSON",
        b'{"text": "secret"}': "missing id",
        b'{"id": "x"}': "missing text",
        b"[]": "not a JSON object",
        b"\x80\x81 binary": "not UTF-8",
        b"[" * 10_000 + b"]" * 10_000: "nested too deeply",
    }
    mixed = [message for pair in zip(dead, scored.values(), strict=True) for message in pair]
    sent_at = int(time.time() * 1000) - 5000
    deployment.produce([*mixed, None], key=b"\xffk", headers=[("trace", b"7")], timestamp=sent_at)
    worker = deployment.start_worker()

    verdicts = by_id(deployment.read("results", len(scored)))
    assert verdicts.keys() == scored.keys()
    assert verdicts["long"]["action"] == "review"
    assert verdicts["long"]["reasons"][-1]["rule"] == "too_long"
    stamped = datetime.fromisoformat(verdicts["optional"]["created_at"])
    assert stamped == datetime.fromtimestamp(sent_at / 1000, UTC)
    letters = deployment.records("dead", len(dead))
    assert [letter.value() for letter in letters] == list(dead)
    for offset, letter in zip(range(0, 99, 2), letters, strict=False):
        headers = dict(letter.headers())
        assert (letter.key(), headers["trace"]) == (b"\xffk", b"7")
        assert dead[letter.value()] in headers["douse.cause"].decode()
        assert headers["douse.topic"].decode() == deployment.topic("comments")
        assert int(headers["douse.offset"]) == offset
    worker.wait_for(lambda: worker.metric("douse_tombstones_total") == 1, "the tombstone")
    assert "secret" not in worker.log


def test_fields_are_mapped_and_html_is_read(deployment):
    body = "<p>ins<b>ult</b>&#61;0.95</p>"
    deployment.produce([json.dumps({"payload": {"after": {"pk": 5, "body": body}}}).encode()])
    deployment.start_worker(
        SCRIPTED_WORKER,
        DOUSE_FIELDS__ID="payload.after.pk",
        DOUSE_FIELDS__TEXT="payload.after.body",
        DOUSE_HTML="true",
        DOUSE_OUTPUT__TEXT="true",
    )
    [verdict] = deployment.read("results", 1)
    assert (verdict["id"], verdict["action"], verdict["text"]) == ("5", "block", "insult=0.95")


def test_decisions_count_whether_they_come_before_or_after_the_comment(deployment):
    def decide(decision, id):
        deployment.produce([{"decision": decision, "id": id, "author_id": "ann"}], "decisions")

    worker = deployment.start_worker(SCRIPTED_WORKER)
    decide("uphold", "early")
    worker.wait_for(lambda: worker.metric("douse_decisions_total") == 1, "the decision")
    deployment.produce([{"id": "early", "text": "threat=0.6", "author_id": "ann"}])
    assert deployment.read("results", 1)[0]["author"] == {"points": 4.0, "level": "warn"}
    decide("pardon", "early")
    decide("shrug", "early")
    changes = [(e["cause"], e["new_level"]) for e in deployment.read("escalations", 2)]
    assert changes == [("strike", "warn"), ("pardon", "none")]
    assert b"bad decision" in dict(deployment.records("dead", 1)[0].headers())["douse.cause"]


def test_missing_topics_are_created(apache_kafka, redis_url, tmp_path):
    with Deployment(apache_kafka, redis_url, tmp_path) as deployment:
        deployment.start_worker(SCRIPTED_WORKER).wait_until_ready()
        with admin.connected(admin.KafkaAdminClient, deployment.settings) as client:
            assert {topic for _, topic in deployment.settings.topic_names} <= {
                *client.list_topics()
            }
            dead = deployment.topic("dead")
            config = client.describe_configs([admin.ConfigResource("topic", dead)])["topic"][dead]
        assert int(config["retention.ms"]["value"]) == 14 * 86_400_000


@pytest.mark.usefixtures("apache_kafka")
def test_a_group_that_starts_at_the_end_loses_nothing_by_dying_at_once(deployment):
    deployment.produce([{"id": "old", "text": "fine"}])
    first = deployment.start_worker(SCRIPTED_WORKER, **SHORT_SESSION, DOUSE_KAFKA__START="latest")
    first.wait_for_log("backlog of 0")
    first.kill()
    deployment.produce([{"id": "new", "text": "fine"}])
    deployment.start_worker(SCRIPTED_WORKER, DOUSE_KAFKA__START="latest")
    deployment.drain()
    assert [verdict["id"] for verdict in deployment.read("results")] == ["new"]


def test_a_shadow_leaves_the_live_records_and_topics_alone(deployment):
    deployment.produce(insults("ann", 2))
    deployment.start_worker(SCRIPTED_WORKER)
    deployment.drain()
    records, verdicts = list(deployment.store.records()), deployment.read("results")

    env = deployment.env | {"DOUSE_NAMESPACE": deployment.env["DOUSE_NAMESPACE"] + "-shadow"}
    with Deployment(deployment.broker, None, deployment.folder, **env) as shadow:
        shadow.create_topics().start_worker(SCRIPTED_WORKER, DOUSE_ESCALATION__POINTS__INSULT="9")
        assert [e["new_level"] for e in shadow.read("escalations", 2)] == ["hold", "suspend"]
        assert shadow.store.forget("ann") == 1

    assert list(deployment.store.records()) == records != []
    assert deployment.read("results") == verdicts
    assert [e["new_level"] for e in deployment.read("escalations")] == ["warn"]


def test_load_is_shed_while_lag_is_old_and_no_longer(deployment):
    deployment.produce([{"id": "old", "text": "fine"}], timestamp=int(time.time() - 7200) * 1000)
    deployment.start_worker(SCRIPTED_WORKER, DOUSE_FALLBACK__SHED_AFTER="1h")
    deployment.read("results", 1)
    deployment.produce([{"id": "new", "text": "fine"}])
    verdicts = by_id(deployment.read("results", 2))
    assert (verdicts["old"]["model"], verdicts["old"]["degraded"]) == ("linear@00000000", ["model"])
    assert (verdicts["new"]["model"], verdicts["new"]["degraded"]) == ("default@00000000", [])


@pytest.mark.parametrize(
    ("env", "words"),
    [
        ({"DOUSE_MODEL": "nonesuch"}, "there is no model"),
        ({"DOUSE_DEVICE": "cuda:99"}, "cuda:99 is not available"),
        ({"DOUSE_BLOCK__THRAET": "0.9"}, "DOUSE_BLOCK__THREAT?"),
    ],
)
def test_a_wrong_setting_stops_start_up_with_one_line(deployment, douse, env, words):
    result = douse("worker", env=deployment.env | env | {"DOUSE_LOG__LEVEL": "error"})
    assert result.returncode == 2
    [line] = result.stderr.splitlines()
    assert words in line
