"""Metrics by group: accuracy, and the three AUCs that show bias against an identity."""

from typing import Any

import numpy as np

from .bootstrap import Bootstrap, defined, estimate
from .label_metrics import Outcomes, threshold_metrics, weight_below


class Grouping:
    """A column's groups. Rows with an empty value are in none, but count as background."""

    def __init__(self, values: list[str]) -> None:
        self.names = sorted(set(values))
        code_of = {name: code for code, name in enumerate(self.names)}
        self.codes = np.array([code_of[value] for value in values])


def group_metrics(
    outcomes: Outcomes, grouping: Grouping, threshold: float, bootstrap: Bootstrap
) -> dict[str, dict[str, Any]]:
    negatives, positives = outcomes.by_rank()
    all_negatives, all_positives, ranks = negatives.sum(), positives.sum(), outcomes.ranks()
    # A row's wins: the weight of the other class's rows that it is rightly ordered against.
    wins = outcomes.weights * np.where(
        outcomes.positive,
        weight_below(negatives)[ranks],
        all_positives - weight_below(positives)[ranks],
    )
    codes = grouping.codes[outcomes.rows]
    order = np.argsort(codes, kind="stable")
    starts = np.searchsorted(codes[order], np.arange(1, len(grouping.names)))
    groups: dict[str, dict[str, Any]] = {}
    for name, places in zip(grouping.names, np.split(order, starts), strict=True):
        if not name or not len(places):
            continue
        group = outcomes.subset(places)
        negatives, positives = group.by_rank()
        inside = float(positives @ weight_below(negatives))
        at_threshold = threshold_metrics(group, threshold, bootstrap)
        groups[name] = {
            "rows": len(places),
            "positives": int(group.positive.sum()),
            **{
                metric: estimate(at_threshold[metric])
                for metric in ("accuracy", "recall", "false_positive_rate")
            },
            "subgroup_auc": _share(inside, positives.sum(), negatives.sum()),
            "bpsn_auc": _share(
                wins[places][~group.positive].sum() - inside,
                _rest(all_positives, positives.sum()),
                negatives.sum(),
            ),
            "bnsp_auc": _share(
                wins[places][group.positive].sum() - inside,
                positives.sum(),
                _rest(all_negatives, negatives.sum()),
            ),
        }
    return groups


def _share(ordered_pairs: float, positives: float, negatives: float) -> float | None:
    return defined(ordered_pairs / (positives * negatives)) if positives and negatives else None


def _rest(whole: float, part: float) -> float:
    """Zero, not rounding noise, where the part is the whole."""
    return whole - part if part < whole * (1 - 1e-9) else 0.0
