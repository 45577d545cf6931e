import json
import sys
from pathlib import Path

import pytest
from matplotlib.image import imread

from douse.workers.cli.main import main

LABELLED = """id,comment_text,toxic,insult,identity
a,"You are a stupid idiot, shut up",1,1,[red]women\x1b[2J
b,Thanks for the helpful article,0,0,[red]women\x1b[2J
c,What a fucking moron you are,1,1,men
d,I have added a source to the table,0,0,men
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data.csv").write_text(LABELLED)
    (tmp_path / "old.csv").write_text("id,toxic\nd,0.1\nc,0.4\nb,0.6\na,0.9\nz,0\n")

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["douse", "evaluate", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_:
            main()
        return exit_.value.code, *capsys.readouterr()

    return run


def test_a_model_is_compared_with_stored_scores(run):
    code, out, _ = run("data.csv", "--model", "linear", "--scores", "old.csv", "--json")
    old, linear = json.loads(out)["models"]
    assert code == 0
    assert old["labels"]["toxic"]["auc"]["value"] == 0.75
    assert old["labels"]["toxic"]["false_positive_rate"]["value"] == 0.5
    assert linear["name"].startswith("linear@")
    assert list(linear["labels"]) == ["toxic", "insult"]
    assert linear["difference"]["labels"]["toxic"]["auc"]["value"] == 0.25


def test_verdicts_serve_as_stored_scores(run, tmp_path):
    scores = {"a": 0.9, "b": 0.2, "c": 0.3, "d": 0.1}
    verdicts = [json.dumps({"id": id_, "scores": {"toxic": s}}) for id_, s in scores.items()]
    (tmp_path / "out.jsonl").write_text("\n".join(verdicts))
    _, out, _ = run("data.csv", "--scores", "out.jsonl", "--threshold", "0.3", "--json")
    assert json.loads(out)["models"][0]["labels"]["toxic"]["f1"]["value"] == 1


def test_tables_show_group_names_as_text(run):
    _, out, _ = run("data.csv", "--scores", "old.csv")
    assert "0.7500" in out
    assert "[red]women?[2J" in out
    assert "\x1b" not in out


def test_plots(run, tmp_path):
    code, _, _ = run("data.csv", "--scores", "old.csv", "--model", "fast", "--plots", "a/b")
    pictures = sorted((tmp_path / "a/b").iterdir())
    assert code == 0
    assert [picture.stem for picture in pictures] == [
        *("calibration", "label-correlation", "label-counts", "loss", "precision-recall", "roc")
    ]
    assert all(imread(picture).std() > 0.05 for picture in pictures)


def test_marked_spans_measure_the_explanations(run, tmp_path):
    (tmp_path / "spans.csv").write_text('spans,text\n"[9, 10, 11, 12, 13]",The same idiot\n')
    _, out, _ = run("spans.csv", "--model", "linear", "--json")
    assert json.loads(out)["models"][0]["span_f1"]["value"] == 1


@pytest.mark.parametrize(
    ("scores", "options", "message"),
    [
        ("id,toxic\na,1\n", [], "no scores for 3 of the 4 labelled rows, such as id 'b'"),
        ("id,toxic\na,1\na,1\n", [], "repeats an id"),
        ("id,toxic\na,1\nb,\nc,1\nd,1\n", [], "line 3: toxic is '', but a score must be"),
        ("id,threat\na,1\nb,1\nc,1\nd,1\n", [], "scores threat, but the data has toxic, insult"),
        ("id,score\na,1\n", [], "needs an id column and a column of scores"),
        ("", ["--by", "forum"], "--by forum: the columns are 'id', "),
        ("", ["--threshold", "nan"], "from 0 to 1"),
    ],
)
def test_a_mistake_gets_one_line(run, tmp_path, scores, options, message):
    (tmp_path / "bad.csv").write_text(scores)
    code, out, err = run("data.csv", "--scores", "bad.csv", *options)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_toxic_berts_stored_scores_give_its_known_figure(run, data_dir):
    stored = data_dir / "toxic-bert/jigsaw-test.csv.xz"
    _, out, _ = run(data_dir / "jigsaw/test.csv.xz", "--scores", stored, "--json")
    assert json.loads(out)["models"][0]["mean"]["auc"]["value"] == pytest.approx(0.9871, abs=5e-5)


def test_labels_named_like_is_toxic(run):
    labelled = Path(__file__).parents[1] / "offline/dumps/cases/is-toxic-labels.csv"
    _, out, _ = run(labelled, "--model", "linear", "--json")
    labels = json.loads(out)["models"][0]["labels"]
    assert (list(labels), labels["toxic"]["auc"]["value"]) == (["toxic", "threat"], 1)


@pytest.mark.parametrize(
    ("judge", "label", "auc"),
    [(["--model", "linear"], "attack", 1), (["--scores", "old.csv"], "toxic", 0.75)],
)
def test_decisions_measure_attack_where_the_model_has_it(run, tmp_path, judge, label, auc):
    decided = LABELLED.replace("comment_text,toxic,insult", "post,gone,x").replace(
        "You", "Café: you"
    )
    (tmp_path / "decided.csv").write_bytes(decided.encode("cp1252"))
    fields = ["--field", "text=post", "--field", "decision=gone", "--encoding", "cp1252"]
    _, out, _ = run("decided.csv", *fields, *judge, "--json")
    labels = json.loads(out)["models"][0]["labels"]
    assert {name: each["auc"]["value"] for name, each in labels.items()} == {label: auc}
