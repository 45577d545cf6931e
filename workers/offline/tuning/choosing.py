"""Chooses one action's thresholds for a goal."""

from bisect import bisect_left
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....models.evaluation.bootstrap import Estimate
from ....schemas.errors import UserError
from ....schemas.settings import Settings
from ...core.policy import Policy
from ..replay.output import ACTIONS, Chunk, ReplayOutput
from .curves import ALWAYS, NEVER, OFF, Curve, Totals, steps_of
from .goals import FEWEST_FLAGGED, Goal
from .joint import JointThreshold
from .judging import Rejudgement, judge, policy_for
from .labels import SWEARING, by_harm, truth, truth_columns

FEWEST_POSITIVES = 10
SURE_POSITIVES = 100
INHERITED = -1

Thresholds = Mapping[str, float | None]
Measure = Callable[[int], Totals]
"""Totals with authors on hold as they are at one step, and so exact at that step."""


class Choice(NamedTuple):
    action: str
    measured_on: str
    """Label columns, `decision` or `budget`."""
    thresholds: Thresholds
    """By label, and None for off. Empty if the present ones stay."""
    positives: int | None
    figures: dict[str, Estimate]
    warning: str | None


def with_thresholds(settings: Settings, action: str, thresholds: Thresholds) -> Settings:
    return settings.model_copy(update={action: {**getattr(settings, action), **thresholds}})


def communities_own(settings: Settings, labels: list[str]) -> Policy:
    """Rules in which INHERITED stands wherever the platform's threshold applies."""
    for action in ACTIONS[1:]:
        settings = with_thresholds(settings, action, dict.fromkeys(labels, INHERITED))
    return Policy(settings, labels, {})


