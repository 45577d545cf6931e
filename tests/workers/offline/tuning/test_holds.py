"""A review threshold can put authors on hold, and a goal counts their comments too."""

import json

import pytest

from douse.schemas.environment import settings_from
from douse.workers.offline.replay.output import ReplayOutput
from douse.workers.offline.tuning.choosing import Tuner, with_thresholds
from douse.workers.offline.tuning.goals import Goal
from douse.workers.offline.tuning.judging import judge
from support.stored_scores import COMMENTS, SEVEN, stored_replay

ABUSE = [kind in ("insult", "hate", "threat") for kind, _ in COMMENTS]


@pytest.fixture
def replay(tmp_path):
    """Each of 100 authors writes an insult, then hate or a threat, then harmless comments."""
    path = stored_replay(tmp_path, SEVEN, ["decision"]).path
    verdicts = [json.loads(line) for line in path.read_text().splitlines()]
    path.write_text(
        "".join(json.dumps(v | {"author_id": f"u{n % 100}"}) + "\n" for n, v in enumerate(verdicts))
    )
    return ReplayOutput(path)


def tuned(replay, goal, variables):
    present = settings_from(variables)
    [choice] = Tuner(replay, present, "review", Goal.parse(goal)).choose()
    return choice, judge(replay, with_thresholds(present, "review", choice.thresholds))


@pytest.mark.parametrize("goal", ["precision=60%", "recall=90%"])
def test_the_goal_and_the_figures_are_of_the_real_verdicts(replay, goal):
    variables = {"DOUSE_ESCALATION__REVIEW_WEIGHT": "1", "DOUSE_ESCALATION__HOLD": "5"}
    choice, judged = tuned(replay, goal, variables)
    flagged = judged.actions > 0
    caught = flagged[ABUSE].sum()
    real = {"precision": caught / flagged.sum(), "recall": caught / sum(ABUSE)}
    assert {name: figure["value"] for name, figure in choice.figures.items()} == real
    kind, share = Goal.parse(goal)
    assert real[kind] >= share and judged.held.any()


def test_a_budget_counts_the_points_that_a_review_threshold_adds_to_a_blocked_attack(replay):
    variables = {"DOUSE_BLOCK__ATTACK": "0.5", "DOUSE_ESCALATION__HOLD": "5"}
    _, judged = tuned(replay, "budget=10%", variables)
    assert 0 < judged.counts()["review"] <= 100
