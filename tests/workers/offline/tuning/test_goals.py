import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from douse.schemas.errors import UserError
from douse.workers.offline.tuning.curves import OFF, STEPS, Curve, steps_of
from douse.workers.offline.tuning.goals import FEWEST_FLAGGED, Goal

rows = st.lists(st.tuples(st.integers(1, 40), st.booleans()), min_size=1, max_size=80)


def totals_of(scores, labels):
    curve = Curve()
    curve.add(steps_of(scores), labels.astype(float))
    return curve.totals()


def merit(goal, flagged, labels):
    """By brute force. None where the goal is not met."""
    caught, count = (flagged & labels).sum(), flagged.sum()
    if goal.kind == "budget":
        return count if count <= goal.value * len(labels) else None
    if not caught:
        return None
    precision, recall = caught / count, caught / labels.sum()
    if goal.kind == "precision":
        return recall if precision >= goal.value and count >= FEWEST_FLAGGED else None
    if goal.kind == "recall":
        return precision if recall >= goal.value else None
    return (1 + goal.value**2) * precision * recall / (goal.value**2 * precision + recall)


@given(rows, st.sampled_from(["precision=60%", "recall=0.75", "f1", "f0.5", "budget=25%"]))
def test_the_chosen_threshold_is_the_best_that_meets_the_goal(rows, text):
    scores, labels = np.array([row[0] / 40 for row in rows]), np.array([row[1] for row in rows])
    goal = Goal.parse(text)
    merits = [merit(goal, scores >= threshold, labels) for threshold in [*scores, 2]]
    step = goal.best_step(totals_of(scores, labels), len(rows))
    if met := [value for value in merits if value is not None]:
        assert merit(goal, scores >= step / STEPS, labels) == pytest.approx(max(met))
    else:
        assert step is None


@given(st.integers(0, STEPS), st.integers(-1, 1))
def test_a_step_flags_just_what_its_printed_threshold_does(step, nudge):
    score = np.array([step / STEPS + nudge / 1e6]).clip(0, 1).round(6)
    assert (steps_of(score) >= step) == (score >= float(f"{step / STEPS:g}"))


def test_a_gap_between_the_classes_is_cut_in_its_middle():
    totals = totals_of(np.array([0.2] * 20 + [0.8] * 20), np.arange(40) >= 20)
    assert Goal.parse("f1").best_step(totals, 40) / STEPS == pytest.approx(0.5, abs=0.001)


def test_ties_at_the_top_that_overrun_a_budget_turn_the_rule_off():
    assert Goal.parse("budget=10%").best_step(totals_of(np.ones(20), np.ones(20)), 20) == OFF


@pytest.mark.parametrize("caught", [1, 7, 12])
def test_intervals_are_the_exact_binomial_ones(caught):
    precision = totals_of(np.ones(12), np.arange(12) < caught).estimates(STEPS)["precision"]
    expected = binomtest(caught, 12).proportion_ci()
    assert (precision["low"], precision["high"]) == pytest.approx(expected)


@pytest.mark.parametrize("text", ["budget=2%", "budget=0.02", "Budget = 2 %", "budget=.02"])
def test_a_share_may_be_spelled_either_way(text):
    assert Goal.parse(text) == Goal("budget", 0.02)


@pytest.mark.parametrize("text", ["budget=2", "budget=1", "recall=0", "recall=nan", "f0", "0.9"])
def test_an_unclear_goal_is_refused(text):
    with pytest.raises(UserError):
        Goal.parse(text)
