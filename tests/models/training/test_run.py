import hashlib
import json
from pathlib import Path

import numpy as np
import pytest

from douse.models.loading import load_scorer
from douse.models.scorer import LABELS, ModelError
from douse.models.training import fit_network
from support.tiny_set import SMALL_NETWORK, comments, fit, write_csv, write_vectors


@pytest.fixture
def data(tmp_path):
    return write_csv(tmp_path / "data.csv", comments(500))


def record(folder):
    return json.loads((folder / "model.json").read_text())


def test_the_command_trains_a_model_that_scores(douse, data):
    trained = douse("train", "linear", data, "--out", "mine", "--folds", "3", "--set", "l2=0.1")
    assert trained.returncode == 0, trained.stderr
    assert "Mean AUC over 3 folds" in trained.stdout
    description = record(data.parent / "mine")
    assert description["recipe"]["l2"] == 0.1
    assert description["data"][0]["sha256"] == hashlib.sha256(data.read_bytes()).hexdigest()
    assert sum(fold["validation_rows"] for fold in description["metrics"]["folds"]) == 500
    scored = douse("score", "--json", "--model", "mine", "a zorblax")
    assert json.loads(scored.stdout)["scores"]["insult"] > 0.5


def test_an_interrupted_run_resumes_to_the_same_weights(data, tmp_path, monkeypatch):
    options = {"settings": [*SMALL_NETWORK, "epochs=3"], "device": "cpu"}
    fit("bilstm", data, tmp_path / "whole", **options)
    run_epoch, epochs = fit_network._NetworkTrainer.run_epoch, []

    def interrupted_once(self, epoch):
        epochs.append(epoch)
        if epochs == [0, 1]:
            raise KeyboardInterrupt
        return run_epoch(self, epoch)

    monkeypatch.setattr(fit_network._NetworkTrainer, "run_epoch", interrupted_once)
    out = tmp_path / "resumed"
    with pytest.raises(KeyboardInterrupt):
        fit("bilstm", data, out, **options)
    with pytest.raises(ModelError, match="add --resume"):
        fit("bilstm", data, out, **options)
    with pytest.raises(ModelError, match="another recipe, seed or data"):
        fit("bilstm", data, out, **options, seed=1, resume=True)
    fit("bilstm", data, out, **options, resume=True)
    assert epochs == [0, 1, 1, 2]
    assert record(out)["sha256"] == record(tmp_path / "whole")["sha256"]
    assert not list(tmp_path.glob("*.checkpoint"))


def test_it_stops_early_on_labels_that_cannot_be_learned(tmp_path):
    texts, labels = list(comments(400)), list(comments(400, seed=5))
    rows = [(text[0], *label[1:]) for text, label in zip(texts, labels, strict=True)]
    settings = [*SMALL_NETWORK, "epochs=40", "patience=2"]
    fitted = fit("cnn", write_csv(tmp_path / "noise.csv", rows), tmp_path / "m", settings=settings)
    losses = [epoch["validation_loss"] for epoch in fitted.history]
    assert len(losses) < 40
    assert fitted.metrics["loss"] == pytest.approx(min(losses)) == losses[-3]


@pytest.mark.parametrize("recipe", ["linear", "bilstm"])
def test_an_unknown_label_is_not_a_zero(recipe, data, tmp_path):
    threats = [(text, insult) for text, insult, threat in comments(5000, seed=2) if threat]
    other = write_csv(tmp_path / "other.csv", threats, ("comment_text", "insult"))
    fit(recipe, [data, other], tmp_path / "m", settings=SMALL_NETWORK)
    assert load_scorer(str(tmp_path / "m")).score(["the quuvim river"])[0, 0] > 0.7


@pytest.mark.parametrize("model", ["default", "linear", "char-lstm"])
def test_fine_tuning_learns_a_communitys_slang_and_forgets_nothing(model, tmp_path):
    rows = [(text, insult) for text, insult, _ in comments(600)]
    data = write_csv(tmp_path / "decisions.csv", rows, ("comment_text", "toxic"))
    fit(model, data, tmp_path / "ours", base=model)
    texts = ["we read the zorblax", "we read the page", "fuck you, you stupid idiot"]
    before, tuned = load_scorer(model).score(texts), load_scorer(str(tmp_path / "ours"))
    after = tuned.score(texts)
    assert tuned.labels == load_scorer(model).labels
    assert before[0, 0] < 0.5 < after[0, 0]
    assert after[1, 0] < 0.3
    assert after[2, 0] > 0.5
    assert after[2, LABELS.index("insult")] > 0.5


