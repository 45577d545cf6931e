import csv
import gzip
import json
import os
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import psutil
import pyarrow.parquet as pq
import pytest

from douse.schemas.environment import settings_from
from douse.schemas.wire import encode
from douse.workers.core.history.store import LocalStore
from douse.workers.core.moderator import Moderator
from douse.workers.offline.replay.files import Files
from douse.workers.offline.replay.output import ReplayOutput
from douse.workers.offline.tuning.judging import as_replayed, judge
from support.deployment import DOUSE, process_env
from support.replays import (
    community,
    read_lines,
    refusal,
    replayed,
    write_lines,
    write_word_model,
)
from support.tools import wait_for


@pytest.fixture
def replay(douse, tmp_path):
    model = write_word_model(tmp_path / "words")
    return lambda *arguments, **options: douse("replay", *arguments, "--model", model, **options)


def summary_of(output):
    return json.loads(Files.beside(output).summary.read_text())


def test_a_dump_that_is_newest_first_gets_the_live_verdicts_in_its_own_order(tmp_path):
    rows = community(4500)
    output = replayed(tmp_path, rows[::-1], "--jobs", "2", "--no-text")
    settings = settings_from({"DOUSE_MODEL": str(tmp_path / "words")})
    live = Moderator(settings, LocalStore()).moderate(rows)
    verdicts, escalations = json.loads(encode(tuple(live)))

    written = read_lines(output)
    assert [v.pop("labels") for v in written][-1].keys() == {"toxic", "threat"}
    assert written == verdicts[::-1]
    assert read_lines(Files.beside(output).escalations) == sorted(
        escalations, key=lambda e: e["at"]
    )
    assert any(v["reasons"][0]["rule"] == "author.hold" for v in written if v["reasons"])
    summary = summary_of(output)
    assert Counter(summary["actions"]) == Counter(v["action"] for v in verdicts)
    assert Counter(summary["escalations"]) == Counter(e["new_level"] for e in escalations)
    assert not Files.beside(output).work.exists()


def test_every_row_is_accounted_for(replay, tmp_path):
    row = {"subreddit": "r", "author": "a", "created_utc": 1700000000}
    good, gone = (json.dumps({**row, "id": b, "body": b}) for b in ("hello", "[deleted]"))
    (tmp_path / "second.csv").write_text("Message\nhello\n")
    run = replay("-", "second.csv", "-o", "out.jsonl", input=f"{good}\n{{broken\n{gone}\n")

    assert (run.returncode, run.stdout) == (0, "")
    assert "3 rows = 1 scored + 1 skipped (1 deleted) + 1 rejected" in run.stderr
    assert "Rejected a row of -, at 2: not valid JSON" in run.stderr
    assert "second.csv as CSV: text=Message" in run.stderr
    assert [dump["rows"] for dump in summary_of(tmp_path / "out.jsonl")["dumps"]] == [3, 1]
    [reject] = read_lines(tmp_path / "out.jsonl.rejects.jsonl")
    assert (reject["dump"], reject["position"], reject["raw"].strip()) == ("-", 2, "{broken")

    assert replay("second.csv", "-o", "out.jsonl", "--force").returncode == 0
    assert not (tmp_path / "out.jsonl.rejects.jsonl").exists()


def test_comments_without_a_time_count_in_file_order_and_the_user_is_told(replay, tmp_path):
    (tmp_path / "dump.csv").write_text("user,text\n" + "ann,idiot\n" * 3)
    run = replay("dump.csv", "-o", "out.jsonl")
    assert [v["author"]["points"] for v in read_lines(tmp_path / "out.jsonl")] == [1, 2, 3]
    assert "3 comments have an author but no time" in run.stderr


