import json
import select
import subprocess
import sys
import time
import uuid
from importlib.metadata import version

import redis

from douse.schemas.environment import settings_from
from douse.workers.core.findings import Finding
from douse.workers.core.history.redis_store import RedisStore
from support.deployment import DOUSE, process_env
from support.history import Platform
from support.scripted import SCRIPTED_WORKER, comment, scripted_moderator
from support.tools import free_port

ABUSE = "you are a stupid fucking idiot"


def test_help_imports_nothing_heavy():
    code = "import sys, douse.workers.cli.main; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "numpy", "sklearn", "pydantic", "faust", "kafka"} & {*modules}


def test_version_needs_no_command(douse):
    assert douse("--version").stdout == f"douse {version('douse')}\n"


def test_a_broker_that_is_gone_is_named_even_when_its_version_is_given(douse):
    address = f"127.0.0.1:{free_port()}"
    env = {"DOUSE_KAFKA__BROKERS": address, "DOUSE_KAFKA__VERSION": "2.1"}
    result = douse("tail", env=env, timeout=60)
    assert result.returncode == 2 and f"Kafka at {address}" in result.stderr


def test_score_marks_the_words_and_keeps_the_terminal_safe(douse):
    output = douse("score", "--explain", "--unfold", f"Well, {ABUSE} \x1b[2J", "Thank you.").stdout
    assert output.startswith(("block", "review")) and "\nallow   Thank you." in output
    assert "[[" in output and "as the comment unfolds" in output and "\x1b" not in output


def test_score_gives_one_verdict_for_each_line_of_stdin(douse):
    result = douse("score", "--json", "--model", "linear", input=f"\ufeffhi\r\n\n{ABUSE}\nhi")
    verdicts = [json.loads(line) for line in result.stdout.splitlines()]
    assert [verdict["id"] for verdict in verdicts] == ["1", "2", "3", "4"]
    assert [verdict["action"] == "allow" for verdict in verdicts] == [True, True, False, True]
    assert verdicts[0]["text_digest"] == verdicts[3]["text_digest"]


