import csv
import json
import os
import re
import shutil
from collections import Counter

import pytest
from typer.testing import CliRunner

from douse.workers.cli.main import application
from douse.workers.offline.replay.files import Files
from support.replays import community, read_lines, refusal, replayed, write_word_model

ROWS = community(4000, authors=400)
DECIDED = ("--field", "decision=moderator")


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    return replayed(tmp_path_factory.mktemp("labelled"), ROWS, output="out.csv")


@pytest.fixture(scope="module")
def decided(tmp_path_factory):
    return replayed(tmp_path_factory.mktemp("decided"), ROWS, *DECIDED)


@pytest.fixture
def tune(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, env=None):
        env = {name: None for name in os.environ if name.startswith("DOUSE_")} | (env or {})
        arguments = ["tune", *map(str, arguments), "--json"]
        done = CliRunner().invoke(application("tune"), arguments, env=env, catch_exceptions=False)
        return json.loads(done.stdout)

    return run


def as_promised(folder, env, promise):
    """Replays under `env`, checks the promised counts, and returns the verdicts."""
    output = replayed(folder, ROWS, *DECIDED, env=env)
    verdicts, escalations = read_lines(output), read_lines(Files.beside(output).escalations)
    assert Counter(v["action"] for v in verdicts) == Counter(promise["after"]["actions"])
    assert Counter(e["new_level"] for e in escalations) == Counter(promise["after"]["escalations"])
    return verdicts


def assert_figures(rule, flagged, positive):
    caught = sum(f and p for f, p in zip(flagged, positive, strict=True))
    assert rule["figures"]["precision"]["value"] == caught / sum(flagged)
    assert rule["figures"]["recall"]["value"] == caught / sum(positive)


def test_the_printed_lines_are_an_env_file_that_gives_the_promised_figures(
    douse, tune, labelled, tmp_path
):
    goals = ("--block", "precision=95%", "--review", "recall=90%")
    run, promise = douse("tune", labelled, *goals), tune(labelled, *goals)
    (tmp_path / ".env").write_text("DOUSE_THREADS=1" + run.stdout)
    assert f"DOUSE_MODEL={labelled.parent / 'words'}\n" in run.stdout
    verdicts = as_promised(tmp_path, {}, promise)

    block, threat, review, _ = promise["rules"]
    for rule, applies in [(block, {"block.toxic"}), (review, {"block.toxic", "review.toxic"})]:
        flagged = [any(r["rule"] in applies for r in v["reasons"]) for v in verdicts]
        assert_figures(rule, flagged, [row["toxic"] for row in ROWS])
    assert block["figures"]["precision"]["value"] >= 0.95
    assert review["figures"]["recall"]["value"] >= 0.9
    assert "DOUSE_BLOCK__THREAT=off" in run.stdout and "no threshold gives" in threat["warning"]
    assert f"Warning: threat has only {threat['positives']} positives" in run.stderr


def test_a_label_with_too_few_positives_keeps_its_threshold(tune, tmp_path):
    promise = tune(replayed(tmp_path, ROWS[:600]), "--review", "f1")
    assert "DOUSE_REVIEW__TOXIC" in promise["variables"]
    assert "DOUSE_REVIEW__THREAT" not in promise["variables"]
    assert "too few to choose from" in promise["rules"][1]["warning"]


def test_moderators_decisions_measure_whole_verdicts(tune, decided, tmp_path):
    promise = tune(decided, "--block", "precision=90%", "--review", "f1")
    verdicts = as_promised(tmp_path, promise["variables"], promise)
    removed = [row["moderator"] == "removed" for row in ROWS]
    block, review = promise["rules"]
    assert_figures(block, [v["action"] == "block" for v in verdicts], removed)
    assert_figures(review, [v["action"] != "allow" for v in verdicts], removed)


@pytest.mark.parametrize(
    "env",
    [
        {},
        {"DOUSE_COMMUNITIES__GAMES__REVIEW__TOXIC": "0.8", "DOUSE_REVIEW__THREAT": "off"},
        {"DOUSE_ESCALATION__REVIEW_WEIGHT": "1"},
    ],
)
def test_a_budget_is_nearly_filled_and_never_overrun(tune, decided, tmp_path, env):
    promise = tune(decided, "--review", "budget=8%", env=env)
    as_promised(tmp_path, env | promise["variables"], promise)
    assert 0.07 * len(ROWS) < promise["after"]["actions"]["review"] <= 0.08 * len(ROWS)
    assert not env.keys() & promise["variables"].keys()


