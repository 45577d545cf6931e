"""The page judges in JavaScript, so each of its figures is compared with Python's."""

import json
import random

import pytest

from douse.schemas.environment import settings_from
from douse.workers.offline.replay.output import ReplayOutput
from douse.workers.offline.report import sample
from douse.workers.offline.tuning.choosing import Tuner, with_thresholds
from douse.workers.offline.tuning.goals import Goal
from douse.workers.offline.tuning.judging import judge
from support.replays import community, replayed
from support.stored_scores import SEVEN, SIX, stored_replay

INTERVAL = "{value:.1%} ({low:.1%} to {high:.1%})"


def type_thresholds(report, action, thresholds):
    for label, threshold in thresholds.items():
        report.set(action, label, threshold and 0.5)
        if threshold:
            report.page.fill(f"#{action} input[type=number]", str(threshold))
            report.page.keyboard.press("Enter")


def tuned_for(replay, variables, percent):
    present = settings_from(variables)
    [choice] = Tuner(replay, present, "review", Goal.parse(f"budget={percent}%")).choose()
    return judge(replay, with_thresholds(present, "review", choice.thresholds))


def test_a_lower_block_threshold_counts_the_holds_that_it_causes(visit, forum):
    report = visit(forum)
    start = report.counts()
    assert start.items() <= forum.summary.actions.items()
    caveats = report.page.inner_text("#caveats")
    assert all(f"for {why}" in caveats for why in ("an author on hold", "a house rule", "a quote"))
    assert "floor" not in caveats
    report.set("block", "toxic", 0.1)
    assert report.counts() == report.true_counts(forum)
    assert report.counts()["review"] > start["review"]
    assert "at least" not in report.page.inner_text("#counts")
    assert "quote others, the reviews are a floor" in report.page.inner_text("#caveats")
    report.set("block", "toxic", None)
    assert "may let some of those quotes go" in report.page.inner_text("#caveats")
    report.page.click("#reset")
    assert report.counts() == start
    tuned = visit(forum, {"DOUSE_BLOCK__TOXIC": "0.7"})
    assert "quote others, the reviews are a floor" in tuned.page.inner_text("#caveats")


@pytest.mark.parametrize(
    "escalation", [{}, {"REVIEW_WEIGHT": "0.3", "SCOPE": "community"}, {"HOLD": "off"}]
)
def test_counts_agree_with_what_if_at_any_thresholds(visit, forum, settings, escalation, screen):
    report = visit(forum, settings | {f"DOUSE_ESCALATION__{k}": v for k, v in escalation.items()})
    chance = random.Random(f"{escalation}{screen}")
    for _ in range(5):
        threshold = chance.choice([None, *(chance.randrange(10, 999) / 1000 for _ in range(4))])
        report.set(chance.choice(["review", "block"]), chance.choice(forum.labels), threshold)
        assert report.counts() == report.true_counts(forum)


def test_trust_sets_a_threshold_aside_unless_it_is_for_a_threat(visit, forum):
    report = visit(forum)
    report.set("review", "toxic", 0.001)
    assert report.counts() == report.true_counts(forum)
    allowed = forum.rows - sum(report.counts().values())
    report.set("review", "threat", 0.001)
    assert report.counts() == report.true_counts(forum)
    # Those in `games` stay allowed, since it has its own threshold for threat.
    assert 0 < forum.rows - sum(report.counts().values()) < allowed


def test_a_blocked_attack_earns_the_points_of_its_kind(visit, tmp_path):
    path = stored_replay(tmp_path, SEVEN).path
    verdicts = [json.loads(line) for line in path.read_text().splitlines()]
    path.write_text(
        "".join(json.dumps(v | {"author_id": f"u{n % 100}"}) + "\n" for n, v in enumerate(verdicts))
    )
    report = visit(replay := ReplayOutput(path), {"DOUSE_ESCALATION__HOLD": "5"})
    report.set("block", "attack", 0.5)
    assert report.counts() == report.true_counts(replay) == {"review": 700, "block": 200}
    report.set("review", "threat", None)
    assert report.counts() == report.true_counts(replay) == {"review": 350, "block": 200}


@pytest.fixture(scope="module")
def repeated(tmp_path_factory):
    rows = community(600, authors=20, days=20)
    return ReplayOutput(replayed(tmp_path_factory.mktemp("repeated"), rows + rows[:300]))


def test_where_points_cannot_be_added_up_the_reviews_are_a_floor(visit, repeated):
    report = visit(repeated, {"DOUSE_ESCALATION__WARN": "off", "DOUSE_ESCALATION__HOLD": "2"})
    assert "on hold" in report.page.inner_text("#caveats")
    report.set("review", "toxic", 0.3)
    assert report.counts() == report.true_counts(repeated)
    assert "at least" not in report.page.inner_text("#counts")
    for threshold in (0.2, 0.97):
        report.set("block", "toxic", threshold)
        shown, true = report.counts(), report.true_counts(repeated)
        assert shown["block"] == true["block"] and shown["review"] <= true["review"]
        assert report.page.inner_text("#tried-review").startswith("at least")
        assert "--what-if" in report.page.inner_text("#caveats")


