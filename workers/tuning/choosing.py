"""Chooses one action's thresholds for a goal."""

from bisect import bisect_left
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...models.evaluation.bootstrap import Estimate
from ...schemas.errors import UserError
from ...schemas.settings import Settings
from ..policy import Policy
from ..replay.stored import ACTIONS, Batch, Stored
from .curves import ALWAYS, NEVER, OFF, Curve, Totals, steps_of
from .dial import Dial
from .goals import FEWEST_FLAGGED, Goal
from .judging import judge, policy_for

FEWEST_POSITIVES = 10
SURE_POSITIVES = 100
INHERITED = -1

Thresholds = Mapping[str, float | None]


class Choice(NamedTuple):
    action: str
    measured_on: str
    """A label, `decision` or `budget`."""
    thresholds: Thresholds
    """By label, and None for off. Empty if the present ones stay."""
    positives: int | None
    figures: dict[str, Estimate]
    warning: str | None


def choose(stored: Stored, settings: Settings, action: str, goal: Goal) -> list[Choice]:
    if goal.kind == "budget" or "decision" in stored.summary.labels:
        return [_one_for_all_labels(stored, settings, action, goal)]
    if not (labels := [label for label in stored.labels if label in stored.summary.labels]):
        raise UserError(
            f"{goal} needs labels, and {stored.path} has none: use a budget, as in budget=2%, or "
            "replay with --field decision=COLUMN"
        )
    curves = {label: Curve() for label in labels}
    stronger = policy_for(stored, settings).rules()["block"] if action == "review" else {}
    for batch in stored.batches("Measuring"):
        governed = _governed(batch, stored, settings, action)
        for label, curve in curves.items():
            column = stored.labels.index(label)
            rows = governed[:, column]
            scores = batch.scores[rows, column]
            steps = np.where(scores >= stronger.get(label, np.inf), ALWAYS, steps_of(scores))
            curve.add(steps, batch.values(f"label_{label}")[rows])
    return [
        _from_labels(curve.totals(), action, goal, label, Dial({label: 0.5}))
        for label, curve in curves.items()
    ]


def with_thresholds(settings: Settings, action: str, thresholds: Thresholds) -> Settings:
    return settings.model_copy(update={action: {**getattr(settings, action), **thresholds}})


def communities_own(settings: Settings, labels: list[str]) -> Policy:
    """Rules in which INHERITED stands wherever the platform's threshold applies."""
    for action in ACTIONS[1:]:
        settings = with_thresholds(settings, action, dict.fromkeys(labels, INHERITED))
    return Policy(settings, labels, {})


def _one_for_all_labels(stored: Stored, settings: Settings, action: str, goal: Goal) -> Choice:
    """A budget or a decision is about whole comments, so the rules in use move together."""
    rules = policy_for(stored, settings).rules()[action] or dict.fromkeys(stored.labels, 0.5)
    dial, columns = Dial(rules), [stored.labels.index(label) for label in rules]
    code, is_budget = ACTIONS.index(action), goal.kind == "budget"
    without = judge(stored, with_thresholds(settings, action, dial.thresholds(OFF))).actions
    curve = Curve()
    for batch in stored.batches("Measuring"):
        governed = _governed(batch, stored, settings, action)[:, columns]
        steps = np.where(governed, dial.steps(batch.scores[:, columns]), NEVER).max(axis=1)
        steps[without[batch.span] == code] = ALWAYS
        # A blocked comment is flagged, but takes no reviewer's time.
        steps[without[batch.span] > code] = NEVER if is_budget else ALWAYS
        curve.add(steps, None if is_budget else batch.values("label_decision"))
    totals = curve.totals()
    if not is_budget:
        return _from_labels(totals, action, goal, "decision", dial)
    if (step := goal.best_step(totals, stored.rows)) is None:
        raise UserError(
            f"no threshold meets {goal}: {totals.flagged[OFF]:,} of {stored.rows:,} comments get "
            f"{action} whatever it is, by a hold, a community's own rule or their length"
        )

    def fits(step: int) -> bool:
        tried = with_thresholds(settings, action, dial.thresholds(step))
        return judge(stored, tried).counts()[action] <= goal.allowance(stored.rows)

    # Where reviews earn points, a lower threshold also puts more authors on hold.
    if action == "review" and settings.escalation.review_weight and not fits(step):
        step = bisect_left(range(OFF), True, lo=step + 1, key=fits)
    warning = None
    if step == OFF:
        warning = f"{goal} leaves room for no {action} rule"
    elif (room := goal.allowance(stored.rows)) < FEWEST_FLAGGED:
        warning = f"{goal} is {room} of these comments, too few to be sure: replay more"
    return Choice(action, "budget", dial.thresholds(step), None, {}, warning)


def _from_labels(totals: Totals, action: str, goal: Goal, name: str, dial: Dial) -> Choice:
    positives, warning = totals.positives, None
    if positives < FEWEST_POSITIVES or positives == totals.flagged[0]:
        lack = f"only {positives} positives" if positives < FEWEST_POSITIVES else "no negatives"
        warning = f"{name} has {lack}, too few to choose from: its {action} rule stays as it is"
        return Choice(action, name, {}, positives, {}, warning)
    if positives < SURE_POSITIVES:
        warning = f"{name} has only {positives} positives, too few to be sure: mind the intervals"
    if (step := goal.best_step(totals, 0)) is None:
        if goal.kind != "precision":
            warning = f"no threshold gives {goal} on {name}: its {action} rule stays as it is"
            return Choice(action, name, {}, positives, {}, warning)
        step = OFF
        warning = (
            f"no threshold gives {goal} on {name} over {FEWEST_FLAGGED} comments or more: "
            f"its {action} rule is turned off"
        )
    return Choice(action, name, dial.thresholds(step), positives, totals.estimates(step), warning)


def _governed(batch: Batch, stored: Stored, settings: Settings, action: str) -> NDArray[np.bool_]:
    """By row and label: whether the platform's threshold applies, and not a community's own."""
    if not settings.communities:
        return np.ones(batch.scores.shape, np.bool_)
    own = communities_own(settings, stored.labels)
    communities = batch.values("community").tolist()
    by_community = {
        name: [own.rules(name)[action].get(label) == INHERITED for label in stored.labels]
        for name in set(communities)
    }
    return np.array([by_community[name] for name in communities])
