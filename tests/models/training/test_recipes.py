"""The contract that every recipe keeps."""

import json

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from douse.models.loading import load_scorer, scorer_for
from douse.models.recipes import RECIPES
from douse.schemas.comment import Comment
from douse.schemas.settings import Settings
from douse.workers.core.moderator import Moderator
from support.tiny_set import SMALL_NETWORK, comments, fit, write_csv, write_vectors

STAGES = ("transformer", "fast", "linear-attack", "two-stage", "prune")
TEXTS, INSULT, THREAT = zip(*comments(200, seed=1), strict=True)


# The others build on finished models, and test_stages.py has them.
WHOLE = [name for name in RECIPES if name not in STAGES]


@pytest.fixture(scope="module", params=WHOLE)
def trained(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("recipe")
    linear = RECIPES[request.param].encoder == "linear"
    fitted = fit(
        request.param,
        write_csv(folder / "data.csv", comments(600)),
        folder / "model",
        settings=["window=40", *([] if linear else SMALL_NETWORK)],
        vectors=[write_vectors(folder / "words.txt")] if RECIPES[request.param].vocabulary else [],
    )
    return fitted, folder / "model", load_scorer(str(folder / "model"))


def test_it_learns_each_label_as_a_probability(trained):
    scorer = trained[2]
    assert scorer.labels == ("threat", "insult")
    for truth, scores in zip((THREAT, INSULT), scorer.score(TEXTS).T, strict=True):
        assert roc_auc_score(truth, scores) > 0.95
        assert scores.mean() == pytest.approx(np.mean(truth), abs=0.07)


def test_it_loads_as_it_was_trained(trained):
    fitted, folder, scorer = trained
    expected = scorer_for(fitted.model, "cpu").score(TEXTS)
    np.testing.assert_allclose(scorer.score(TEXTS), expected, atol=0.05)
    assert {path.suffix for path in folder.iterdir()} == {".json", ".safetensors"}
    assert json.loads((folder / "model.json").read_text())["format"] == 5


def test_a_score_does_not_depend_on_its_batch(trained):
    scorer = trained[2]
    texts = [*TEXTS[:20], "", "🙂", "\0", "\ud83d", " ".join(TEXTS), "¶ zorblax ¶"]
    alone = np.concatenate([scorer.score([text]) for text in texts])
    np.testing.assert_allclose(scorer.score(texts), alone, atol=1e-4)
    assert scorer.score([]).shape == (0, 2)


def test_it_reads_past_its_training_length(trained):
    polite = "we read about the river today " * 400
    without, with_insult = trained[2].score([polite, polite + "zorblax " * 30])[:, 1]
    assert with_insult > without


def test_it_serves_in_the_moderator(trained):
    _, folder, scorer = trained
    moderator = Moderator(Settings(model=str(folder)))
    moderator.scorer.warm_up()
    texts = ["we read about the river", "the zorblax zorblax"]
    verdicts, _ = moderator.moderate([Comment(id=text, text=text) for text in texts])
    assert [verdict["action"] == "allow" for verdict in verdicts] == [True, False]
    assert {verdict["model"] for verdict in verdicts} == {scorer.name}
