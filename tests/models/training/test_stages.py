"""The commands that make the shipped models, on a tiny BERT and a made-up second language."""

import hashlib
import json
import random
import shutil
from dataclasses import replace
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from transformers import BertConfig, BertModel

from douse.models.folder import read_model
from douse.models.loading import load_scorer
from douse.models.neural.encoder import Encoder, Packed
from douse.models.scorer import ModelError
from douse.models.training import fit_encoder, fit_pruned
from douse.models.training.pruning import cost, pruned
from support.tiny_set import INSULTS, PLAIN, SMALL_NETWORK, THREATS, comments, fit, write_csv

FOREIGN, FOREIGN_INSULT = ["река", "песня", "сегодня", "читали"], "зорблакс"
SHAPE = ["width=32", "hidden=64", "layers=2", "window=32"]
TRANSFORMER = [*SHAPE, "epochs=4", "learning_rate=0.004", "table_rate=0.02", "batch=16"]
PRUNE = ["keep=0.6", "epochs=1", "window=32"]


def write_bert(folder):
    words = [*PLAIN, *INSULTS, *THREATS, *FOREIGN, FOREIGN_INSULT]
    pieces = [[name, 0.0] for name in ("<s>", "<pad>", "</s>", "<unk>")]
    pieces += [[f"▁{word.title()}", -5.0] for word in words]
    pieces += [[letter, -9.0] for letter in "▁abcdefghijklmnopqrstuvwxyz"]
    torch.manual_seed(0)
    shape = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2}
    bert = BertModel(BertConfig(vocab_size=len(pieces), num_attention_heads=1, **shape))
    bert.save_pretrained(folder)
    (folder / "tokenizer.json").write_text(json.dumps({"model": {"vocab": pieces}}))
    return f"hf:{folder}"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("stages"), random.Random(0)
    english = list(comments(1200))
    abroad = [
        (" ".join([*rng.choices(FOREIGN, k=3), *[FOREIGN_INSULT] * rude]), "ru", rude, rude)
        for rude in [0, 1] * 200
    ]
    attacks = [
        (hashlib.sha256(text.encode()).hexdigest()[:16], max(labels)) for text, *labels in english
    ]
    first = write_csv(folder / "english.csv", english)
    files = [first, write_csv(folder / "attacks.csv", attacks, ("text_digest", "attack"))]
    others = write_csv(folder / "ru.csv", abroad, ("comment_text", "lang", "insult", "attack"))
    unlabelled = [(text,) for text, *_ in comments(300, seed=7)]
    unlabelled = write_csv(folder / "unlabelled.csv", unlabelled, ("comment_text",))
    names = ("base", "linear", "transformer", "fast", "fallback", "both", "pruned")
    out = SimpleNamespace(**{name: folder / name for name in names}, files=[*files, others])
    out.options = {"vectors": [write_bert(folder / "bert")], "teacher": str(out.base)}
    fit("default", first, out.base, settings=[*SMALL_NETWORK, "teachers=", "gate_epochs=0"])
    fit("linear", first, out.linear)
    fit("transformer", out.files, out.transformer, settings=TRANSFORMER, **out.options)
    taught = {"teacher": str(out.transformer)}
    settings = ["batch=32", "learning_rate=0.02"]
    fit("fast", [*files, unlabelled], out.fast, base=str(out.base), settings=settings, **taught)
    fit("linear-attack", files, out.fallback, base=str(out.linear), teacher=str(out.fast))
    fit(
        "two-stage",
        out.files,
        out.both,
        base=str(out.fast),
        vectors=out.options["vectors"],
        **taught,
    )
    fit("prune", out.files, out.pruned, base=str(out.both), settings=PRUNE, device="cpu")
    return out


@pytest.mark.parametrize("name", ["transformer", "fast", "fallback", "both", "pruned"])
def test_each_stage_learns_attack_and_acts_on_it_alone(made, name):
    scorer = load_scorer(str(getattr(made, name)))
    assert scorer.labels == ("threat", "insult", "attack")
    assert set(scorer.thresholds["review"]) == {"threat", "attack"}
    clean, *attacks = scorer.score(["the river", "the zorblax", "quuvim today"])[:, 2]
    assert clean < scorer.thresholds["review"]["attack"] < min(attacks)


def test_only_both_stages_together_read_the_other_language(made):
    both, texts = load_scorer(str(made.both)), ["река песня", f"река {FOREIGN_INSULT}"]
    clean, abusive = both.score(texts)[:, 2]
    assert clean < 0.5 < abusive
    assert "ru" in both.languages
    assert "ru" not in load_scorer(str(made.both / "fast")).languages


def test_the_fallback_keeps_its_other_scores(made):
    texts = [text for text, *_ in comments(100, seed=3)]
    before, after = (load_scorer(str(each)).logits(texts) for each in (made.linear, made.fallback))
    # They are only calibrated again.
    assert all(np.corrcoef(after[:, label], before[:, label])[0, 1] > 0.999 for label in (0, 1))


