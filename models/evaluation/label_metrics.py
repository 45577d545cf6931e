"""Weighted metrics of one label's scores, each as a bootstrap sample."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..data.labelled import Labelled
from .bootstrap import Bootstrap, Floats, ratio

METRICS = ("auc", "average_precision", "f1", "precision", "recall", "false_positive_rate")

_MOST_CUTS = 256
_CALIBRATION_BINS = 10


@dataclass(frozen=True)
class Outcomes:
    """The rows whose label is known, from the lowest score to the highest."""

    rows: NDArray[np.intp]
    scores: Floats
    positive: NDArray[np.bool_]
    weights: Floats

    @classmethod
    def of(cls, data: Labelled, label: str, scores: Floats) -> Self:
        targets = data.target(label)
        rows = np.flatnonzero(~np.isnan(targets))
        rows = rows[np.argsort(scores[rows])]
        return cls(rows, scores[rows], targets[rows] >= 0.5, data.weights[rows].astype(np.float64))

    def subset(self, places: NDArray[np.intp]) -> Self:
        return type(self)(
            self.rows[places], self.scores[places], self.positive[places], self.weights[places]
        )

    def ranks(self) -> NDArray[np.intp]:
        """Each row's place among the distinct scores."""
        return np.cumsum(np.diff(self.scores, prepend=self.scores[:1]) > 0, dtype=np.intp)

    def by_rank(self) -> tuple[Floats, Floats]:
        """The weight of the negative rows, and of the positive ones, at each distinct score."""
        ranks = self.ranks()
        negatives = np.bincount(ranks, self.weights * ~self.positive)
        positives = np.bincount(ranks, self.weights * self.positive)
        return negatives.astype(np.float64), positives.astype(np.float64)


def label_metrics(outcomes: Outcomes, threshold: float, bootstrap: Bootstrap) -> dict[str, Floats]:
    return _ranking_metrics(outcomes, bootstrap) | threshold_metrics(outcomes, threshold, bootstrap)


def threshold_metrics(
    outcomes: Outcomes, threshold: float, bootstrap: Bootstrap
) -> dict[str, Floats]:
    cells = 2 * outcomes.positive.astype(np.intp) + (outcomes.scores >= threshold)
    passed, false_alarms, missed, caught = bootstrap.totals(
        outcomes.rows, outcomes.weights, cells, 4
    ).T
    return {
        "f1": ratio(2 * caught, 2 * caught + false_alarms + missed),
        "precision": ratio(caught, caught + false_alarms),
        "recall": ratio(caught, caught + missed),
        "false_positive_rate": ratio(false_alarms, false_alarms + passed),
        "accuracy": ratio(caught + passed, caught + passed + false_alarms + missed),
    }


def calibration_curve(outcomes: Outcomes) -> tuple[Floats, Floats, Floats]:
    """For each tenth of the range that has rows: weight, mean score and share of positives."""
    bins = np.minimum(outcomes.scores * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(np.intp)
    weight, score, positive = (
        np.bincount(bins, outcomes.weights * values).astype(np.float64)
        for values in (1, outcomes.scores, outcomes.positive)
    )
    used = weight > 0
    return weight[used], score[used] / weight[used], positive[used] / weight[used]


def calibration_error(outcomes: Outcomes) -> float:
    weight, score, observed = calibration_curve(outcomes)
    return float(ratio(weight @ np.abs(score - observed), weight.sum()))


def weight_below(weights: Floats) -> Floats:
    """For bins in rising order of score: the weight under each, with a tie counting half."""
    return np.cumsum(weights, axis=-1) - weights / 2


def _ranking_metrics(outcomes: Outcomes, bootstrap: Bootstrap) -> dict[str, Floats]:
    # Both metrics depend only on where rows fall among the positives' scores. Resamples use a few
    # hundred of those as cuts, and are then shifted by the little that this loses on the data.
    cuts = np.unique(outcomes.scores[outcomes.positive])
    cuts = cuts[:: len(cuts) // _MOST_CUTS + 1]
    bins = np.searchsorted(cuts, outcomes.scores) + np.searchsorted(cuts, outcomes.scores, "right")
    width = 2 * len(cuts) + 1
    totals = bootstrap.totals(
        outcomes.rows, outcomes.weights, bins + width * outcomes.positive, 2 * width
    )
    coarse = _auc_and_average_precision(totals[:, :width], totals[:, width:])
    exact = _auc_and_average_precision(*outcomes.by_rank())
    return {name: np.clip(coarse[name] - coarse[name][0] + exact[name], 0, 1) for name in exact}


def _auc_and_average_precision(negatives: Floats, positives: Floats) -> dict[str, Floats]:
    all_negatives, all_positives = negatives.sum(axis=-1), positives.sum(axis=-1)
    ordered_pairs = (positives * weight_below(negatives)).sum(axis=-1)
    caught = np.cumsum(positives[..., ::-1], axis=-1)
    flagged = caught + np.cumsum(negatives[..., ::-1], axis=-1)
    precisions = (positives[..., ::-1] * caught / np.maximum(flagged, 1e-300)).sum(axis=-1)
    return {
        "auc": ratio(ordered_pairs, all_positives * all_negatives),
        "average_precision": ratio(precisions, all_positives * (all_negatives > 0)),
    }
