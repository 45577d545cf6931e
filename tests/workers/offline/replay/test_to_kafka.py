import json
import uuid

import pytest

from douse.schemas.wire import parse_json
from douse.workers.core.prepare.documents import Preparer
from douse.workers.offline.replay.files import Files
from support.deployment import Deployment
from support.replays import community, read_lines, refusal, replayed, write_lines


@pytest.fixture
def own(deployment):
    """The deployment that a replay should make for itself, beside the live one."""
    name, live = f"r{uuid.uuid4().hex[:8]}", deployment.env
    topics = ("DOUSE_TOPICS__COMMENTS", "DOUSE_TOPICS__DECISIONS")
    env = {"DOUSE_NAMESPACE": name, **{topic: f"{name}.{live[topic]}" for topic in topics}}
    with Deployment(deployment.broker, live["DOUSE_REDIS__URL"], deployment.folder, **env) as own:
        yield own.create_topics()


def by_id(messages):
    return {message["id"]: message for message in messages}


def test_workers_give_the_verdicts_of_a_file_replay_and_leave_live_alone(
    douse, deployment, own, tmp_path
):
    rows = community(1200, authors=12)[::-1]
    files = Files.beside(replayed(tmp_path, rows, "--no-text", "--field", "toxic="))
    live = deployment.env | {"DOUSE_KAFKA__START": "latest"}
    name = own.env["DOUSE_NAMESPACE"]
    run = douse("replay", "dump.jsonl", "--to-kafka", "--namespace", name, env=live)
    assert "1,200 published" in run.stderr

    *variables, program, command = run.stdout.split()
    assert (program, command) == ("douse", "worker")
    printed = dict(variable.split("=") for variable in variables)
    own.start_worker(**live | printed, DOUSE_MODEL=tmp_path / "words")
    expected = read_lines(files.verdicts)
    for verdict in expected:
        del verdict["labels"]
    assert by_id(own.read("results", len(rows))) == by_id(expected)
    escalations = read_lines(files.escalations)
    assert len(escalations) > 3
    assert by_id(own.read("escalations", len(escalations))) == by_id(escalations)
    assert not any(deployment.read(role) for role in ("comments", "results", "escalations"))


def test_live_publishes_in_the_shape_that_the_live_workers_read(douse, deployment, tmp_path):
    env = deployment.env | {"DOUSE_FIELDS__TEXT": "post.body", "DOUSE_HTML": "true"}
    rows = [
        {"id": 1, "author_id": "ann", "post": {"body": "1 &lt;b&gt; 2"}},
        {"id": 2, "author_id": "ann", "post": {"body": "long " * 300_000}},
    ]
    write_lines(tmp_path / "dump.jsonl", rows)
    run = douse("replay", "dump.jsonl", "--to-kafka", "--live", "--rate", "100", env=env)
    assert (run.returncode, run.stdout) == (0, "")
    assert "2 rows = 1 published + 0 skipped + 1 rejected" in run.stderr
    [rejects] = tmp_path.glob("replay-*.rejects.jsonl")
    assert "too large" in json.loads(rejects.read_text())["cause"]
    [record] = deployment.records("comments", 1)
    comment = Preparer({"text": "post.body"}).comment(parse_json(record.value()))
    assert (record.key(), comment.text_format) == (b"ann", "html")


@pytest.mark.usefixtures("apache_kafka")
def test_only_the_live_flag_reaches_the_live_namespace(douse, deployment, tmp_path):
    write_lines(tmp_path / "dump.jsonl", community(3))
    name = deployment.env["DOUSE_NAMESPACE"]
    run = douse("replay", "dump.jsonl", "--to-kafka", "--namespace", name, env=deployment.env)
    assert "--live" in refusal(run)
    run = douse("replay", "dump.jsonl", "--to-kafka", env=deployment.env)
    assert run.stdout.startswith("DOUSE_NAMESPACE=replay-"), run.stderr
    assert deployment.read("comments") == []


def test_an_earlier_rejects_file_is_not_written_to_unasked(douse, tmp_path):
    write_lines(tmp_path / "dump.jsonl", community(3))
    rejects = write_lines(tmp_path / "trial.rejects.jsonl", community(3))
    options = ("--to-kafka", "--namespace", "trial")
    assert "--force" in refusal(douse("replay", "dump.jsonl", *options))
    assert "is also an input" in refusal(douse("replay", rejects, *options, "--force"))
    assert read_lines(rejects) == community(3)