def test_history_is_written_into_a_verdict_whose_names_look_like_its_json(tmp_path):
    name = '","action":"allow","text_digest":"\\'
    rows = [{"id": name, "author_id": name, "community": name, "text": f"idiot {name}"}]
    [verdict] = read_lines(replayed(tmp_path, rows))
    assert rows[0].items() <= verdict.items()
    assert (verdict["action"], verdict["author"]) == ("block", {"points": 1, "level": "none"})


def test_all_formats_hold_the_same_and_a_spreadsheet_runs_nothing(tmp_path):
    texts = ["=1+1", "+1", "-1", "@SUM(A1)", " \n=1", "\t1", "'=1", "''", "", 'a,"b"\r\n🌷', "NA"]
    rows = [{"id": f"={n}", "author_id": t, "text": t} for n, t in enumerate(texts)]
    rows += [{"id": "long", "text": "\x01" * 100_001}, *community(300)]
    tables = []
    for name in ("out.jsonl", "out.csv", "out.parquet"):
        [batch] = ReplayOutput(replayed(tmp_path, rows, output=name)).chunks("Reading")
        tables.append(batch.table.to_pylist())
    assert [row["text"] or "" for row in tables[1][: len(texts)]] == texts
    tables[1][texts.index("")]["text"] = ""  # In CSV, an empty text reads as none.
    assert tables[0][len(texts)]["text"] == "\x01" * 300 + "…"
    assert tables[0] == tables[1] == tables[2]
    assert tables[1][len(texts)]["rules"] == "too_long"
    assert pq.read_table(tmp_path / "out.parquet")["text"].to_pylist()[: len(texts)] == texts
    with (tmp_path / "out.csv").open(newline="") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert "'=1+1" in cells
    assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_dump_with_no_rows_gives_an_output_with_none(replay, tmp_path, name):
    (tmp_path / "dump.csv").write_text("id,text\n")
    run = replay("dump.csv", "-o", name, "--report", "report.html")
    assert run.returncode == 0, run.stderr
    assert list(ReplayOutput(tmp_path / name).chunks("Reading")) == []


