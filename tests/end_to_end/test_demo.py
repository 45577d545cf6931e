import json
import os
import re
import signal
import subprocess
from itertools import takewhile
from urllib.request import HTTPCookieProcessor, ProxyHandler, Request, build_opener

import pytest

from support.deployment import DOUSE, process_env
from support.tools import accepts, free_port


@pytest.fixture
def start_demo(tmp_path):
    started = []

    def start(*arguments):
        env = process_env({"COLUMNS": "200"})
        options = {"stdout": subprocess.PIPE, "text": True, "start_new_session": True}
        started.append(
            subprocess.Popen([*DOUSE, "demo", *arguments], env=env, cwd=tmp_path, **options)
        )
        return started[-1]

    yield start
    for demo in started:
        if demo.poll() is None:
            os.killpg(demo.pid, signal.SIGKILL)


def assert_nothing_is_left(demo):
    assert demo.wait(60) == 0
    with pytest.raises(ProcessLookupError):
        os.killpg(demo.pid, 0)


def test_it_escalates_the_repeat_offender_and_ignores_real_services(start_demo, tmp_path):
    (tmp_path / ".env").write_text(
        f"DOUSE_KAFKA__BROKERS=127.0.0.1:{free_port()}\nDOUSE_KAFKA__TLS=true\n"
        "DOUSE_NAMESPACE=live\nDOUSE_FIELDS__TEXT=body\nDOUSE_TOPICS__RESULTS=other\n"
    )
    demo = start_demo()
    output = demo.stdout.read()
    assert "escalation  loud_wrench: none → warn" in output
    assert re.search(r"Great write-up.*allow", output)
    assert re.search(r"fucking brilliant.*allow", output)
    assert re.search(r"where you live.*block.*threat", output)
    assert re.search(r"sehr gut erklärt.*allow", output)
    assert re.search(r"Hurensohn.*block", output)
    assert re.search(r"my channel.*review.*rule\.new-account-link, rule\.self-promotion", output)
    assert re.search(r"m0ney.*review.*rule\.easy-money \(make money online\)", output)
    assert re.search(r"nice weather.*review.*author\.", output)
    assert_nothing_is_left(demo)


def test_a_file_larger_than_the_broker_keeps(douse, tmp_path):
    rows = [
        {"id": n, "text": "[red]\x1b[2J " + "fine " * 400, "author": "ann"} for n in range(3000)
    ]
    (tmp_path / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows) + "{\n")
    result = douse("demo", "in.jsonl", "--model", "linear")
    assert "3000 comments" in result.stdout and "1 row left out" in result.stdout
    assert "[red]" in result.stdout and "\x1b" not in result.stdout


def test_kept_services_serve_other_commands(start_demo, douse, tmp_path):
    (tmp_path / "in.csv").write_text("id,text,author\n1,you stupid fucking idiot,ann\n")
    demo = start_demo("in.csv", "--keep", "--model", "linear")
    printed = "".join(takewhile(lambda line: "douse tail" not in line, demo.stdout))
    env = dict(re.findall(r"export (\w+)=(\S+)", printed))
    desk, token = re.search(r"(http://\S+/desk)#token=(\S+)", printed).groups()
    browser = build_opener(ProxyHandler({}), HTTPCookieProcessor())
    browser.open(Request(f"{desk}/sign-in", json.dumps({"token": token}).encode(), {"X-Desk": ""}))
    assert b"idiot" in browser.open(f"{desk}/author?id=ann").read()
    assert "by ann" in douse("tail", "--no-follow", env=env).stdout
    assert "ann: " in douse("history", "show", "ann", env=env).stdout
    assert douse("status", env=env).returncode == 0
    demo.terminate()
    assert_nothing_is_left(demo)
    assert not accepts(int(env["DOUSE_KAFKA__BROKERS"].rpartition(":")[2]))


def test_the_workers_refusal_is_the_demos(douse):
    result = douse("demo", "--model", "nonesuch")
    assert result.returncode == 2
    assert result.stderr.splitlines()[-1].startswith("douse: there is no model 'nonesuch'")
