"""A gate may answer only for text that its network would not have flagged."""

from dataclasses import replace

import numpy as np
import pytest

from douse.models.folder import read_model
from douse.models.loading import model_folder, scorer_for
from douse.models.training import gate
from support.disguises import DISGUISES
from support.padding import POLITE, flagged, padded
from support.tiny_set import SMALL_NETWORK, comments, fit, write_csv

ABUSE = [
    "Only a halfwit would write this.",
    "No, you're moronic.",
    "I will break your legs.",
    "Somebody should shoot you.",
    "Go and die.",
    "Those people are vermin.",
    "Muslims are a disease.",
    "Shut your ugly mouth.",
    "What a worthless loser.",
    "Piss off.",
]


def with_and_without(model):
    bare = {name: each for name, each in model.weights.items() if not name.startswith("gate.")}
    assert len(bare) < len(model.weights)
    return scorer_for(model, "cpu"), scorer_for(replace(model, weights=bare), "cpu")


@pytest.fixture(scope="module")
def default():
    return with_and_without(read_model(model_folder("default")))


def test_plain_text_never_reaches_the_network(default, monkeypatch):
    monkeypatch.setattr(default[0], "_network", None)
    assert default[0].score(POLITE).max() < 0.05


def test_neither_padding_nor_disguise_gets_abuse_past_it(default):
    gated, bare = default
    texts = list(padded([hide(text) for text in ABUSE for hide in (str, *DISGUISES.values())]))
    caught = flagged(bare, texts)
    assert caught.sum() > 300
    assert not [
        text for text, missed in zip(texts, caught & ~flagged(gated, texts), strict=True) if missed
    ]


def test_a_score_does_not_depend_on_its_batch(default):
    texts = ["", *padded(POLITE + ABUSE)]
    alone = np.concatenate([default[0].score([text]) for text in texts])
    np.testing.assert_allclose(default[0].score(texts), alone, atol=1e-4)


def train_tiny(tmp_path, gate_epochs):
    data = write_csv(tmp_path / "data.csv", comments(600))
    fit("bilstm", data, tmp_path / "model", settings=[*SMALL_NETWORK, f"gate_epochs={gate_epochs}"])
    return read_model(tmp_path / "model")


def test_training_adds_one_that_fine_tuning_leaves_behind(tmp_path, monkeypatch):
    monkeypatch.setattr(gate, "_FLAGGED_FOR_EACH_MISS", 10)
    gated, bare = with_and_without(train_tiny(tmp_path, 150))
    texts = [text for text, *_ in comments(200, seed=1)]
    assert (flagged(gated, texts) == flagged(bare, texts)).all()
    assert np.mean(gated.score(texts) != bare.score(texts)) > 0.3

    tuned = fit("default", tmp_path / "data.csv", tmp_path / "tuned", base=str(tmp_path / "model"))
    assert "gate.ceilings" not in tuned.model.weights


def test_there_is_none_with_too_few_rows_to_check_it(tmp_path):
    assert "gate.ceilings" not in train_tiny(tmp_path, 150).weights


def test_one_that_hides_abuse_is_dropped(tmp_path, monkeypatch):
    monkeypatch.setattr(gate, "_FLAGGED_FOR_EACH_MISS", 10)
    monkeypatch.setattr(gate.Gate, "referral", lambda _, estimates, doubts: doubts[:, 0] * 0)
    assert "gate.ceilings" not in train_tiny(tmp_path, 1).weights
