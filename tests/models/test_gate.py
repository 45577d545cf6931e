"""A gate may answer only for text that its network would not have flagged."""

from dataclasses import replace

import numpy as np

from douse.models.folder import read_model
from douse.models.loading import scorer_for
from douse.models.training import fit_gate
from support.padding import flagged
from support.tiny_set import SMALL_NETWORK, comments, fit, write_csv


def with_and_without(model):
    bare = {name: each for name, each in model.weights.items() if not name.startswith("gate.")}
    assert len(bare) < len(model.weights)
    return scorer_for(model, "cpu"), scorer_for(replace(model, weights=bare), "cpu")


def train_tiny(tmp_path, gate_epochs):
    data = write_csv(tmp_path / "data.csv", comments(600))
    fit("bilstm", data, tmp_path / "model", settings=[*SMALL_NETWORK, f"gate_epochs={gate_epochs}"])
    return read_model(tmp_path / "model")


def test_training_adds_one_that_fine_tuning_leaves_behind(tmp_path, monkeypatch):
    monkeypatch.setattr(fit_gate, "_FLAGGED_FOR_EACH_MISS", 10)
    gated, bare = with_and_without(train_tiny(tmp_path, 150))
    texts = [text for text, *_ in comments(200, seed=1)]
    assert (flagged(gated, texts) == flagged(bare, texts)).all()
    assert np.mean(gated.score(texts) != bare.score(texts)) > 0.3
    alone = np.concatenate([gated.score([text]) for text in texts])
    np.testing.assert_allclose(gated.score(texts), alone, atol=1e-4)

    tuned = fit("default", tmp_path / "data.csv", tmp_path / "tuned", base=str(tmp_path / "model"))
    assert "gate.ceilings" not in tuned.model.weights


def test_there_is_none_with_too_few_rows_to_check_it(tmp_path):
    assert "gate.ceilings" not in train_tiny(tmp_path, 150).weights


def test_one_that_hides_abuse_is_dropped(tmp_path, monkeypatch):
    monkeypatch.setattr(fit_gate, "_FLAGGED_FOR_EACH_MISS", 10)
    monkeypatch.setattr(fit_gate.Gate, "referral", lambda _, estimates, doubts: doubts[:, 0] * 0)
    assert "gate.ceilings" not in train_tiny(tmp_path, 1).weights