class Tuner:
    def __init__(self, replay: ReplayOutput, settings: Settings, action: str, goal: Goal) -> None:
        self._replay, self._settings, self._action, self._goal = replay, settings, action, goal
        self._rules = policy_for(replay, settings).rules()
        self._own = communities_own(settings, replay.labels)

    def choose(self) -> list[Choice]:
        known, labels = self._replay.summary.labels, self._replay.labels
        unwanted = (*SWEARING, "insult") if "attack" in labels else ()
        movable = self._rules[self._action] or {x: 0.5 for x in labels if x not in unwanted}
        if self._goal.kind == "budget":
            return [self._for_budget(movable)]
        if "decision" in known:
            return [self._for_verdicts("decision", JointThreshold(movable))]
        truths = {label: columns for label in labels if (columns := truth_columns(label, known))}
        # A label with no rule at all is off on purpose, and its column does not turn it on.
        watched = {*self._rules["review"], *self._rules["block"]} or movable
        if truths := {label: truths[label] for label in truths if label in watched} or truths:
            return [self._for_label(label, columns) for label, columns in truths.items()]
        if "attack" in known:
            # The model lacks this score. Swearing is no attack, so the other rules stand in for it.
            return [self._for_verdicts("attack", _without_swearing(movable))]
        raise UserError(
            f"{self._goal} needs labels, and {self._replay.path} has none that its model scores: "
            "use a budget, as in budget=2%, or replay with --field decision=COLUMN"
        )

    def _for_label(self, label: str, columns: list[str]) -> Choice:
        curve, column = Curve(), self._replay.labels.index(label)
        stronger = self._rules["block"].get(label, np.inf) if self._action == "review" else np.inf
        off = with_thresholds(self._settings, self._action, {label: None})
        without = Rejudgement(self._replay, off)
        for chunk in self._replay.chunks("Measuring"):
            rows = self._governed(chunk, without)[:, column]
            scores = chunk.scores[rows, column]
            steps = np.where(scores >= stronger, ALWAYS, steps_of(scores))
            curve.add(steps, truth(chunk, columns)[rows])
        choice = self._from_labels(lambda _: curve.totals(), label, JointThreshold({label: 0.5}))
        return choice._replace(measured_on=" or ".join(columns))

    def _for_verdicts(self, column: str, joint: JointThreshold) -> Choice:
        """The column is about whole comments, so the rules move together."""
        return self._from_labels(cache(partial(self._verdict_totals, joint, column)), column, joint)

    def _for_budget(self, rules: dict[str, float]) -> Choice:
        """With room to spare, all rules loosen together. Without, the least harmful go first."""
        action, goal, rows = self._action, self._goal, self._replay.rows
        room = goal.allowance(rows)
        self._settings = with_thresholds(self._settings, action, rules)

        def fits(thresholds: Thresholds) -> bool:
            return self._judge(thresholds).counts()[action] <= room

        joint, dropped = JointThreshold(rules), list[str]()
        if not fits(rules):
            groups = by_harm(rules)
            while len(groups) > 1 and not fits(dict.fromkeys(dropped + groups[0])):
                dropped += groups.pop(0)
            joint = JointThreshold({label: rules[label] for label in groups[0]}, off=dropped)
            if action == "review" and groups[0][0] in SWEARING:
                # Any room left catches more abuse through the other rules than through these.
                joint = _without_swearing(rules)
        totals, at = self._verdict_totals(joint, None, OFF), joint.thresholds
        if (step := goal.best_step(totals, rows)) is None:
            raise UserError(
                f"no threshold meets {goal}: {totals.flagged[OFF]:,} of {rows:,} comments get "
                f"{action} whatever it is, by a hold, a rule, a quote, their length or their "
                "language"
            )
        # A lower threshold can also put more authors on hold, by its points or by ending trust.
        if action == "review" and not fits(at(step)):
            step = bisect_left(range(OFF), True, lo=step + 1, key=lambda s: fits(at(s)))
        thresholds, warning = {**rules, **at(step)}, None
        if set(thresholds.values()) == {None}:
            warning = f"{goal} leaves room for no {action} rule"
        elif room < FEWEST_FLAGGED:
            warning = f"{goal} is {room} of these comments, too few to be sure: replay more"
        elif lost := [x for x in rules if thresholds[x] is None and x not in SWEARING]:
            warning = f"{goal} leaves no room to {action} {' or '.join(lost)}: that is turned off"
        return Choice(action, "budget", thresholds, None, {}, warning)

    def _judge(self, thresholds: Thresholds) -> Rejudgement:
        return judge(self._replay, with_thresholds(self._settings, self._action, thresholds))

    def _verdict_totals(self, joint: JointThreshold, column: str | None, step: int) -> Totals:
        """By step, the verdicts measured against a column or, for a budget, just counted."""
        code, columns = ACTIONS.index(self._action), [*map(self._replay.labels.index, joint.labels)]
        curve, judged = Curve(), self._judge(joint.thresholds(step))
        for chunk in self._replay.chunks("Measuring"):
            governed = self._governed(chunk, judged)[:, columns]
            steps = np.where(governed, joint.steps(chunk.scores[:, columns]), NEVER).max(axis=1)
            steps[judged.actions[chunk.span] == code] = ALWAYS
            # A blocked comment is flagged, but takes no reviewer's time.
            steps[judged.actions[chunk.span] > code] = ALWAYS if column else NEVER
            curve.add(steps, truth(chunk, [column]) if column else None)
        return curve.totals()

    def _from_labels(self, measure: Measure, name: str, joint: JointThreshold) -> Choice:
        totals = measure(OFF)
        action, goal, positives, warning = self._action, self._goal, totals.positives, None
        if positives < FEWEST_POSITIVES or positives == totals.flagged[0]:
            lack = f"only {positives} positives" if positives < FEWEST_POSITIVES else "no negatives"
            warning = f"{name} has {lack}, too few to choose from: its {action} rule stays as it is"
            return Choice(action, name, {}, positives, {}, warning)
        if positives < SURE_POSITIVES:
            warning = f"{name} has only {positives} positives, too few to be sure of its figures"
        if (step := self._best_step(measure)) is None:
            warning = f"no threshold gives {goal} on {name}"
            if goal.kind != "precision":
                warning += f": its {action} rule stays as it is"
                return Choice(action, name, {}, positives, {}, warning)
            step = OFF
            warning += f" over {FEWEST_FLAGGED} comments or more: its {action} rule is turned off"
        thresholds = joint.thresholds(step)
        return Choice(action, name, thresholds, positives, measure(step).estimates(step), warning)

    def _best_step(self, measure: Measure) -> int | None:
        """The holds that a threshold causes can only add to its recall, but may cost precision."""
        step = self._goal.best_step(measure(OFF), 0)
        if step is None or self._goal.kind != "precision":
            return step

        def is_precise(at: int) -> bool:
            return measure(at).precision[at] >= self._goal.value

        def flags_few(at: int) -> bool:
            return measure(at).flagged[at] < FEWEST_FLAGGED

        if not is_precise(step):
            step = bisect_left(range(OFF), True, step, key=lambda s: is_precise(s) or flags_few(s))
        return step if is_precise(step) and not flags_few(step) else None

    def _governed(self, chunk: Chunk, judged: Rejudgement) -> NDArray[np.bool_]:
        """By row and label: false where a community's own threshold or trust applies."""
        column = chunk.table["community"].dictionary_encode(null_encoding="encode")
        rules = (self._own.rules(name)[self._action] for name in column.dictionary.to_pylist())
        inherits = [[own.get(label) == INHERITED for label in self._replay.labels] for own in rules]
        return np.array(inherits)[column.indices.to_numpy()] & ~judged.trusted(chunk)


def _without_swearing(rules: dict[str, float]) -> JointThreshold:
    swearing = [label for label in rules if label in SWEARING]
    return JointThreshold(rules, off=swearing if len(swearing) < len(rules) else ())
