"""The shipped `default` gives the CPU's scores through each door, on each device."""

import pytest
import torch

import douse as library
from support.checks import CASES
from support.deployment import Deployment
from support.door import SERVE, Door
from support.replays import read_lines, replayed

FOREIGN = ["Halt den Mund, du verdammter Idiot.", "Это хорошо."]
TEXTS = [case["text"] for case in read_lines(CASES)] + FOREIGN
COMMENTS = [{"id": str(number), "text": text} for number, text in enumerate(TEXTS)]
CUDA = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.fixture(scope="module", params=["cpu", pytest.param("cuda", marks=CUDA)])
def env(request):
    return {"DOUSE_MODEL": "default", "DOUSE_DEVICE": request.param}


def scores(verdicts):
    return {(v["id"], label): score for v in verdicts for label, score in v["scores"].items()}


@pytest.fixture(scope="module")
def expected(env):
    with pytest.MonkeyPatch.context() as patch:
        if env["DOUSE_DEVICE"] == "cuda":  # A GPU multiplies floats, so the CPU must too.
            patch.setattr(torch.cpu, "_is_avx2_supported", lambda: False)
        with library.Moderator(env | {"DOUSE_DEVICE": "cpu"}, store=None) as moderator:
            return pytest.approx(scores(moderator.moderate(COMMENTS).verdicts), abs=0.01)


def test_the_worker(expected, env, broker, redis_url, tmp_path):
    with Deployment(broker, redis_url, tmp_path, **env) as deployment:
        deployment.create_topics().produce(COMMENTS)
        deployment.start_worker()
        assert scores(deployment.read("results", len(COMMENTS))) == expected


def test_http(expected, env, tmp_path):
    with Door(tmp_path, SERVE, **env) as door:
        assert scores(door.post("/v1/moderate", COMMENTS).body["verdicts"]) == expected


def test_replay(expected, env, tmp_path):
    assert scores(read_lines(replayed(tmp_path, COMMENTS, env=env))) == expected
