"""Chooses one action's thresholds for a goal."""

from bisect import bisect_left
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....models.evaluation.bootstrap import Estimate
from ....schemas.errors import UserError
from ....schemas.settings import Settings
from ...core.policy import Policy
from ..replay.stored import ACTIONS, Batch, Stored
from .curves import ALWAYS, NEVER, OFF, Curve, Totals, steps_of
from .dial import Dial
from .goals import FEWEST_FLAGGED, Goal
from .judging import judge, policy_for
from .labels import SWEARING, by_harm, truth, truth_columns

FEWEST_POSITIVES = 10
SURE_POSITIVES = 100
INHERITED = -1

Thresholds = Mapping[str, float | None]


class Choice(NamedTuple):
    action: str
    measured_on: str
    """Label columns, `decision` or `budget`."""
    thresholds: Thresholds
    """By label, and None for off. Empty if the present ones stay."""
    positives: int | None
    figures: dict[str, Estimate]
    warning: str | None


def choose(stored: Stored, settings: Settings, action: str, goal: Goal) -> list[Choice]:
    known, rules = stored.summary.labels, policy_for(stored, settings).rules()
    movable = rules[action] or _starting_rules(stored.labels)
    if goal.kind == "budget":
        return [_for_budget(stored, settings, action, goal, movable)]
    if "decision" in known:
        return [_for_verdicts(stored, settings, action, goal, "decision", Dial(movable))]
    truths = {label: columns for label in stored.labels if (columns := truth_columns(label, known))}
    # A label with no rule at all is off on purpose, and its column does not turn it on.
    watched = {*rules["review"], *rules["block"]} or movable
    truths = {label: truths[label] for label in truths if label in watched} or truths
    if truths:
        return _for_each_label(stored, settings, action, goal, truths)
    if "attack" in known:
        # The model lacks this score. Swearing is no attack, so the other rules stand in for it.
        dial = _without_swearing(movable)
        return [_for_verdicts(stored, settings, action, goal, "attack", dial)]
    raise UserError(
        f"{goal} needs labels, and {stored.path} has none that its model scores: use a budget, as "
        "in budget=2%, or replay with --field decision=COLUMN"
    )


def with_thresholds(settings: Settings, action: str, thresholds: Thresholds) -> Settings:
    return settings.model_copy(update={action: {**getattr(settings, action), **thresholds}})


def communities_own(settings: Settings, labels: list[str]) -> Policy:
    """Rules in which INHERITED stands wherever the platform's threshold applies."""
    for action in ACTIONS[1:]:
        settings = with_thresholds(settings, action, dict.fromkeys(labels, INHERITED))
    return Policy(settings, labels, {})


def _starting_rules(labels: list[str]) -> dict[str, float]:
    """For an action whose rules are all off."""
    unwanted = (*SWEARING, "insult") if "attack" in labels else ()
    return {label: 0.5 for label in labels if label not in unwanted}


def _without_swearing(rules: dict[str, float]) -> Dial:
    swearing = [label for label in rules if label in SWEARING]
    return Dial(rules, off=swearing if len(swearing) < len(rules) else ())


def _for_each_label(
    stored: Stored, settings: Settings, action: str, goal: Goal, truths: dict[str, list[str]]
) -> list[Choice]:
    curves = {label: Curve() for label in truths}
    stronger = policy_for(stored, settings).rules()["block"] if action == "review" else {}
    for batch in stored.batches("Measuring"):
        governed = _governed(batch, stored, settings, action)
        for label, curve in curves.items():
            column = stored.labels.index(label)
            rows = governed[:, column]
            scores = batch.scores[rows, column]
            steps = np.where(scores >= stronger.get(label, np.inf), ALWAYS, steps_of(scores))
            curve.add(steps, truth(batch, truths[label])[rows])
    return [
        _from_labels(curve.totals(), action, goal, label, Dial({label: 0.5}))._replace(
            measured_on=" or ".join(truths[label])
        )
        for label, curve in curves.items()
    ]


def _for_verdicts(
    stored: Stored, settings: Settings, action: str, goal: Goal, column: str, dial: Dial
) -> Choice:
    """The column is about whole comments, so the rules move together."""
    totals = _verdict_totals(stored, settings, action, dial, column)
    return _from_labels(totals, action, goal, column, dial)


def _for_budget(
    stored: Stored, settings: Settings, action: str, goal: Goal, rules: dict[str, float]
) -> Choice:
    """With room to spare, all rules loosen together. Without, the least harmful give way first."""
    room, settings = goal.allowance(stored.rows), with_thresholds(settings, action, rules)

    def fits(thresholds: Thresholds) -> bool:
        return judge(stored, with_thresholds(settings, action, thresholds)).counts()[action] <= room

    dial, dropped = Dial(rules), list[str]()
    if not fits(rules):
        groups = by_harm(rules)
        while len(groups) > 1 and not fits(dict.fromkeys(dropped + groups[0])):
            dropped += groups.pop(0)
        dial = Dial({label: rules[label] for label in groups[0]}, off=dropped)
        if action == "review" and groups[0][0] in SWEARING:
            # Any room left catches more abuse through the other rules than through these.
            dial = _without_swearing(rules)
    totals = _verdict_totals(stored, settings, action, dial, None)
    if (step := goal.best_step(totals, stored.rows)) is None:
        raise UserError(
            f"no threshold meets {goal}: {totals.flagged[OFF]:,} of {stored.rows:,} comments get "
            f"{action} whatever it is, by a hold, a community's own rule, their length or their "
            "language"
        )
    # Where reviews earn points, a lower threshold also puts more authors on hold.
    if action == "review" and settings.escalation.review_weight and not fits(dial.thresholds(step)):
        step = bisect_left(range(OFF), True, lo=step + 1, key=lambda s: fits(dial.thresholds(s)))
    thresholds, warning = {**rules, **dial.thresholds(step)}, None
    if set(thresholds.values()) == {None}:
        warning = f"{goal} leaves room for no {action} rule"
    elif room < FEWEST_FLAGGED:
        warning = f"{goal} is {room} of these comments, too few to be sure: replay more"
    elif lost := [label for label in rules if thresholds[label] is None and label not in SWEARING]:
        warning = f"{goal} leaves no room to {action} {' or '.join(lost)}: that is turned off"
    return Choice(action, "budget", thresholds, None, {}, warning)


def _verdict_totals(
    stored: Stored, settings: Settings, action: str, dial: Dial, column: str | None
) -> Totals:
    """By the dial's step, the verdicts measured against a column or, for a budget, just counted."""
    code, columns = ACTIONS.index(action), [stored.labels.index(label) for label in dial.labels]
    without = judge(stored, with_thresholds(settings, action, dial.thresholds(OFF))).actions
    curve = Curve()
    for batch in stored.batches("Measuring"):
        governed = _governed(batch, stored, settings, action)[:, columns]
        steps = np.where(governed, dial.steps(batch.scores[:, columns]), NEVER).max(axis=1)
        steps[without[batch.span] == code] = ALWAYS
        # A blocked comment is flagged, but takes no reviewer's time.
        steps[without[batch.span] > code] = ALWAYS if column else NEVER
        curve.add(steps, truth(batch, [column]) if column else None)
    return curve.totals()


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
