"""Records and topics that are deleted under a group: nothing is skipped in silence."""

import json
import time

import pytest
from confluent_kafka import TopicPartition

from douse.workers.stream import admin, group_status
from support import chaos
from support.deployment import Deployment
from support.scripted import SCRIPTED_WORKER

pytestmark = pytest.mark.usefixtures("apache_kafka")


def comments(prefix, count):
    return [{"id": f"{prefix}{n}", "text": "fine", "author_id": "ann"} for n in range(count)]


def judged(deployment):
    return {verdict["id"] for verdict in deployment.read("results")}


def errors(worker):
    lines = map(json.loads, worker.log.splitlines())
    return [e["message"] for e in lines if e["level"] == "error" and e["logger"][:5] == "douse"]


def losses(douse, deployment):
    lines = douse("status", env=deployment.env).stdout.splitlines()
    assert any(line.startswith("lag") for line in lines)
    return [line for line in lines if line.startswith("LOST")]


def commit(deployment, offsets):
    with admin.reader(deployment.settings, deployment.settings.group) as consumer:
        topic = deployment.topic("comments")
        admin.commit(consumer, {admin.TopicPartition(topic, n): at for n, at in offsets.items()})


def test_records_deleted_before_they_were_read_are_counted(deployment, douse):
    topic = deployment.topic("comments")
    for partition in range(2):
        deployment.produce(comments(f"p{partition}-", 600), partition=partition)
    commit(deployment, {0: 100, 1: 100})
    assert losses(douse, deployment) == []
    client = deployment.admin_client()
    for deletion in client.delete_records([TopicPartition(topic, n, 550) for n in (0, 1)]).values():
        deletion.result()
    words = f"900 records of {topic} were deleted before they were read"
    assert losses(douse, deployment) == [f"LOST    {words}"]

    worker = deployment.start_worker(SCRIPTED_WORKER)
    deployment.drain()
    assert len(judged(deployment)) == 100
    assert errors(worker) == [words]
    assert worker.metric("douse_lost_records_total", topic=topic) == 900
    assert worker.metric("douse_offset_resets_total", cause="deleted") == 2
    [later] = losses(douse, deployment)
    assert later.startswith(f"LOST    {words} (by 2")


def test_status_needs_only_the_comments_topic(deployment, douse):
    deployment.produce(comments("c", 10))
    deployment.delete_topic("decisions")
    assert "lag     10 comments" in douse("status", env=deployment.env).stdout


def test_the_protocol_of_each_older_kafka_gives_the_same_ids_or_none(deployment):
    def topic_ids():
        with admin.connected(admin.KafkaAdminClient, deployment.settings) as client:
            return admin.input_topic_ids(client, deployment.settings)

    deployment.produce(comments("c", 10))
    assert len(expected := topic_ids()) == 2
    for version in ("2.1", "2.7", "2.8", "3.0", "3.6", "3.7", "3.9"):
        deployment.env["DOUSE_KAFKA__VERSION"] = version
        assert topic_ids() == (expected if version >= "2.8" else {})
        assert group_status.backlog(deployment.settings).records == 10


def test_an_offset_past_the_end_goes_back_to_the_start(deployment, douse):
    deployment.produce(comments("c", 10), partition=0)
    commit(deployment, {0: 900, 1: 0, 2: 0})
    status = douse("status", env=deployment.env).stdout
    assert "lag     10 comments" in status and "past the end" in status
    worker = deployment.start_worker(SCRIPTED_WORKER)
    deployment.drain()
    assert len(judged(deployment)) == 10
    [error] = errors(worker)
    assert "past the end" in error
    assert worker.metric("douse_offset_resets_total", cause="past_end") == 1


@pytest.mark.parametrize("pause", ["redis is down", "frozen"])
def test_a_recreated_topic_is_read_from_its_start(apache_kafka, own_redis, tmp_path, douse, pause):
    with Deployment(apache_kafka, own_redis.url, tmp_path) as deployment:
        deployment.create_topics().produce(comments("old", 900))
        worker = deployment.start_worker(SCRIPTED_WORKER)
        deployment.drain()
        with chaos.frozen(worker.process) if pause == "frozen" else chaos.stopped(own_redis):
            if pause != "frozen":
                deployment.produce(comments("held", 1))
                worker.wait_for_log("waiting, and nothing is lost")
            deployment.delete_topic("comments")
            deployment.create_topics().produce(new := comments("new", 1000))
        worker.wait_for(lambda: {c["id"] for c in new} <= judged(deployment), "every comment")
        assert any("deleted and created again" in error for error in errors(worker))
        assert "deleted and created again" in losses(douse, deployment)[0]


def test_the_next_worker_distrusts_an_offset_from_the_deleted_topic(deployment):
    deployment.produce(comments("old", 900))
    worker = deployment.start_worker(SCRIPTED_WORKER)
    deployment.drain()
    assert worker.stop() == 0
    with admin.reader(deployment.settings, deployment.settings.group) as consumer:
        partitions = admin.partitions(consumer, deployment.topic("comments"))
        stale = {tp: consumer.committed(tp, metadata=True) for tp in partitions}
        deployment.delete_topic("comments")
        deployment.create_topics().produce(comments("new", 1000))
        consumer.commit(stale)  # As a worker does that dies before it notices.
    deployment.start_worker(SCRIPTED_WORKER)
    deployment.drain()
    assert len(judged(deployment)) == 1900


def test_a_group_that_started_at_the_end_does_not_skip_a_recreated_topic(deployment):
    env = {"DOUSE_KAFKA__START": "latest"}
    worker = deployment.start_worker(SCRIPTED_WORKER, **env).wait_until_ready()
    deployment.produce(comments("old", 1))
    deployment.drain()
    assert worker.stop() == 0
    deployment.delete_topic("comments")
    deployment.create_topics().produce(comments("new", 900))
    deployment.start_worker(SCRIPTED_WORKER, **env)
    assert len(deployment.records("results", 901)) == 901


def test_a_deleted_results_topic_is_waited_for_quietly(deployment):
    deployment.produce(comments("before", 1))
    worker = deployment.start_worker(SCRIPTED_WORKER)
    deployment.drain()
    deployment.delete_topic("results")
    deployment.produce(comments("during", 1))
    worker.wait_for_log("not found in cluster metadata")
    lines = len(worker.log.splitlines())
    time.sleep(2)
    assert len(worker.log.splitlines()) - lines < 10
    deployment.create_topics().drain()
    assert judged(deployment) == {"during0"}