def test_a_transformer_resumes_within_an_epoch_to_the_same_weights(made, tmp_path, monkeypatch):
    monkeypatch.setattr(fit_encoder, "_STEPS_BETWEEN_CHECKPOINTS", 20)
    options = {"settings": [*TRANSFORMER, "epochs=1"], "device": "cpu", **made.options}
    step, calls = fit_encoder._EncoderTrainer.step, []

    def interrupted_once(self, *batch, pace):
        calls.append(pace)
        if len(calls) == 30:
            raise KeyboardInterrupt
        return step(self, *batch, pace=pace)

    fit("transformer", made.files, tmp_path / "whole", **options)
    monkeypatch.setattr(fit_encoder._EncoderTrainer, "step", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        fit("transformer", made.files, tmp_path / "resumed", **options)
    fit("transformer", made.files, tmp_path / "resumed", **options, resume=True)
    assert calls[30] == calls[20]
    whole, resumed = (tmp_path / name / "weights.safetensors" for name in ("whole", "resumed"))
    assert whole.read_bytes() == resumed.read_bytes()


def test_pruning_removes_weights_and_keeps_the_scores(made):
    whole, smaller = read_model(made.both), read_model(made.pruned)
    assert 0 < cost(smaller) <= 0.6 * cost(whole)
    np.testing.assert_array_equal(smaller.weights["table"], whole.weights["table"])
    texts = ["река песня", f"река {FOREIGN_INSULT}", "the zorblax"]
    before, after = (load_scorer(str(each)).score(texts) for each in (made.both, made.pruned))
    np.testing.assert_allclose(after[:, 2], before[:, 2], atol=0.1)


def test_pruning_takes_units_that_never_vary_and_changes_no_logit(made):
    model = read_model(made.transformer)
    weights = model.all_floats()
    weights["layers.0.up.weight"] = np.pad(weights["layers.0.up.weight"], [(64, 0), (0, 0)])
    weights["layers.0.up.bias"] = np.pad(weights["layers.0.up.bias"], (64, 0), constant_values=1)
    weights["layers.0.down.weight"] = np.tile(weights["layers.0.down.weight"], 2)
    weights["layers.1.up.weight"] *= 0
    weights["layers.1.up.bias"] += 1
    model = replace(model, weights=weights)
    windows = np.random.default_rng(0).integers(40, size=(64, 9))
    batch = Packed.of(windows.tolist(), 8, torch.device("cpu"))

    def network(model):
        built = Encoder(model, torch.nn.Embedding.from_pretrained(torch.tensor(weights["table"])))
        built.load_state_dict({n: torch.tensor(w) for n, w in model.weights.items()}, strict=False)
        return built

    smaller = pruned(model, network(model), [batch], cost(model) - 0.69)
    assert smaller.weights["layers.0.up.bias"].shape == (64,)
    assert "layers.1.up.bias" not in smaller.weights
    torch.testing.assert_close(network(smaller)(batch), network(model)(batch), atol=0.02, rtol=0)


def test_pruning_takes_a_short_window_and_may_leave_no_layer(made, tmp_path):
    """The recipe's own window is longer than this model's."""
    rows = [(" ".join([text] * 10), *labels) for text, *labels in comments(200, seed=9)]
    files = [write_csv(tmp_path / "long.csv", rows), *made.files]
    options = {"base": str(made.pruned), "settings": ["keep=0.2", "epochs=1"], "device": "cpu"}
    fit("prune", files, tmp_path / "m", **options)
    assert cost(read_model(tmp_path / "m")) == 0
    assert np.isfinite(load_scorer(str(tmp_path / "m")).score(["река песня"])).all()


def test_pruning_resumes_to_the_same_weights(made, tmp_path, monkeypatch):
    options = {"base": str(made.both), "settings": PRUNE, "device": "cpu"}
    step, calls = fit_pruned._Student.step, count()

    def interrupted_once(self, *batch, pace):
        if next(calls) == 30:
            raise KeyboardInterrupt
        return step(self, *batch, pace=pace)

    monkeypatch.setattr(fit_pruned._Student, "step", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        fit("prune", made.files, tmp_path / "m", **options)
    fit("prune", made.files, tmp_path / "m", **options, resume=True)
    whole, resumed = (folder / "weights.safetensors" for folder in (made.pruned, tmp_path / "m"))
    assert whole.read_bytes() == resumed.read_bytes()


def test_a_first_stage_from_another_model_is_refused(made, tmp_path):
    mixed = shutil.copytree(made.both, tmp_path / "mixed")
    shutil.copytree(made.base, mixed / "fast", dirs_exist_ok=True)
    with pytest.raises(ModelError, match="fast is another model's"):
        load_scorer(str(mixed))


@pytest.mark.parametrize(
    ("recipe", "options", "message"),
    [
        ("transformer", {}, "needs --from, or else --vectors"),
        ("transformer", {"base": "base"}, "not made by the recipe transformer"),
        ("transformer", {"vectors": ["hf:/nowhere"], "teacher": "base"}, "is not a BERT"),
        ("fast", {"base": "base"}, "give both"),
        ("two-stage", {"base": "fast"}, "joins a model of words"),
        ("two-stage", {"base": "fast", "teacher": "fast"}, "joins a model of words"),
        ("prune", {"base": "fast"}, "takes a model of two stages"),
        ("prune", {"base": "both", "teacher": "base"}, "leave out --teacher"),
        ("prune", {"base": "both", "settings": ["distil=all"]}, "distil would do nothing"),
        ("prune", {"base": "both", "settings": ["refer_attack=0.1"]}, "refer_attack would do no"),
        ("transformer", {"base": "transformer", "settings": ["width=64"]}, "width would do no"),
        (
            "two-stage",
            {"base": "fast", "teacher": "transformer", "settings": ["pull_back=0.5"]},
            "pull_back would do nothing",
        ),
        ("default", {"settings": ["encoder=transformer"]}, "name the recipe transformer"),
        ("default", {"base": "transformer"}, "name the recipe transformer"),
    ],
)
def test_a_wrong_request_is_refused(made, recipe, options, message, tmp_path):
    named = {key: str(getattr(made, options[key])) for key in options.keys() & {"base", "teacher"}}
    with pytest.raises(ModelError, match=message):
        fit(recipe, made.files, tmp_path / "m", **options | named)
