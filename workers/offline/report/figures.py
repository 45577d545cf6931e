"""What the page draws. None of it grows with the number of comments."""

import re
from pathlib import PurePath
from typing import Any

import numpy as np

from ....models.scorer import HARMS
from ....schemas.environment import as_variables, settings_from
from ..replay.output import ReplayOutput
from ..tuning.curves import STEPS, Curve, steps_of
from ..tuning.judging import Rejudgement, policy_for
from ..tuning.labels import BY_HARM, truth, truth_columns
from ..tuning.printing import env_line
from .period import Period
from .profiles import Profiles
from .rankings import most_escalated, most_flagged
from .sample import take_examples, take_sample

_BARS = 50
_CURVE_STEP = STEPS // 100
_COPIED = ("DOUSE_COMMUNITIES__", "DOUSE_ESCALATION__", "DOUSE_UNREAD_", "DOUSE_MODEL_LABELS")


def gather(judged: Rejudgement) -> dict[str, Any]:
    replay, summary = judged.replay, judged.replay.summary
    period, profiles = Period(judged), Profiles(judged)
    columns, verdict_truth = _truth_columns(replay.labels, summary.labels)
    names = {label: " or ".join(own) for label, own in columns.items()}
    truths = {names[label]: own for label, own in columns.items()}
    blocks = {k: v for k, v in summary.settings.items() if k.startswith("DOUSE_BLOCK__")}
    return {
        "dumps": [PurePath(dump.path).name for dump in summary.dumps[:3]],
        "more_dumps": len(summary.dumps[3:]),
        "skipped": sum(sum(dump.skipped.values()) for dump in summary.dumps),
        "rejected": sum(dump.rejected for dump in summary.dumps),
        "is_damaged": any(dump.error for dump in summary.dumps),
        "model": summary.model.name,
        "comments": replay.rows,
        "actions": judged.counts(),
        "period": period.as_json(),
        "labels": replay.labels,
        "by_harm": BY_HARM,
        "harms": HARMS,
        "thresholds": judged.policy.rules(),
        "replayed_block": policy_for(replay, settings_from(blocks)).rules()["block"],
        "escalation": judged.settings.escalation.model_dump(),
        "env_lines": _env_lines(judged),
        **_distributions(replay, columns),
        "truth_of": names,
        "verdict_truth": verdict_truth,
        "sample": take_sample(judged, period, truths, profiles),
        "examples": take_examples(judged, profiles),
        "profiles": profiles.table,
        "house_rules": [rule.model_dump() for rule in summary.rules],
        "most_flagged": most_flagged(judged),
        "escalated": len(judged.escalations.peaks),
        "most_escalated": most_escalated(judged),
    }


def _truth_columns(labels: list[str], known: list[str]) -> tuple[dict[str, list[str]], str | None]:
    """As `tune` chooses them: each label's columns, and the one for whole verdicts, if any."""
    own = {label: columns for label in labels if (columns := truth_columns(label, known))}
    if "decision" in known or ("attack" in known and not own):
        column = "decision" if "decision" in known else "attack"
        return {label: [column] for label in labels}, column
    return own, None


def _distributions(replay: ReplayOutput, columns: dict[str, list[str]]) -> dict[str, Any]:
    histograms = {label: np.zeros(_BARS, np.int64) for label in replay.labels}
    curves = {label: Curve() for label in columns}
    for chunk in replay.chunks("Reporting"):
        for label, steps in zip(replay.labels, steps_of(chunk.scores).T, strict=True):
            bars = np.minimum(steps * _BARS // STEPS, _BARS - 1)
            histograms[label] += np.bincount(bars, minlength=_BARS)
            if label in curves:
                curves[label].add(steps, truth(chunk, columns[label]))
    points = slice(0, STEPS + 1, _CURVE_STEP)
    return {
        "histograms": {label: counts.tolist() for label, counts in histograms.items()},
        "curves": {
            label: {
                name: getattr(curve.totals(), name)[points].round(3).tolist()
                for name in ("precision", "recall")
            }
            for label, curve in curves.items()
        },
    }


def _env_lines(judged: Rejudgement) -> list[str]:
    """All that the page's counts rest on, apart from the sliders' thresholds."""
    summary = judged.replay.summary
    variables = {
        "DOUSE_MODEL": summary.model.setting,
        "DOUSE_RULES": summary.settings.get("DOUSE_RULES", ""),
        **{k: v for k, v in as_variables(judged.settings).items() if k.startswith(_COPIED)},
    }
    # Judging again cannot bring back reviews that the replay did not give.
    if summary.settings.get("DOUSE_UNREAD_LANGUAGE") == "off":
        variables["DOUSE_UNREAD_LANGUAGE"] = "off"
    # An underscore stands for any character of a community's name that would break the line.
    return [env_line(re.sub(r"[^\w.-]", "_", k), v) for k, v in variables.items() if v]