def test_what_if_tells_what_a_second_replay_would_change(douse, tune, decided, tmp_path):
    proposed = {"DOUSE_BLOCK__TOXIC": "0.6", "DOUSE_ESCALATION__HOLD": "4"}
    (tmp_path / "new.env").write_text("".join(f"{k}={v}\r\n" for k, v in proposed.items()))
    promise = tune(decided, "--what-if", "new.env")
    pairs = zip(read_lines(decided), as_promised(tmp_path, proposed, promise), strict=True)
    changed = {a["id"]: (a["action"], b["action"]) for a, b in pairs if a["action"] != b["action"]}
    assert {(m["from"], m["to"]): m["comments"] for m in promise["moves"]} == Counter(
        changed.values()
    )
    for move in promise["moves"]:
        assert {changed[e["id"]] for e in move["examples"]} == {(move["from"], move["to"])}
    assert promise["authors_changed"] > 0
    assert tune(tmp_path / "out.jsonl", "--against", decided) == promise
    assert f"{len(changed)} of 4,000 verdicts" in douse("tune", decided, "--what-if=new.env").stdout


def test_two_models_are_compared_only_on_the_same_comments(douse, tune, labelled, tmp_path):
    write_word_model(tmp_path / "words", strength=1.5)
    change = tune(replayed(tmp_path, ROWS, output="new.parquet"), "--against", labelled)
    assert change["before"]["model"] != change["after"]["model"]
    assert change["after"]["actions"]["block"] > change["before"]["actions"]["block"]
    other = replayed(tmp_path, ROWS[::-1], output="other.jsonl")
    assert "not replays of the same" in refusal(douse("tune", other, "--against", labelled))


def test_users_text_stays_text_in_a_terminal(douse, tmp_path):
    trick = "\x1b[2J[/bold]"
    rows = [{"id": f"{n}{trick}", "author": trick, "text": f"idiot {trick}"} for n in range(3)]
    output = replayed(tmp_path, rows)
    (tmp_path / "off.env").write_text("DOUSE_BLOCK__TOXIC=off")
    printed = douse("tune", output, "--what-if", "off.env").stdout
    assert "[/bold]: warn to none" in printed and "\x1b" not in printed
    assert "needs labels" in refusal(douse("tune", output, "--review", "f1"))


def test_a_damaged_or_newer_output_is_refused(douse, decided, tmp_path):
    files = Files.beside(tmp_path / "out.jsonl")
    whole, summary = decided.read_bytes(), Files.beside(decided).summary

    def cause():
        return refusal(douse("tune", files.verdicts, "--review", "budget=5%"))

    files.verdicts.write_bytes(whole[: whole.index(b"\n") + 1])
    assert "summary.json is missing" in cause()
    shutil.copy(summary, files.summary)
    assert "does not have the 4,000 rows" in cause()
    files.verdicts.write_bytes(whole[:-20])
    assert "is not as `douse replay` wrote it" in cause()
    files.summary.write_text(summary.read_text().replace('"format": 1', '"format": 2'))
    assert "newer douse" in cause()


@pytest.mark.parametrize("goal", ["budget=20%", "f1"])
def test_a_label_that_was_watched_more_closely_still_is(tune, decided, tmp_path, goal):
    promise = tune(decided, "--review", goal, env={"DOUSE_REVIEW__THREAT": "0.2"})
    odds = {label: t / (1 - t) for label, t in promise["rules"][0]["thresholds"].items()}
    assert odds["threat"] == pytest.approx(odds["toxic"] / 4, rel=0.01)
    verdicts = as_promised(tmp_path, promise["variables"], promise)
    if goal == "f1":
        removed = [row["moderator"] == "removed" for row in ROWS]
        assert_figures(promise["rules"][0], [v["action"] != "allow" for v in verdicts], removed)


def test_a_budget_of_a_handful_of_comments_is_warned_of(tune, decided):
    [rule] = tune(decided, "--block", "budget=0.2%")["rules"]
    assert "is 8 of these comments, too few" in rule["warning"]


def save_again(source, path, change):
    """As a spreadsheet does in a country with decimal commas."""
    with source.open(newline="") as file:
        rows = list(csv.reader(file))
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        cells = ([re.sub(r"^(\d)\.(\d+)$", r"\1,\2", cell) for cell in row] for row in rows)
        csv.writer(file, delimiter=";").writerows(change(list(cells)))
    shutil.copy(Files.beside(source).summary, Files.beside(path).summary)
    return path


def test_a_csv_that_a_spreadsheet_saved_again_tunes_the_same(tune, labelled, tmp_path):
    def tidy(rows):
        rows[0] = [name.title() for name in rows[0]]
        return [["Our replay"], [], *(["note", *row] for row in rows), [""] * 5]

    goals = ("--block", "f1", "--review", "budget=8%")
    assert tune(save_again(labelled, tmp_path / "out.csv", tidy), *goals) == tune(labelled, *goals)


@pytest.mark.parametrize(
    ("column", "cell", "cause"),
    [
        ("author_id", "1,23457E+17", "author_id: it was rounded"),
        ("score_toxic", "#VALUE!", "score_toxic: "),
        ("created_at", "1/2/24 10:30", "created_at: "),
    ],
)
def test_what_a_spreadsheet_lost_is_named(douse, labelled, tmp_path, column, cell, cause):
    def spoil(rows):
        rows[9][rows[0].index(column)] = cell
        return rows

    path = save_again(labelled, tmp_path / "out.csv", spoil)
    assert cause in refusal(douse("tune", path, "--review", "f1"))
