"""The HTTP door in a process of its own. Run as a module, it serves a model of known scores."""

import http.client
import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from prometheus_client.parser import text_string_to_metric_families

from support.deployment import DOUSE, process_env
from support.tools import wait_for
from support.word_scorer import WordScorer

HOLD = "hold the model"
"""Scoring this text blocks until `Door.release`."""
KNOWN_SCORES = (sys.executable, "-m", "support.door")
SERVE = (*DOUSE, "serve")


class Answer(NamedTuple):
    status: int
    body: dict
    headers: http.client.HTTPMessage


class Door:
    def __init__(self, folder, command=KNOWN_SCORES, **variables):
        folder.mkdir(exist_ok=True)
        self._folder = folder
        own = {"PYTHONPATH": str(Path(__file__).parents[1]), "DOUSE_HTTP__PORT": "0"}
        with (folder / "log").open("w") as log:
            self.process = subprocess.Popen(
                command, cwd=folder, env=process_env(own | variables), stderr=log
            )

    def __enter__(self):
        try:
            self.port = int(wait_for(self._announced_port, "the server")[1])
        except BaseException:
            self.__exit__()
            raise
        self.url = f"http://127.0.0.1:{self.port}"
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def _announced_port(self):
        assert self.process.poll() is None, self.log
        return re.search(r"on http://127\.0\.0\.1:(\d+)", self.log)

    @property
    def log(self):
        return (self._folder / "log").read_text()

    def send(self, path, document, headers={}, method="POST"):  # noqa: B006
        """Sends a request, and returns a function that waits for its answer."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        is_json = isinstance(document, dict | list)
        connection.request(method, path, json.dumps(document) if is_json else document, headers)

        def answer():
            response = connection.getresponse()
            body = response.read().decode()
            connection.close()
            is_json = response.headers.get_content_type() == "application/json"
            return Answer(response.status, json.loads(body) if is_json else body, response.headers)

        return answer

    def post(self, path, document, **headers):
        return self.send(path, document, headers)()

    def get(self, path, **headers):
        return self.send(path, None, headers, "GET")()

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=30)

    def metric(self, name, **labels):
        return sum(
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics").body)
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        )

    def hold(self):
        """Returns once the model is stuck in a request, whose answer `held` waits for."""
        self.held = self.send("/v1/moderate", {"id": "held", "text": HOLD})
        wait_for((self._folder / "holding").exists, "the model to be held")

    def settle(self):
        """Returns once the server has read the requests sent so far."""
        for _ in range(3):
            self.get("/healthz")

    def release(self):
        (self._folder / "holding").unlink()


class _HoldableScorer(WordScorer):
    def __init__(self):
        super().__init__()
        self.languages = tuple(os.environ.get("MODEL_LANGUAGES", "").split())
        self.thresholds = {"block": dict.fromkeys(self.labels, 0.9)}

    def score(self, texts):
        if HOLD in texts:
            Path("holding").touch()
            wait_for(lambda: not Path("holding").exists(), "release")
        return super().score(texts)


def _serve():
    from douse.schemas.environment import load_settings
    from douse.workers.core.fallback import FallbackScorer
    from douse.workers.http.server import run
    from douse.workers.observe.logs import configure_logging

    settings = load_settings({"DOUSE_FALLBACK__DEADLINE": "5m"})
    configure_logging(settings.log)
    scorer = FallbackScorer(_HoldableScorer, _HoldableScorer, settings.fallback)
    run(settings, scorer)


if __name__ == "__main__":
    _serve()
