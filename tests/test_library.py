import multiprocessing
import re
import subprocess
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import douse
from support.deployment import process_env
from support.tools import wait_for

THREAT = "You stupid fucking idiot, I will kill you"
LINEAR = {"DOUSE_MODEL": "linear"}


@pytest.fixture(autouse=True)
def away_from_any_dotenv(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_python(code, **env):
    done = subprocess.run([sys.executable, "-c", code], env=process_env(env), capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


def test_importing_loads_nothing():
    modules = run_python("import sys, douse; print(*sys.modules)").split()
    assert not {"numpy", "pydantic", "redis", "torch", "logging"} & {*modules}


def test_using_it_changes_nothing_of_the_process():
    run_python("""if True:
        import gc, logging, os, prometheus_client, torch

        def state():
            metrics = [family.name for family in prometheus_client.REGISTRY.collect()]
            logs = logging.root.level, [*logging.root.handlers], logging.getLogger("douse").level
            return {**os.environ}, metrics, logs, gc.get_threshold(), torch.get_num_threads()

        before = state()
        import douse
        douse.score("You are an idiot")
        assert state() == before
    """)


def test_the_manuals_examples_run():
    manual = (Path(__file__).parents[1] / "docs" / "library.md").read_text()
    examples = re.findall("```python\n(.*?)```", manual, re.DOTALL)
    assert run_python("\n".join(examples)).split() == re.findall(r"print\(.*# (\S+)", manual)


def test_score_takes_one_text_or_any_iterable(monkeypatch):
    monkeypatch.setenv("DOUSE_FIELDS__TEXT", "body")
    assert [v["action"] for v in douse.score(THREAT, model="linear")] == ["block"]
    verdicts = douse.score(iter(["Thank you", THREAT, ""]), model="linear")
    assert [verdict["action"] for verdict in verdicts] == ["allow", "block", "allow"]
    assert douse.score([], model="linear") == []
    assert [v["action"] for v in douse.score(THREAT.encode(), model="linear")] == ["block"]
    with pytest.raises(douse.BadMessage, match="item at index 1: missing text"):
        douse.score(["fine", None], model="linear")


@pytest.mark.parametrize(
    "settings", [{"DOUSE_MODEL": "nosuch"}, {"DOUSE_MODLE": "fast"}, {"model": "x"}]
)
def test_a_mistake_in_the_settings_is_a_user_error(settings):
    with pytest.raises(douse.UserError):
        douse.Moderator(settings)


def test_a_list_with_a_bad_comment_records_nothing():
    with douse.Moderator(LINEAR) as moderator:
        with pytest.raises(douse.BadMessage):
            moderator.moderate([{"id": 1, "text": THREAT, "author_id": "u"}, {"id": 2}])
        [verdict], _ = moderator.moderate([{"id": 3, "text": "hi", "author_id": "u"}])
    assert verdict["author"]["points"] == 0


def test_changing_a_verdict_changes_no_other():
    with douse.Moderator(LINEAR) as moderator:
        first, second = moderator.moderate([{"id": 1, "text": "hi", "author_id": "u"}] * 2).verdicts
    first["author"]["points"] = 9
    first["reasons"].append("mine")
    first["degraded"].append("mine")
    assert (second["author"]["points"], second["reasons"], second["degraded"]) == (0, [], [])


def test_threads_and_processes_share_history_through_redis(redis_url):
    settings = LINEAR | {"DOUSE_REDIS__URL": redis_url, "DOUSE_NAMESPACE": uuid.uuid4().hex}

    def post(number):
        [verdict], _ = moderator.moderate([{"id": number, "text": THREAT, "author_id": "u"}])
        assert verdict["degraded"] == []
        return verdict["author"]["points"]

    threads = threading.active_count()
    with douse.Moderator(settings) as moderator:
        each = post(0)
        # As a web server does that loads its application before it forks.
        child = multiprocessing.get_context("fork").Process(target=post, args=[1])
        child.start()
        child.join()
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(post, range(2, 20)))
        assert (child.exitcode, post(20)) == (0, 21 * each)
    wait_for(lambda: threading.active_count() <= threads, "the model's thread to end")
