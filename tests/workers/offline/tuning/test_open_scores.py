import csv
import json

import pytest

from support.replays import community, refusal, replayed, write_lines, write_word_model

ROWS = community(1500)
GOALS = ("--block", "precision=90%", "--review", "f1", "--json")


@pytest.fixture
def tune(douse, tmp_path):
    model = write_word_model(tmp_path / "words")
    return lambda *options, **env: douse("tune", *options, env={"DOUSE_MODEL": model, **env})


def test_the_desks_export_is_tuned_as_its_replay_would_be(tune, tmp_path):
    rulings = [
        {name: row[name] for name in ("id", "text", "community", "created_at")}
        | ({"decision": "pardon"} if row["moderator"] == "kept" else {"decision": "uphold"})
        | ({"threat": 1} if row["threat"] else {})
        for row in ROWS
    ]
    output = replayed(tmp_path, rulings, "--field", "decision=decision")
    before = set(tmp_path.iterdir())
    run = tune("dump.jsonl", *GOALS, DOUSE_FIELDS__TEXT="post.body")
    assert "1,500 scored" in run.stderr and set(tmp_path.iterdir()) == before
    assert json.loads(run.stdout) == json.loads(tune(output, *GOALS).stdout)
    [block, _] = json.loads(run.stdout)["rules"]
    assert block["measured_on"] == "decision"
    assert block["positives"] == sum(row["decision"] == "uphold" for row in rulings)


def test_a_folder_of_labelled_files(tune, tmp_path):
    (tmp_path / "days").mkdir()
    for day in (0, 1):
        (tmp_path / "days" / f"{day}.json").write_text(json.dumps(ROWS[day::2]))
    assert "1,500 scored" in tune("days", "--field", "decision=moderator", *GOALS).stderr


def test_any_decision_column_can_be_named_and_label_columns_need_no_naming(tune, tmp_path):
    with (tmp_path / "dump.csv").open("w", newline="") as file:
        csv.writer(file).writerows([ROWS[0], *map(dict.values, ROWS)])
    named = tune("dump.csv", "--field", "decision=moderator", "--report", "r.html", *GOALS)
    assert {rule["measured_on"] for rule in json.loads(named.stdout)["rules"]} == {"decision"}
    assert "dump.csv" in (tmp_path / "r.html").read_text()
    plain = json.loads(tune("dump.csv", *GOALS).stdout)
    assert {rule["measured_on"] for rule in plain["rules"]} == {"toxic", "threat"}


def test_a_mistake_is_refused(tune, tmp_path):
    dump = write_lines(tmp_path / "dump.jsonl", [{"text": "hello", "status": "kept"}])
    assert "--field decision=COLUMN" in refusal(tune(dump, *GOALS))
    assert "no column 'state'" in refusal(tune(dump, "--field", "decision=state", *GOALS))
    labelled = (dump, "--field", "decision=status")
    assert "is also an input" in refusal(tune(*labelled, "--report", dump, "--force"))
    assert "scored" not in tune(*labelled, "--review", "f0").stderr
