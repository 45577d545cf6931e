import pytest

from douse.schemas.environment import settings_from
from douse.schemas.errors import UserError
from douse.workers.offline.tuning.choosing import Tuner, with_thresholds
from douse.workers.offline.tuning.comparing import compare
from douse.workers.offline.tuning.goals import Goal
from douse.workers.offline.tuning.judging import judge
from support.stored_scores import KINDS, SEVEN, SIX, flagged, stored_replay

SWEARING = {"toxic", "severe_toxic", "obscene"}


def tuned(stored, goal, action="review", env=None):
    """The choices, all their thresholds, and how many of each kind of comment are then flagged."""
    settings, thresholds = settings_from(env or {}), {}
    for choice in (choices := Tuner(stored, settings, action, Goal.parse(goal)).choose()):
        thresholds |= choice.thresholds
    return (
        choices,
        thresholds,
        flagged(judge(stored, with_thresholds(settings, action, thresholds))),
    )


@pytest.mark.parametrize(
    ("rules", "budget", "insults", "worst"),
    [
        (SIX, 15, 50, 100),
        (SIX, 6, 0, 60),
        (SEVEN, 15, 50, 100),
        (SEVEN, 6, 0, 60),
    ],
)
def test_a_budget_drops_the_least_harmful_first(tmp_path, rules, budget, insults, worst):
    [choice], _, kinds = tuned(stored_replay(tmp_path, rules), f"budget={budget}%")
    assert kinds.total() == budget * 10
    assert (kinds["swearing"], kinds["insult"]) == (0, insults)
    assert kinds["hate"] + kinds["threat"] == worst
    assert ("no room to review" in (choice.warning or "")) == (not insults)


@pytest.mark.parametrize("action", ["review", "block"])
@pytest.mark.parametrize("turned_off", [False, True])
def test_a_large_budget_leaves_the_rules_for_swearing_off(tmp_path, action, turned_off):
    env = {f"DOUSE_{action}__{label}".upper(): "off" for label in SEVEN[action] if turned_off}
    _, thresholds, _ = tuned(stored_replay(tmp_path, SEVEN), "budget=40%", action, env)
    assert thresholds.keys() == SEVEN[action].keys()
    assert all(0 < threshold < 0.5 for threshold in thresholds.values())


@pytest.mark.parametrize("rules", [SIX, SEVEN])
def test_the_room_that_swearing_leaves_goes_to_the_other_rules(tmp_path, rules):
    env = {"DOUSE_REVIEW__OBSCENE": "0.5"}
    _, thresholds, _ = tuned(stored_replay(tmp_path, rules), "budget=25%", env=env)
    assert thresholds["obscene"] is None
    assert all(t is None if label in SWEARING else t < 0.4 for label, t in thresholds.items())


def test_a_smaller_block_budget_blocks_nothing_new(tmp_path):
    env = {"DOUSE_BLOCK__OBSCENE": "0.5", "DOUSE_BLOCK__THREAT": "0.58"}
    _, thresholds, _ = tuned(stored_replay(tmp_path, SEVEN), "budget=5%", "block", env)
    assert thresholds["obscene"] > 0.9 and thresholds["threat"] == 0.58


@pytest.mark.parametrize("goal", ["f1", "precision=99%", "recall=100%"])
@pytest.mark.parametrize(
    ("rules", "columns", "measured_on"),
    [
        (SEVEN, ["attack"], "attack"),
        (SEVEN, ["decision"], "decision"),
        (SEVEN, list(SIX["review"]), "threat or insult or identity_hate"),
        (SIX, ["attack"], "attack"),
    ],
)
def test_labels_of_abuse_leave_swearing_alone(tmp_path, rules, columns, measured_on, goal):
    env = {f"DOUSE_REVIEW__{label}".upper(): "0.99" for label in rules["review"]}
    choices, thresholds, kinds = tuned(stored_replay(tmp_path, rules, columns), goal, env=env)
    assert choices[-1].measured_on == measured_on
    assert not any(thresholds.get(label) for label in SWEARING)
    assert kinds["swearing"] == 0
    assert [kinds[kind] for kind in ("insult", "hate", "threat")] == [100, 50, 50]


def test_a_toxic_column_tunes_attack_until_toxic_has_a_rule(tmp_path):
    stored = stored_replay(tmp_path, SEVEN, ["toxic"])
    [choice], thresholds, _ = tuned(stored, "precision=95%")
    assert (choice.measured_on, list(thresholds)) == ("toxic", ["attack"])
    assert choice.figures["precision"]["value"] >= 0.95
    _, thresholds, kinds = tuned(stored, "f1", env={"DOUSE_REVIEW__TOXIC": "0.99"})
    assert list(thresholds) == ["toxic", "attack"] and kinds["swearing"] == 100


def test_a_column_that_suits_no_rule_in_use_tunes_its_own(tmp_path):
    _, thresholds, kinds = tuned(stored_replay(tmp_path, SEVEN, ["obscene"]), "f1")
    assert list(thresholds) == ["obscene"] and kinds["swearing"] == 100


@pytest.mark.parametrize("reason", ["language", "too_long", "quote.attack"])
def test_an_unread_comment_gets_review_and_counts_in_a_budget(tmp_path, reason):
    stored = stored_replay(tmp_path, SEVEN, unread=reason)
    _, _, kinds = tuned(stored, "budget=20%")
    assert kinds == {"unread": 50, "insult": 50, "hate": 50, "threat": 50}
    with pytest.raises(UserError, match=r"50 of 1,000 comments get review .* their language"):
        tuned(stored, "budget=4%")


def test_review_for_language_can_be_turned_off(tmp_path):
    stored = stored_replay(tmp_path, SEVEN, unread="language")
    assert not flagged(judge(stored, settings_from({"DOUSE_UNREAD_LANGUAGE": "off"})))["unread"]


def test_an_example_shows_the_score_that_flagged_it(tmp_path):
    stored = stored_replay(tmp_path, SEVEN)
    on, off = (judge(stored, settings_from(e)) for e in ({}, {"DOUSE_REVIEW__ATTACK": "off"}))
    assert KINDS["insult"]["toxic"] > KINDS["insult"]["attack"]
    for before, after in [(on, off), (off, on)]:
        [move] = compare(before, after)["moves"]
        assert {example["label"] for example in move["examples"]} == {"attack"}