def test_score_answers_each_line_before_the_next_is_sent(tmp_path):
    command = [*DOUSE, "score", "--json", "--model", "linear"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen(command, env=process_env({}), cwd=tmp_path, **pipes) as process:
        for text, allowed in [("hi", True), (ABUSE, False), ("Thank you. " * 8000, True)]:
            print(text, file=process.stdin)
            assert select.select([process.stdout], [], [], 60)[0]
            assert (json.loads(process.stdout.readline())["action"] == "allow") == allowed


def test_score_names_a_language_that_the_model_does_not_read(douse):
    output = douse("score", "--model", "linear", "Heute ist das Wetter wirklich schön").stdout
    assert output.startswith("review") and "written in de\n        because language" in output


def test_config_masks_secrets_and_reads_back(douse):
    env = {
        "DOUSE_MODEL": "linear",
        "DOUSE_BLOCK__THREAT": "0.25",
        "DOUSE_REDIS__URL": "redis://me:s3cret@db/0?password=s3cret",
        "DOUSE_KAFKA__SASL_MECHANISM": "PLAIN",
        "DOUSE_KAFKA__USERNAME": "me",
        "DOUSE_KAFKA__PASSWORD": "s3cret",
        "DOUSE_HTTP__API_KEY": "s3cret" * 4,
    }
    output = douse("config", env=env).stdout
    assert "s3cret" not in output
    settings = settings_from(dict(line.split("=", 1) for line in output.splitlines()))
    assert settings.block["threat"] == 0.25 and settings.review["identity_hate"]
    assert settings.escalation == settings_from({}).escalation


def test_schema(douse):
    schemas = json.loads(douse("schema").stdout)
    assert schemas["comment"]["required"] == ["id", "text"]
    assert "text" not in schemas["verdict"]["required"]
    assert json.loads(douse("schema", "escalation").stdout) == schemas["escalation"]


def test_status_and_tail(deployment, douse):
    deployment.produce([{"id": "c\x1b1", "text": "threat=0.95", "author_id": "ann"}])
    deployment.produce([{"id": "c2", "text": "fine"}])
    assert "lag     2 comments" in douse("status", env=deployment.env).stdout
    deployment.start_worker(SCRIPTED_WORKER)
    deployment.drain()
    assert "lag     0 comments" in douse("status", env=deployment.env).stdout
    lines = sorted(
        douse("tail", "--no-follow", "--flagged", env=deployment.env).stdout.splitlines()
    )
    assert lines[0] == "block   c\ufffd1  by ann  (4 points, warn)  block.threat 0.95"
    assert lines[1].startswith("escalation  ann: none → warn") and len(lines) == 2


def test_status_names_a_redis_that_may_lose_history(deployment, own_redis, douse):
    env = deployment.env | {"DOUSE_REDIS__URL": own_redis.url}
    assert "warning" not in douse("status", env=env).stdout
    with redis.Redis.from_url(own_redis.url) as client:
        client.config_set(
            "appendonly", "no", "maxmemory", "1gb", "maxmemory-policy", "volatile-lru"
        )
    output = douse("status", env=env).stdout
    assert "may evict" in output and "does not persist" in output
    own_redis.stop()
    assert douse("status", env=env).returncode == 1


def test_history_commands(deployment, douse):
    def history(*arguments, **env):
        return douse("history", *arguments, env=deployment.env | env)

    def record():
        [found] = json.loads(history("show", "ann", "--json").stdout)["records"]
        return found

    scripted_moderator(deployment.store).moderate(
        [comment("c1", "threat=0.6", community="news"), comment("c1", "toxic=0.6", community="tv")]
    )
    assert (record()["points"], len(record()["strikes"])) == (0, 2)
    assert "--community" in history("uphold", "ann", "c1").stderr
    assert "no strike" in history("uphold", "ann", "c9").stderr

    uphold = ("uphold", "ann", "c1", "--community", "news")
    nowhere = {"DOUSE_KAFKA__BROKERS": f"127.0.0.1:{free_port()}", "DOUSE_KAFKA__VERSION": ""}
    assert history(*uphold, **nowhere).returncode == 2
    assert record()["points"] == 0
    assert "none → warn" in history(*uphold, "--no-publish").stdout
    assert "none → warn" in history(*uphold).stdout
    assert history("show", "ann").stdout.startswith("ann: 4 points, level warn")
    assert "warn → none" in history("pardon", "ann", "c1", "--community", "news").stdout
    assert [e["cause"] for e in deployment.read("escalations", 2)] == ["uphold", "pardon"]

    assert history("forget", "ann").stdout == "Erased 1 record.\n"
    assert json.loads(history("show", "ann", "--json").stdout)["records"] == []


def test_pardon_after_a_bad_deploy(deployment, douse):
    now, moderator = time.time(), scripted_moderator(deployment.store)
    for author in ("ann", "bob"):
        moderator.moderate([comment(f"{author}1", "insult=0.95", author, now - 9000)])
        moderator.moderate([comment(f"{author}2", "insult=0.95", author, now - 60)])
        moderator.apply_history(
            moderator.assess([comment(f"{author}3", "toxic=1", author)], shed=True)
        )

    def pardon(*flags):
        assert douse("history", "pardon", *flags, env=deployment.env).returncode == 0
        later = [comment("x", author=author) for author in ("ann", "bob")]
        return [verdict["author"]["points"] for verdict in moderator.moderate(later).verdicts]

    assert pardon("--model", "linear") == [4, 4]
    assert pardon("--since", str(int(now - 3600))) == [2, 2]
    assert [e["new_level"] for e in deployment.read("escalations", 2)] == ["none", "none"]
    assert douse("history", "pardon", env=deployment.env).returncode == 2


def test_a_bulk_pardon_leaves_what_moderators_and_rules_decided(redis_url, douse):
    env = {"DOUSE_REDIS__URL": redis_url, "DOUSE_NAMESPACE": uuid.uuid4().hex}
    platform = Platform(RedisStore(settings_from(env)))
    for id in ("upheld", "undone", "plain\x1b"):
        platform.post(id, "insult=0.95")
    platform.post_with("ruled", Finding("rule", "spam", "block", 1, 1, "rule.spam", 5))
    platform.rule("uphold", "upheld")
    platform.rule("uphold", "undone")
    platform.rule("undo", "undone", day=2)

    pardon = ("history", "pardon", "--model", "scripted", "--since", "2001-01-01", "--no-publish")
    plan = "2 strikes of 1 author; 1 stay, as moderators upheld them; 1 stay, as your rules gave"
    dry = douse(*pardon, "--dry-run", env=env)
    assert dry.stderr.startswith(f"Would pardon {plan}") and platform.points() == 11
    assert dry.stdout == "ann  plain\ufffd\nann  undone\n"
    assert douse(*pardon, env=env).stderr.startswith(f"Pardoning {plan}")
    assert platform.points() == 7


def test_a_miss_is_upheld_undone_and_forgotten_with_the_desks_copy(redis_url, douse):
    env = {"DOUSE_REDIS__URL": redis_url, "DOUSE_NAMESPACE": uuid.uuid4().hex}
    store = RedisStore(settings_from(env))
    desk = scripted_moderator(store, **env, DOUSE_DESK__ENABLED="true")
    desk.moderate([comment("c1", "threat=0.6"), comment("c2", "threat=0.6", "bob")])

    def history(*arguments):
        result = douse("history", *arguments, env=env)
        return result.stdout + result.stderr

    assert "--label" in history("uphold", "ann", "c9", "--no-publish")
    assert "none → warn" in history("uphold", "ann", "c9", "--label", "threat", "--no-publish")
    assert "c9  4 points  threat  (uphold)" in history("show", "ann")
    assert "warn → none" in history("undo", "ann", "c9", "--no-publish")
    assert history("forget", "ann") == "Erased 1 record and 1 comment on the desk.\n"
    assert desk.queue.figures().review == 1
