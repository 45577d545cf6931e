"""Any dump as labelled comments."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy import nan

from douse.models.data.labelled import read_labelled
from douse.models.scorer import ModelError
from douse.schemas.errors import UserError
from douse.workers.cli.main import main
from douse.workers.offline.dumps.sheets import read_dump_sheet
from support.dump_files import WRITERS, comments, dump_bytes, wordpress

WITHOUT_ATTACK = str(Path(__file__).parents[3] / "models/released/format-1-linear")


@pytest.fixture
def sheet_of(tmp_path):
    def sheet_of(contents, **fields):
        path = tmp_path / "labelled"
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return read_dump_sheet(path, fields)

    return sheet_of


def ruling(number, text, decision, **labels):
    row = {"id": str(number), "text": text, "community": None, "created_at": "2024-03-10T10:00:00Z"}
    return json.dumps(row | {"decision": decision, **labels}) + "\n"


@pytest.mark.parametrize("kind", WRITERS)
def test_every_format_gives_its_texts_as_they_are_scored(sheet_of, kind):
    sheet = sheet_of(dump_bytes(kind, comments(10)))
    assert sheet.texts() == [comment.text for comment in comments(10)]
    assert sheet.ids() == [comment.id for comment in comments(10)]


def test_the_desks_export_as_it_is(sheet_of):
    rulings = [
        ruling(1, "> you idiot\nBe civil", "pardon"),
        *[ruling(2, "rude", "uphold")] * 1500,
        ruling(3, "I will hurt you", "uphold", threat=1),
        ruling(4, "damn", "uphold", obscene=1),
    ]
    data = read_labelled([sheet_of("".join(rulings))])
    assert (data.labels, data.texts[0]) == (("threat", "attack"), "Be civil")
    np.testing.assert_equal(data.targets[[0, 1, -2, -1]], [[0, 0], [nan, 1], [1, 1], [nan, 1]])


def test_a_label_wins_over_the_decision_that_stands_in_for_it(sheet_of):
    sheet = sheet_of("text,toxic,isApproved\na,0,no\nb,,no\nc,,yes\nd,,\n", decision="isApproved")
    data = read_labelled([sheet], decisions_as="toxic")
    assert (data.labels, data.targets.tolist()) == (("toxic",), [[0], [1], [0]])


def test_wordpress_with_its_moderation(sheet_of):
    export = wordpress(
        {"content": "<blockquote>idiot</blockquote>Be <b>civil</b>", "approved": 1},
        {"content": "idiot", "approved": "trash"},
        {"content": "waiting", "approved": 0},
        {"content": "linked", "approved": 1, "type": "pingback"},
    )
    data = read_labelled([sheet_of(export, decision="comment_approved")])
    assert (data.texts, data.target("attack").tolist()) == (["Be civil", "idiot"], [0, 1])


def test_a_label_can_be_named_or_left_out(sheet_of):
    data = read_labelled([sheet_of("text,rude,IsThreat\na,1,0\n", insult="rude", threat="")])
    assert (data.labels, data.targets.tolist()) == (("insult",), [[1]])


def test_impermium_is_unescaped_once(sheet_of):
    sheet = sheet_of('Insult,Date,Comment\n1,,"""""so\\xa0rude"""""\n')
    assert sheet.texts() == ['"so\xa0rude"']


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("text,toxic\n,1\n,0\n", "is empty, in the column 'text'"),
        ("text,decision\na,kept\nb,maybe\n", "line 3: decision is 'maybe', but it must be removed"),
        ("text,status\na,kept\n", "as in decision=COLUMN; its columns are 'text', 'status'$"),
        ('{"answers": [{"text": "a", "toxic": 1}]}', "pass --rows"),
    ],
)
def test_a_mistake_is_named(sheet_of, contents, message):
    with pytest.raises((UserError, ModelError), match=message):
        read_labelled([sheet_of(contents)])


@pytest.mark.parametrize(
    ("base", "label"), [("linear", "attack"), (WITHOUT_ATTACK, "insult")], ids=["attack", "insult"]
)
def test_a_model_is_fine_tuned_on_the_desks_export(tmp_path, monkeypatch, base, label):
    rulings = [ruling(n, f"you are a grobnik {n}", "uphold") for n in range(150)]
    rulings += [ruling(n, f"you are a gardener {n}", "pardon") for n in range(150, 300)]
    rulings += [ruling(300, "I will hurt you", "uphold", insult=1)]
    (tmp_path / "rulings.jsonl").write_text("".join(rulings))
    monkeypatch.chdir(tmp_path)
    arguments = ["train", "linear", "rulings.jsonl", "--from", base, "-o", "ours"]
    monkeypatch.setattr(sys, "argv", ["douse", *arguments])
    with pytest.raises(SystemExit, match="0"):
        main()
    record = json.loads((tmp_path / "ours/model.json").read_text())
    assert record["data"][0]["rows"] == 301
    assert record["metrics"]["auc_by_label"][label] == 1
