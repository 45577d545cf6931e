"""The example rules give the same verdicts through every door, and after a worker is killed."""

import json
import signal
import uuid

import pytest

from douse import Moderator
from douse.schemas.wire import encode
from douse.workers.core.history.store import LocalStore
from douse.workers.core.rules.loading import EXAMPLE
from support.deployment import DOUSE, SHORT_SESSION
from support.door import SERVE, Door
from support.house_rules import LINE, START, names, raid, rule, write_rules
from support.scripted import SCRIPTED_WORKER, scripted_moderator

ENV = {"DOUSE_RULES": str(EXAMPLE), "DOUSE_MODEL": "linear"}
TEXTS = [
    "A fair point, well made.",
    "Check out my channel",
    "fr33 r0bux at spam.com",
    "@a @b @c @d @e @f hello",
    "> click here\nDo not.",
    "you stupid fucking idiot",
]


def traffic():
    """In time order."""
    posts = [{"text": text, "author_id": f"u{n}"} for n, text in enumerate(TEXTS)]
    posts += [
        {"text": "see spam.com", "author_id": "old", "author_created_at": START - 10**7},
        {"text": "see spam.com", "author_id": "mod", "author_tags": ["staff"]},
        {"text": "what a headshot", "author_id": "pro", "community": "gaming"},
        *({"text": f"post {n}", "author_id": "fast"} for n in range(12)),
        *[{"text": "the same thing once more", "author_id": "echo"}] * 4,
    ]
    early = [{"id": f"c{n}", "created_at": START - 100 + n, **p} for n, p in enumerate(posts)]
    return early + raid()


def by_id(verdicts):
    keys = ("action", "reasons", "shadow", "author")
    return {v["id"]: {key: v.get(key) for key in keys} for v in json.loads(encode(verdicts))}


@pytest.fixture(scope="module")
def expected():
    with Moderator(ENV) as moderator:
        verdicts = [v for comment in traffic() for v in moderator.moderate([comment]).verdicts]
    assert {name for v in verdicts for name in names(v)} >= {
        *("rule.trusted", "rule.new-account-link", "rule.self-promotion", "rule.easy-money"),
        *("rule.flood", "rule.repeats", "rule.raid", "rule.game-talk"),
    }
    return by_id(verdicts)


def test_the_worker(deployment, expected):
    deployment.produce(traffic(), key="one partition")
    worker = deployment.start_worker((*DOUSE, "worker"), **ENV)
    assert by_id(deployment.read("results", len(expected))) == expected
    worker.wait_for(lambda: worker.metric("douse_rules_total", label="raid") == 193, "the metric")
    assert worker.metric("douse_rules_total", rule="shadow", label="mass-mention") == 1


def test_the_server_which_also_picks_up_an_edit(tmp_path, redis_url, expected):
    path = write_rules(tmp_path / "rules.toml", EXAMPLE.read_text())
    own = {"DOUSE_REDIS__URL": redis_url, "DOUSE_NAMESPACE": uuid.uuid4().hex, "DOUSE_RULES": path}
    with Door(tmp_path / "door", SERVE, **ENV | own) as door:
        verdicts = [
            door.post("/v1/moderate?record=true", one).body["verdicts"][0] for one in traffic()
        ]
        assert by_id(verdicts) == expected
        write_rules(path, rule('words = ["fair"]'))
        [edited] = door.post("/v1/moderate", traffic()[0]).body["verdicts"]
        assert names(edited) == ["rule.r"]


def test_score(douse, expected):
    lines = douse("score", "--json", *TEXTS, env=ENV).stdout.splitlines()
    scored = by_id([json.loads(line) for line in lines])
    for number in range(len(TEXTS)):
        assert scored[str(number + 1)] == expected[f"c{number}"] | {"author": None}


def test_replay(douse, tmp_path, expected):
    (tmp_path / "in.jsonl").write_text("".join(json.dumps(c) + "\n" for c in traffic()[::-1]))
    done = douse("replay", "in.jsonl", "--output", "out.jsonl", env=ENV)
    assert done.returncode == 0, done.stderr
    lines = (tmp_path / "out.jsonl").read_text().splitlines()
    assert by_id([json.loads(line) for line in lines]) == expected


def test_a_worker_killed_between_redis_and_publishing(deployment):
    comments = raid(size=1000)
    # Its escalation sets off the kill, in the batch that has the raid's first comments.
    comments.insert(3, comments[3] | {"id": "t", "author_id": "t", "text": "threat=0.95"})
    env = {"DOUSE_RULES": str(EXAMPLE), **SHORT_SESSION}
    deployment.produce(comments, key="one partition")
    (deployment.folder / "die-after-redis").touch()
    dying = deployment.start_worker(SCRIPTED_WORKER, **env, DOUSE_KAFKA__MAX_BATCH="700")
    assert dying.process.wait(120) == -signal.SIGKILL and not deployment.records("results")
    deployment.start_worker(SCRIPTED_WORKER, **env, DOUSE_KAFKA__MAX_BATCH="50")
    undisturbed = scripted_moderator(LocalStore(), **env).moderate(comments).verdicts
    assert by_id(deployment.read("results", len(comments))) == by_id(undisturbed)


def test_two_workers_share_a_raid_across_partitions(apache_kafka, deployment):
    workers = [deployment.start_worker(SCRIPTED_WORKER, DOUSE_RULES=EXAMPLE) for _ in range(2)]
    for worker in workers:
        worker.wait_until_ready()
    deployment.produce(raid(lambda text, n: f"{LINE} {n}"))
    deployment.drain()
    actions = {v["id"]: v["action"] for v in deployment.read("results", 200)}
    assert list(actions.values()).count("allow") == 7