def test_a_budget_keeps_room_for_the_holds_that_a_floor_leaves_out(visit, repeated):
    escalation = {"REVIEW_WEIGHT": "0.01", "WARN": "off", "HOLD": "2"}
    report = visit(repeated, {f"DOUSE_ESCALATION__{k}": v for k, v in escalation.items()})
    start = report.counts()["review"]
    for room in (start - 5, start - 15, start // 2):
        report.set_budget(room / 20)
        assert "held at first" in report.page.inner_text("#caveats")
        shown, true = report.counts()["review"], report.true_counts(repeated)["review"]
        assert shown < true
        assert (true > room) == report.page.is_visible("#over-budget")


def test_a_large_replay_is_sampled_to_a_bounded_page(visit, forum, settings, monkeypatch):
    precision = visit(forum).rows("#review")[0][1]
    monkeypatch.setattr(sample, "MOST_ROWS", 900)
    report = visit(forum, settings)
    assert len(json.loads(report.page.text_content("#figures"))["sample"]["scores"]) == 900
    assert report.page.inner_text("#tried-review").startswith("≈")
    assert report.counts() == report.true_counts(forum)
    estimate = report.rows("#review")[0][1].removeprefix("≈ ")
    assert float(estimate.split("%")[0]) == pytest.approx(float(precision.split("%")[0]), abs=3)
    report.set("review", "toxic", 0.1)
    assert report.counts() == pytest.approx(report.true_counts(forum), rel=0.1)
    report.set("block", "toxic", 0.1)
    assert report.page.inner_text("#tried-review").startswith("at least ≈")
    assert report.counts()["review"] < report.true_counts(forum)["review"]


@pytest.mark.parametrize(("action", "goal"), [("review", "recall=90%"), ("block", "f1")])
def test_precision_and_recall_are_tunes_against_the_decisions(visit, forum, settings, action, goal):
    settings = settings | {"DOUSE_ESCALATION__REVIEW_WEIGHT": "0.5"}
    [choice] = Tuner(forum, settings_from(settings), action, Goal.parse(goal)).choose()
    report = visit(forum, settings)
    before = report.rows(f"#{action}")[0]
    type_thresholds(report, action, choice.thresholds)
    expected = [INTERVAL.format_map(figure) for figure in choice.figures.values()]
    assert report.rows(f"#{action}")[0][1:] == expected != before[1:]
    assert f"{choice.positives} removed by moderators" in report.page.inner_text(f"#{action}")
    slider, table = report.slider(action), report.page.locator(f"#{action} table")
    assert 0 < table.bounding_box()["y"] - slider.bounding_box()["y"] < 60


@pytest.mark.parametrize(
    ("rules", "column", "label"),
    [(SEVEN, "toxic", "attack"), (SEVEN, "threat", "threat"), (SIX, "attack", "insult")],
)
def test_precision_and_recall_are_tunes_against_labels(visit, tmp_path, rules, column, label):
    stored = stored_replay(tmp_path, rules, [column])
    [choice] = Tuner(stored, settings_from({}), "review", Goal.parse("recall=70%")).choose()
    chosen = {f"DOUSE_REVIEW__{x}": str(value or "off") for x, value in choice.thresholds.items()}
    report = visit(stored, chosen)
    report.page.check(f"#labels input[value={label}]")
    assert report.rows("#review")[0][1:] == [*map(INTERVAL.format_map, choice.figures.values())]
    assert f"labelled {column}" in report.page.inner_text("#review")
    assert report.page.locator("#review polyline:is(.precision, .recall)").count() == 2


def test_a_budget_is_in_reviews_a_day(visit, forum, settings):
    report = visit(forum)
    assert report.page.inner_text("#budget-unit") == "a day"
    for budget in (0.1, 5, 3):
        report.set_budget(budget)
        assert report.counts() == report.true_counts(forum)
        assert report.page.is_visible("#over-budget") == (budget == 0.1)
        assert budget == 0.1 or report.counts()["review"] <= budget * 120
    # Three a day are 15% of the comments.
    tuned = tuned_for(forum, settings, 15)
    assert report.counts()["review"] == tuned.counts()["review"]
    assert f"{report.counts()['review'] / 120:.2g} a day" in report.page.inner_text("#counts")
    report.set("review", "toxic", 0.9)
    assert report.page.input_value("#budget") == ""


@pytest.mark.parametrize("rules", [SIX, SEVEN])
def test_without_dates_a_budget_is_a_share_and_drops_what_tune_drops(visit, tmp_path, rules):
    report = visit(stored := stored_replay(tmp_path, rules, unread="language"), {})
    assert report.page.inner_text("#budget-unit") == "% of comments"
    for budget in (8, 20, 30, 50):
        report.set_budget(budget)
        tuned = tuned_for(stored, {}, budget)
        paged = judge(stored, settings_from(report.variables()))
        assert paged.policy.rules()["review"].keys() == tuned.policy.rules()["review"].keys()
        assert report.counts()["review"] == paged.counts()["review"] <= budget * 10
        assert (paged.actions != tuned.actions).sum() <= 2
        assert ("leaves no room to review" in report.page.inner_text("#caveats")) == (budget == 8)
