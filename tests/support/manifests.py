"""What Helm and Compose make of the files in deploy/."""

import base64
import json
import shutil
import subprocess
from pathlib import Path

import yaml

from support.deployment import process_env
from support.tools import missing, require

ROOT = Path(__file__).parents[2]
CHART = ROOT / "deploy" / "chart"


def output(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def render_chart(values=""):
    """The objects by kind and name, for values given as YAML text."""
    text = output(require("helm"), "template", "douse", CHART, "--values", "-", input=values)
    return {(o["kind"], o["metadata"]["name"]): o for o in yaml.safe_load_all(text) if o}


def container(objects, command):
    [only] = objects["Deployment", f"douse-{command}"]["spec"]["template"]["spec"]["containers"]
    return only


def pod_environment(objects, command):
    """As the kubelet builds it: each source of envFrom in turn, then env."""
    variables = {}
    for source in container(objects, command)["envFrom"]:
        if "configMapRef" in source:
            variables |= objects["ConfigMap", source["configMapRef"]["name"]]["data"]
        else:
            data = objects["Secret", source["secretRef"]["name"]]["data"]
            variables |= {name: base64.b64decode(value).decode() for name, value in data.items()}
    return variables | {e["name"]: e["value"] for e in container(objects, command)["env"]}


def _compose():
    """Docker's client may come without the plugin, and Compose 1 cannot write JSON."""
    for command in (["docker-compose"], ["docker", "compose"]):
        if shutil.which(command[0]):
            asked = subprocess.run([*command, "version", "--short"], capture_output=True, text=True)
            if asked.returncode == 0 and not asked.stdout.startswith("1."):
                return command
    return missing("needs Docker Compose 2 or newer")


def render_compose(folder, dotenv=""):
    """The services of a copy of the file, away from any deploy/.env of the developer's."""
    shutil.copy(ROOT / "deploy" / "compose.yaml", folder)
    if dotenv:
        (folder / ".env").write_text(dotenv)
    compose = _compose()
    arguments = ["--profile", "http", "config", "--format", "json"]
    return json.loads(output(*compose, *arguments, cwd=folder, env=process_env({})))["services"]