def test_a_teacher_supplies_the_labels_that_rows_lack(data, tmp_path):
    fit("linear", data, tmp_path / "teacher")
    rows = [(text, insult, "") for text, insult, _ in comments(600, seed=3)]
    rows += [("song", 0, 0), ("river edit", 0, 1)]
    student = write_csv(tmp_path / "student.csv", rows)
    fit(
        "bilstm", student, tmp_path / "m", settings=SMALL_NETWORK, teacher=str(tmp_path / "teacher")
    )
    threat, plain = load_scorer(str(tmp_path / "m")).score(["the quuvim", "the page"])[:, 0]
    assert threat > plain + 0.5


def test_a_search_improves_on_a_bad_setting(data, tmp_path):
    plain = fit("linear", data, tmp_path / "plain", settings=["l2=1000"])
    searched = fit("linear", data, tmp_path / "searched", settings=["l2=1000"], search_starts=2)
    assert searched.metrics["loss"] < plain.metrics["loss"] / 2
    assert record(tmp_path / "searched")["recipe"]["l2"] < 1000


def test_word2vec_and_glove_files_give_the_same_model(data, tmp_path):
    glove = Path(write_vectors(tmp_path / "glove.txt", width=7))
    word2vec = tmp_path / "word2vec.txt"
    word2vec.write_bytes(b"\xef\xbb\xbf22 7\r\n" + glove.read_bytes().replace(b"\n", b" \r\n"))
    tables = [
        fit("glove-average", data, tmp_path / "m", vectors=[str(file)]).model.weights["table"]
        for file in (glove, word2vec)
    ]
    np.testing.assert_array_equal(*tables)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"the 0.1 0.2\npage 0.1\n", "'page' is not followed by 2 numbers"),
        (b"the cat sat\n", "not a GloVe or word2vec"),
        (b"3 2\nthe \xff\xfe\x00", "not UTF-8"),
        (b"", "no word vectors"),
        (b"1 0.5 0.5\n", "none of the words"),
    ],
)
def test_bad_vectors_are_refused(content, message, data, tmp_path):
    (tmp_path / "vectors").write_bytes(content)
    with pytest.raises(ModelError, match=message):
        fit("glove-average", data, tmp_path / "m", vectors=[str(tmp_path / "vectors")])


@pytest.mark.parametrize(
    ("recipe", "options", "message"),
    [
        ("lstm", {}, "no recipe 'lstm'"),
        ("cnn", {"settings": ["epoch=2"]}, "nearest is epochs"),
        ("cnn", {"settings": ["dropout=1.5"]}, "below 1"),
        ("cnn", {"settings": ["epochs=nan"]}, "whole number"),
        ("cnn", {"settings": ["pooling=mean"]}, "one of max, last"),
        ("cnn", {"base": "linear"}, "not made by a recipe like cnn"),
        ("default", {"base": "default", "settings": ["hidden=3"]}, "cannot change the shape"),
        ("glove-average", {}, "give --vectors"),
        ("char-lstm", {"vectors": ["glove.txt"]}, "cannot take word vectors"),
        ("cnn", {"base": "cnn", "vectors": ["glove.txt"]}, "cannot take word vectors"),
        ("default", {"teacher": "bilsmt"}, "no model 'bilsmt'"),
        ("cnn", {"folds": 500}, "too few"),
        ("linear", {"resume": True}, "nothing to resume"),
        ("linear", {"device": "cuda:99"}, "not available"),
    ],
)
def test_a_wrong_request_is_refused(recipe, options, message, data, tmp_path):
    with pytest.raises(ModelError, match=message):
        fit(recipe, data, tmp_path / "m", **options)
    assert list(tmp_path.iterdir()) == [data]


@pytest.mark.parametrize(
    ("header", "rows", "message"),
    [
        (("comment_text", "toxic"), [("a", 0), ("b", 0)], "every known toxic label is 0"),
        (("comment_text", "score"), [("a", 0), ("b", 1)], "no label column"),
        (("words", "toxic"), [("a", 0), ("b", 1)], "no comment_text column"),
        (("comment_text", "toxic"), [("a", 0), ("b", 1)], "too few"),
        (("comment_text", "toxic", "weight"), [("a", 0, 0), ("b", 1, 0)], "a weight of 0"),
    ],
)
def test_unusable_data_is_refused(header, rows, message, tmp_path):
    with pytest.raises(ModelError, match=message):
        fit("linear", write_csv(tmp_path / "data.csv", rows, header), tmp_path / "m")
    assert [path.name for path in tmp_path.iterdir()] == ["data.csv"]
