import json
import random
from collections import Counter
from datetime import timedelta

import pytest

from douse.schemas.environment import settings_from
from douse.schemas.wire import encode
from douse.workers.core.history.store import LocalStore
from douse.workers.core.moderator import Moderator
from douse.workers.offline.replay.files import Files
from douse.workers.offline.replay.output import ACTIONS, ReplayOutput
from douse.workers.offline.tuning.choosing import Tuner, with_thresholds
from douse.workers.offline.tuning.goals import Goal
from douse.workers.offline.tuning.judging import judge
from support.replays import START, community, read_lines, refusal, replayed, write_lines

RULES = {
    "trusted": 'tags = ["staff"]\naction = "allow"',
    "banned": 'words = ["grobnik"]\naction = "block"\npoints = 2',
    "newcomer": 'account_younger_than = "1d"\nlinks = 1\naction = "review"',
    "flood": 'comments_by_author = { at_least = 4, within = "10m" }\naction = "block"\npoints = 1',
    "raid": 'authors_of_text = { at_least = 8, within = "1m" }\naction = "review"',
    "game-talk": 'communities = ["games"]\nwords = ["hurt"]\naction = "hide"',
    "trial": 'words = ["zorp"]\naction = "block"\nshadow = true',
    "unused": 'words = ["nowhere"]\naction = "review"',
}


def comments():
    chance, rows = random.Random(1), community(2500, authors=300, days=20)
    for number, row in enumerate(rows):
        row["text"] += chance.choice([""] * 30 + [" grobnik", " zorp", " hurt", "\n> grobnik"])
        if number % 4 == 0:
            row["author_tags"] = ["staff"]
        if number % 97 == 0:
            row |= {"text": "hello example.com", "author_created_at": row["created_at"]}
    for number in range(30):
        at = (START + timedelta(days=3, seconds=number + 0.5)).isoformat()
        rows.append({"id": f"r{number}", "author_id": f"r{number}", "text": "go home"})
        rows.append({"id": f"f{number}", "author_id": "fast", "text": f"hello {number}"})
        rows[-1]["created_at"] = rows[-2]["created_at"] = at
    return sorted(rows, key=lambda row: row["created_at"])


ROWS = comments()


def write_rules(path, rules=RULES):
    path.write_text("".join(f'[[rule]]\nname = "{name}"\n{body}\n' for name, body in rules.items()))
    return path


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rules")
    env = {"DOUSE_RULES": write_rules(folder / "rules.toml")}
    for name in ("out.jsonl", "out.csv", "out.parquet"):
        replayed(folder, ROWS[::-1], "--field", "decision=moderator", output=name, env=env)
    return folder


def live(folder, env=None, rules=RULES):
    """The worker's verdicts, newest first as in the dump, and its escalations."""
    path = write_rules(folder / "live.toml", rules)
    variables = {"DOUSE_MODEL": str(folder / "words"), "DOUSE_RULES": str(path), **(env or {})}
    with Moderator(settings_from(variables | {"DOUSE_OUTPUT__TEXT": "true"}), LocalStore()) as core:
        verdicts, escalations = json.loads(encode(tuple(core.moderate(ROWS))))
    return verdicts[::-1], escalations


def test_a_dump_that_is_newest_first_gets_the_live_verdicts(folder):
    verdicts, escalations = live(folder)
    written = read_lines(folder / "out.jsonl")
    own = ("labels", "before_trust")
    assert [{k: v for k, v in row.items() if k not in own} for row in written] == verdicts
    events = read_lines(Files.beside(folder / "out.jsonl").escalations)
    assert {e["id"]: e for e in events} == {e["id"]: e for e in escalations}
    assert "fast" in {event["author_id"] for event in events}


def test_each_rule_has_the_count_of_verdicts_that_would_differ_without_it(folder):
    no_holds = {"DOUSE_ESCALATION__HOLD": "off", "DOUSE_ESCALATION__SUSPEND": "off"}
    actual, _ = live(folder, no_holds)
    rules = json.loads((folder / "out.jsonl.summary.json").read_text())["rules"]
    assert [rule["name"] for rule in rules if not rule["changed"]] == ["unused"]
    for rule in rules:
        if rule["shadow"]:
            on = RULES | {"trial": RULES["trial"].replace("true", "false")}
            pairs = zip(actual, live(folder, no_holds, on)[0], strict=True)
        else:
            others = {name: body for name, body in RULES.items() if name != rule["name"]}
            pairs = zip(live(folder, no_holds, others)[0], actual, strict=True)
        actions = {a["id"]: (a["action"], b["action"]) for a, b in pairs}
        moved = {name: pair for name, pair in actions.items() if pair[0] != pair[1]}
        counts = {(move["before"], move["after"]): move["comments"] for move in rule["moves"]}
        assert counts == Counter(moved.values()), rule["name"]
        for move in rule["moves"]:
            assert len(move["examples"]) == min(3, move["comments"])
            assert {moved[e["id"]] for e in move["examples"]} == {(move["before"], move["after"])}


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv", "out.parquet"])
def test_judging_again_keeps_rules_and_trust(folder, name):
    replay = ReplayOutput(folder / name)
    lower = {"DOUSE_REVIEW__TOXIC": "0.03", "DOUSE_BLOCK__TOXIC": "0.2"}
    for env in ({}, lower, {"DOUSE_REVIEW__THREAT": "off"}, {"DOUSE_REVIEW__THREAT": "0.01"}):
        judged, (verdicts, escalations) = judge(replay, settings_from(env)), live(folder, env)
        assert [ACTIONS[code] for code in judged.actions] == [v["action"] for v in verdicts]
        assert judged.escalations.by_level == Counter(e["new_level"] for e in escalations)


def test_tuning_knows_that_trusted_comments_cost_no_review(folder):
    replay, settings = ReplayOutput(folder / "out.jsonl"), settings_from({})
    for text in ("budget=15%", "f1"):
        [choice] = Tuner(replay, settings, "review", Goal.parse(text)).choose()
        judged = judge(replay, with_thresholds(settings, "review", choice.thresholds))
        if text == "f1":
            pairs = zip(ROWS[::-1], judged.actions, strict=True)
            rulings = [row.get("moderator") for row, action in pairs if action]
            removed = [ruling == "removed" for ruling in rulings if ruling]
            assert choice.figures["precision"]["value"] == sum(removed) / len(removed)
        else:
            assert 0.14 < judged.counts()["review"] / len(ROWS) <= 0.15


def test_the_terminal_shows_each_rule_and_no_text_is_kept_unasked(douse, folder, tmp_path):
    write_lines(tmp_path / "dump.jsonl", [{"id": "a", "text": "zorp \x1b[2J secret"}])
    env = {"DOUSE_MODEL": folder / "words", "DOUSE_RULES": folder / "rules.toml"}
    said = douse("replay", "dump.jsonl", "-o", "out.jsonl", env=env).stderr
    assert "Rule trial (shadow): matched 1, would change 1\n  allow to block: 1" in said
    assert "Rule unused: matched 0, changed 0" in said and "secret" in said and "\x1b" not in said
    said = douse("replay", "dump.jsonl", "-o", "out.jsonl", "--no-text", "--force", env=env).stderr
    assert "secret" not in said + "".join(path.read_text() for path in tmp_path.glob("out.*"))

    (tmp_path / "new.env").write_text(f"DOUSE_RULES={write_rules(tmp_path / 'new.toml')}")
    assert "changes DOUSE_RULES" in refusal(douse("tune", "out.jsonl", "--what-if", "new.env"))