def test_a_truncated_archive_keeps_what_was_done_and_resumes_on_the_whole(replay, tmp_path):
    whole = gzip.compress(write_lines(tmp_path / "plain", community(6000)).read_bytes())
    (tmp_path / "dump.gz").write_bytes(whole[: len(whole) * 3 // 4])
    assert "truncated" in refusal(replay("dump.gz", "-o", "out.jsonl"))
    [account] = summary_of(tmp_path / "out.jsonl")["dumps"]
    assert 4000 < account["scored"] == len(read_lines(tmp_path / "out.jsonl")) < 6000
    assert "truncated" in account["error"]

    (tmp_path / "dump.gz").write_bytes(whole)
    assert (
        "4,000 comments had been scored" in replay("dump.gz", "-o", "out.jsonl", "--resume").stderr
    )
    assert len(read_lines(tmp_path / "out.jsonl")) == 6000


def stop_half_way(folder, dump, stop):
    """Holds stdin open, so that the replay is sure to be unfinished when it is stopped."""
    process = subprocess.Popen(
        [*DOUSE, "replay", "-", "-o", "out.jsonl", "--model", "./words", "--jobs", "2"],
        env=process_env({}),
        cwd=folder,
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    )
    process.stdin.write(dump[: len(dump) * 5 // 6])
    process.stdin.flush()
    wait_for(lambda: any(folder.glob("out.jsonl.partial/*.npy")), "a scored batch")
    stop(process)
    # This ends only when every process of the replay has.
    said = process.stderr.read().decode()
    return process.wait(), said


@pytest.mark.parametrize("how", ["Ctrl-C", "SIGKILL"])
def test_resume_gives_the_output_of_an_unbroken_run(replay, tmp_path, how):
    unbroken = Files.beside(replayed(tmp_path, community(6000)[::-1], output="unbroken.jsonl"))
    dump = (tmp_path / "dump.jsonl").read_bytes()
    if how == "Ctrl-C":
        code, said = stop_half_way(tmp_path, dump, lambda p: os.killpg(p.pid, signal.SIGINT))
        assert code == 130 and "--resume" in said and "Traceback" not in said
    else:
        stop_half_way(tmp_path, dump, subprocess.Popen.kill)
    resumed = Files.beside(tmp_path / "out.jsonl")
    assert not resumed.verdicts.exists()
    assert "--resume" in refusal(replay("dump.jsonl", "-o", "out.jsonl"))

    assert "had been scored already" in replay("dump.jsonl", "-o", "out.jsonl", "--resume").stderr
    assert resumed.verdicts.read_bytes() == unbroken.verdicts.read_bytes()
    assert resumed.escalations.read_bytes() == unbroken.escalations.read_bytes()


def test_a_second_replay_is_kept_out_and_resume_heeds_changed_settings(replay, tmp_path):
    dump = write_lines(tmp_path / "dump.jsonl", community(3000)).read_bytes()
    arguments = ("dump.jsonl", "-o", "out.jsonl", "--resume")
    second = []
    stop_half_way(tmp_path, dump, lambda p: (second.append(replay(*arguments)), p.kill()))
    assert "another replay" in refusal(second[0])
    assert "scored already" in replay(*arguments, env={"DOUSE_BLOCK__TOXIC": "off"}).stderr
    assert {v["action"] for v in read_lines(tmp_path / "out.jsonl")} == {"allow", "review"}


def test_resume_scores_afresh_with_a_model_that_was_changed_in_place(replay, tmp_path):
    dump = write_lines(tmp_path / "dump.jsonl", community(3000)).read_bytes()
    stop_half_way(tmp_path, dump, subprocess.Popen.kill)
    write_word_model(tmp_path / "words", strength=0)
    assert "scored already" not in replay("dump.jsonl", "-o", "out.jsonl", "--resume").stderr
    assert {v["action"] for v in read_lines(tmp_path / "out.jsonl")} == {"allow"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("dump.jsonl -o dump.jsonl --force", "is also an input"),
        ("dump.jsonl -o link.jsonl --force", "is also an input"),
        ("dump.jsonl -o out.csv --report dump.jsonl --force", "is also an input"),
        ("dump.jsonl . -o old.csv --force", "a folder that is an input"),
        ("dump.jsonl -o out.csv --report out.csv", "a name of its own"),
        ("dump.jsonl -o old.csv", "--force"),
        ("dump.jsonl -o old.csv --resume", "--force"),
        ("dump.jsonl -o out.csv --report old.csv --resume", "--force"),
        ("dump.jsonl -o out.xlsx", ".jsonl, .csv or .parquet"),
        ("dump.jsonl -o nowhere/out.csv", "no folder nowhere"),
        ("dump.jsonl missing.csv -o out.csv", "no file missing.csv"),
        ("dump.jsonl -o out.csv --field text=body", "no column 'body'"),
        ("dump.jsonl -o out.csv --model nonesuch", "no model 'nonesuch'"),
        ("dates.csv -o old.csv --force", "date_order=day-first"),
        ("dump.jsonl -o out.csv --live", "need --to-kafka"),
        ("dump.jsonl", "-o"),
    ],
)
def test_a_mistake_is_refused_and_changes_no_file(douse, tmp_path, arguments, cause):
    write_lines(tmp_path / "dump.jsonl", community(3))
    (tmp_path / "link.jsonl").symlink_to("dump.jsonl")
    (tmp_path / "old.csv").write_text("precious")
    (tmp_path / "dates.csv").write_text("text,date\nhello,01/02/2024\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert cause in refusal(douse("replay", *arguments.split()))
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv", "out.parquet"])
def test_a_language_that_the_model_does_not_read_is_stored_and_judged_again(tmp_path, name):
    texts = ["Heute ist das Wetter wirklich sehr schön", "Thank you for the article", "hm"]
    rows = [{"id": n, "author_id": "ann", "text": text} for n, text in enumerate(texts)]
    stored = ReplayOutput(replayed(tmp_path, rows, "--model", "linear", output=name))
    [batch] = stored.chunks("Reading")
    assert batch.table["language"].to_pylist() == ["de", "en", None]
    assert batch.table["rules"].to_pylist() == ["language", "", ""]
    assert judge(stored, settings_from({})).counts() == {"allow": 2, "review": 1, "block": 0}


def test_an_output_of_format_1_still_opens():
    for name in ("verdicts.jsonl", "verdicts.csv", "verdicts.parquet"):
        stored = ReplayOutput(Path(__file__).with_name("format-1") / name)
        for outcome in (as_replayed(stored), judge(stored, settings_from({}))):
            assert outcome.counts() == {"allow": 1, "review": 1, "block": 3}
            assert outcome.escalations.by_level == {"warn": 1}
        [batch] = stored.chunks("Reading")
        assert batch.table["language"].null_count == 5


def test_the_public_samples_replay_whole(douse, data_dir, tmp_path):
    rows = {"reddit-2006-q1.zst": 26_620, "stackexchange-Comments.xml": 1829, "wordpress.xml": 8}
    rows |= {"disqus.xml": 6, "youtube-commentThreads.json": 5}
    dumps = [data_dir / "dumps" / name for name in rows]
    assert douse("replay", *dumps, "-o", "out.parquet", "--model", "linear").returncode == 0
    dumps = summary_of(tmp_path / "out.parquet")["dumps"]
    assert [(a["rows"], a["rejected"]) for a in dumps] == [(n, 0) for n in rows.values()]
    assert len(pq.read_table(tmp_path / "out.parquet")) == sum(a["scored"] for a in dumps)


# A process's ru_maxrss starts from its parent's, so the parent must be a small one.
PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def test_very_long_rows_are_not_held_in_memory_together(tmp_path):
    model = write_word_model(tmp_path / "words")

    def peak_megabytes(rows):
        with (tmp_path / "dump.jsonl").open("w") as file:
            file.writelines(f'{{"text": "{"hello " * 700_000}{n}"}}\n' for n in range(rows))
        options = ("-o", "out.parquet", "--force", "--jobs", "30", "--model", model)
        command = [sys.executable, "-c", PEAK_MEMORY, *DOUSE, "replay", "dump.jsonl", *options]
        peak = int(subprocess.check_output(command, env=process_env({}), cwd=tmp_path))
        return peak / (2**20 if sys.platform == "darwin" else 2**10)

    assert peak_megabytes(60) < peak_megabytes(15) + 60  # The extra rows are 190 MB.


@pytest.mark.filterwarnings("ignore:invalid value")
def test_the_fallback_never_stands_in_for_a_model_that_fails(douse, tmp_path):
    model = write_word_model(tmp_path / "broken", strength=float("nan"))
    write_lines(tmp_path / "dump.jsonl", community(3))
    run = douse("replay", "dump.jsonl", "-o", "out.jsonl", "--model", model)
    assert "failed: a score is not a number" in refusal(run)
    assert "fallback" not in run.stderr
    assert not list(tmp_path.glob("out.*"))


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, spawning adds a tracker process")
@pytest.mark.parametrize("which", [0, 1])
def test_a_scoring_process_that_dies_stops_the_replay_and_the_others(tmp_path, which):
    write_word_model(tmp_path / "words")
    dump = write_lines(tmp_path / "dump.jsonl", community(3000)).read_bytes()

    def kill_one(process):
        scorers = psutil.Process(process.pid).children(recursive=True)
        scorers[which].kill()
        wait_for(lambda: not any(map(psutil.Process.is_running, scorers)), "their end")
        process.stdin.close()

    code, said = stop_half_way(tmp_path, dump, kill_one)
    assert code == 2 and "a scoring process died" in said and "Traceback" not in said
