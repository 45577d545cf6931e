import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from douse.models.loading import find_device, load_scorer, model_folder
from douse.models.neural.gpu_precision import in_fastest_precision
from douse.models.neural.networks import Network
from douse.models.scorer import LABELS, ModelError
from support.padding import flagged

WITH_ATTACK = ["default", "fast", "linear"]
SHIPPED = [*WITH_ATTACK, "bilstm", "cnn", "char-lstm"]
TEXTS = [f"{'thanks for this ' * size}you idiot" for size in range(40)]
RELEASED = Path(__file__).with_name("released")
RELEASED_SCORES = json.loads((RELEASED / "scores.json").read_text())


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(model_folder("linear"), tmp_path / "copy")


@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_model_scores_and_reads_to_the_end(name):
    scorer = load_scorer(name, "cpu")
    labels = LABELS if name in WITH_ATTACK else LABELS[:6]
    assert (scorer.labels, scorer.name.split("@")[0]) == (labels, name)
    polite = "Thank you for adding these sources to the article. " * 100
    texts = [polite, polite + "Fuck you, you stupid idiot."]
    assert flagged(scorer, texts).tolist() == [False, True]


def test_the_shipped_weights_are_small():
    files = [path for name in ("default", "linear") for path in model_folder(name).rglob("*.*")]
    sizes = [path.stat().st_size for path in files]
    assert max(sizes) < 45e6
    assert sum(sizes) < 60e6


@pytest.mark.parametrize(
    ("name", "unwanted"),
    [
        ("linear", {"torch", "sklearn", "scipy"}),
        ("default", {"sklearn", "scipy", "pydantic", "sympy"}),
    ],
)
def test_serving_imports_nothing_slow_that_it_does_not_need(name, unwanted):
    code = (
        "import sys; from douse.models.loading import load_scorer;"
        f"load_scorer({name!r}).score(['hi']); print(*sys.modules)"
    )
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "numpy" in imported.split()
    assert not unwanted & set(imported.split())


@pytest.mark.parametrize(
    ("model", "device", "message"),
    [
        ("defualt", "cpu", "no model 'defualt': use .*default"),
        ("/", "cpu", "no model.json"),
        ("default", "gpu", "no device 'gpu'"),
        ("default", "cuda:99", "not available"),
        ("linear", "cuda:99", "not available"),
    ],
)
def test_a_wrong_name_or_device_is_refused(model, device, message):
    with pytest.raises(ModelError, match=message):
        load_scorer(model, device)


@pytest.mark.parametrize(
    ("card", "built", "usable"),
    [
        ((7, 0), "sm_75 sm_80 sm_90 sm_120 compute_120", False),
        ((12, 0), "sm_75 sm_80 sm_90a", False),
        ((8, 0), "sm_86", False),
        ((8, 9), "sm_75 sm_80 sm_90", True),
        ((12, 0), "sm_80 compute_90", True),
    ],
)
def test_a_card_that_torch_has_no_kernels_for_is_not_used(card, built, usable, monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "Tesla")
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: card)
    monkeypatch.setattr(torch.cuda, "get_arch_list", built.split)
    assert find_device("auto").type == ("cuda" if usable else "cpu")
    assert ("no kernels for the Tesla" in caplog.text) is not usable
    if not usable:
        with pytest.raises(ModelError, match=r"cuda is not available: .* no kernels"):
            find_device("cuda")


@pytest.mark.parametrize("name", ["model.json", "vocabulary.json", "weights.safetensors"])
def test_a_cut_file_is_refused(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:-20])
    with pytest.raises(ModelError, match=f"damaged: {name}"):
        load_scorer(str(folder))


def test_a_missing_file_is_named(folder):
    (folder / "vocabulary.json").unlink()
    with pytest.raises(ModelError, match=r"vocabulary\.json is missing"):
        load_scorer(str(folder))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 6}, "upgrade douse"),
        ({"labels": ["toxic"]}, "do not match the weights"),
        ({"thresholds": {"block": {"toxic": 7}}}, "threshold is not from 0 to 1"),
        ({"architecture": {"encoder": "lstm"}}, "damaged"),
    ],
)
def test_a_wrong_description_is_refused_in_one_line(folder, change, message):
    path = folder / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(ModelError, match=message) as raised:
        load_scorer(str(folder))
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize("room", [3, 0])
def test_a_batch_is_split_until_it_fits_in_memory(room, monkeypatch):
    scorer = load_scorer("fast", "cpu")
    expected, forward = scorer.score(TEXTS), Network.forward

    def cramped(self, ids, starts, *rest):
        if len(starts) > room:
            raise torch.OutOfMemoryError
        return forward(self, ids, starts, *rest)

    monkeypatch.setattr(Network, "forward", cramped)
    if room:
        np.testing.assert_allclose(scorer.score(TEXTS), expected, atol=1e-4)
    else:
        with pytest.raises(torch.OutOfMemoryError):
            scorer.score(TEXTS)


def test_a_callers_precision_does_not_reach_a_network():
    scorer = load_scorer("default", "cpu")
    with torch.autocast("cpu", torch.bfloat16):
        scores = scorer.score(TEXTS)
    np.testing.assert_array_equal(scores, scorer.score(TEXTS))


@pytest.mark.parametrize(
    ("faulty", "chosen"),
    [
        (set(), (torch.float16, True)),
        ({(torch.float16, True)}, (torch.float32, True)),
        ({(torch.float16, True), (torch.float32, True)}, (torch.float32, False)),
        ({(torch.float16, True), (torch.float32, True), (torch.float32, False)}, None),
    ],
)
def test_a_form_that_gets_one_row_wrong_is_passed_over(faulty, chosen, monkeypatch):
    network, forward = load_scorer("fast", "cpu")._network, Network.forward

    def form(copy):
        return copy.output.bias.dtype, torch.backends.cudnn.enabled

    def on_a_faulty_device(self, *inputs):
        logits = forward(self, *inputs)
        logits[7:8] += self is not network and form(self) in faulty
        return logits

    monkeypatch.setattr(Network, "forward", on_a_faulty_device)
    monkeypatch.setattr(torch.backends.cudnn, "enabled", True)
    if chosen:
        assert form(in_fastest_precision(network, 1000, torch.device("cpu"))) == chosen
    else:
        with pytest.raises(ModelError, match="other scores than the CPU"):
            in_fastest_precision(network, 1000, torch.device("cpu"))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("name", SHIPPED)
def test_a_gpu_agrees_with_the_cpu(name):
    on_gpu, on_cpu = (load_scorer(name, device) for device in ("cuda", "cpu"))
    for texts in (TEXTS[:1], TEXTS, TEXTS[:3], TEXTS * 20):
        # A CPU may run the second stage in 8 bits.
        tolerance = 0.15 if name == "default" else 0.01
        np.testing.assert_allclose(on_gpu.score(texts), on_cpu.score(texts), atol=tolerance)


@pytest.mark.parametrize("name", RELEASED_SCORES)
def test_a_folder_from_an_earlier_release_scores_as_it_did(name, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx2_supported", lambda: False)  # Any CPU has floats.
    texts, expected = zip(*RELEASED_SCORES[name].items(), strict=True)
    scores = load_scorer(str(RELEASED / name), "cpu").score(texts)
    np.testing.assert_allclose(scores, expected, atol=1e-4)
