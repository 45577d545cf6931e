"""The image's contents, and real processes on the environments that Helm and Compose render."""

import os
import shutil
import sys
import urllib.request
import zipfile
from typing import NamedTuple

import pytest
import yaml

from douse.schemas.environment import settings_from
from douse.workers.core.history.redis_store import RedisStore
from support.deployment import DOUSE, process_env
from support.door import Door
from support.manifests import ROOT, container, output, pod_environment, render_chart, render_compose
from support.servers import RedisServer
from support.tools import free_port, require

COMMENT = {"id": "c", "text": "Thank you", "author_id": "u"}

USE_OF_THE_LIBRARY = """
import typing
import douse

assert "installed" in douse.__file__
action = douse.score("Thank you", model="linear")[0]["action"]
outcome = douse.Moderator({"DOUSE_MODEL": "linear"}).moderate([{"id": 1, "text": "hi"}])
print(action)
if typing.TYPE_CHECKING:
    typing.reveal_type(action)
    typing.reveal_type(outcome)
"""


class Container(NamedTuple):
    arguments: list[str]
    variables: dict[str, str]
    probe: object
    """Passes or raises, given a running process's variables."""


def from_chart(command, _):
    objects = render_chart("{serve: {enabled: true}, secrets: {DOUSE_HTTP__API_KEY: key}}")
    spec, variables = container(objects, command), pod_environment(objects, command)
    for port in spec["ports"]:
        assert variables[f"DOUSE_{port['name'].upper()}__PORT"] == str(port["containerPort"])

    def probe(running):
        for kind in ("startupProbe", "livenessProbe", "readinessProbe"):
            get = spec[kind]["httpGet"]
            port = running[f"DOUSE_{get['port'].upper()}__PORT"]
            urllib.request.urlopen(f"http://127.0.0.1:{port}{get['path']}").close()

    return Container(spec["args"], variables, probe)


def from_compose(command, folder):
    service = render_compose(folder, "DOUSE_HTTP__API_KEY=key\n")[command]
    _, _, *check = service["healthcheck"]["test"]

    def probe(running):
        output(sys.executable, *check, env=process_env(running))

    return Container(service["command"], service["environment"], probe)


def on_loopback(variables, deployment):
    """Only addresses and the test's own topics differ from what was rendered."""
    hosts = {name: "127.0.0.1" for name in variables if name.endswith("__HOST")}
    ports = {name: str(free_port()) for name in variables if name.endswith("__PORT")}
    assert {variables[name] for name in hosts} == {"0.0.0.0"}
    assert {"DOUSE_KAFKA__BROKERS", "DOUSE_REDIS__URL"} <= set(variables)
    settings_from(variables)
    return variables | hosts | ports | deployment.env


@pytest.mark.parametrize("render", [from_chart, from_compose])
def test_the_worker_runs_as_rendered(render, deployment, tmp_path):
    rendered = render("worker", tmp_path)
    variables = on_loopback(rendered.variables, deployment)
    worker = deployment.start_worker((*DOUSE, *rendered.arguments), **variables)
    deployment.produce([COMMENT])
    assert deployment.read("results", 1)[0]["author"] == {"points": 0, "level": "none"}
    rendered.probe(variables)
    assert worker.stop() == 0


@pytest.mark.parametrize("render", [from_chart, from_compose])
def test_the_http_door_runs_as_rendered(render, deployment, tmp_path):
    rendered = render("serve", tmp_path)
    variables = on_loopback(rendered.variables, deployment)
    with Door(tmp_path / "door", (*DOUSE, *rendered.arguments), **variables) as door:
        assert door.post("/v1/moderate", COMMENT).status == 401
        assert door.post("/v1/moderate?record=true&key=key", COMMENT).body["recorded"]
        rendered.probe(variables)


def test_compose_publishes_on_loopback_only_and_needs_no_env_file(tmp_path):
    services = render_compose(tmp_path)
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    brokers = services["worker"]["environment"]["DOUSE_KAFKA__BROKERS"]
    assert f"://{brokers}" in services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]


def test_composes_redis_cannot_lose_history(tmp_path):
    program, *options = render_compose(tmp_path)["redis"]["command"]
    require(program)
    with RedisServer(tmp_path / "redis", "--appendonly", "no", *options) as server:
        assert RedisStore(settings_from({"DOUSE_REDIS__URL": server.url})).check() == []


def test_the_files_that_the_image_copies_build_a_package_that_scores(tmp_path):
    lines = [line.split() for line in (ROOT / "deploy/Dockerfile").read_text().splitlines()]
    copied = [
        n for line in lines if line[:1] == ["COPY"] and "--" not in line[1] for n in line[1:-1]
    ]
    allowed = [line[1:] for line in (ROOT / ".dockerignore").read_text().split() if line[0] == "!"]
    assert sorted(copied) == sorted(allowed)
    source, installed = tmp_path / "source", tmp_path / "installed"
    source.mkdir()
    for name in copied:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    build = "from setuptools.build_meta import build_wheel; build_wheel('..')"
    output(sys.executable, "-c", build, cwd=source)
    [wheel] = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(installed)
    for name in (
        "models/weights/default/weights.safetensors",
        "workers/core/history/append_and_read.lua",
    ):
        assert (installed / "douse" / name).is_file()
    # Without `site`, the checkout's editable install cannot fill in for a missing file.
    path = {"PYTHONPATH": os.pathsep.join([str(installed), *filter(None, sys.path)])}
    score = ["-S", "-m", "douse.workers.cli", "score", "--model", "linear", "--json", "Thank you"]
    assert '"allow"' in output(sys.executable, *score, cwd=installed, env=process_env(path))
    (tmp_path / "use.py").write_text(USE_OF_THE_LIBRARY)
    assert output(sys.executable, "-S", "use.py", cwd=tmp_path, env=process_env(path)) == "allow\n"
    checker = [sys.executable, "-m", "pyright", "--pythonpath", sys.executable, "use.py"]
    checked = output(*checker, cwd=tmp_path, env=process_env({"PYTHONPATH": installed}))
    assert "Literal['allow', 'review', 'block']" in checked and 'is "Outcome"' in checked
    assert (installed / "douse" / "py.typed").is_file()


def test_the_workflow_runs_the_readmes_test_command():
    workflow = yaml.safe_load((ROOT / ".github/workflows/test.yml").read_text())
    assert workflow["jobs"]["test"]["steps"][-1]["run"] in (ROOT / "README.md").read_text()
