"""Everything that is measured on labelled rows, as the document that `--json` prints."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ..data.labelled import Labelled
from .bootstrap import Bootstrap, Estimate, Floats, defined, estimate
from .groups import Grouping, group_metrics
from .label_metrics import METRICS, Outcomes, calibration_error, label_metrics
from .scored import Scored

Samples = Mapping[str, Mapping[str, Floats]]
"""Bootstrap samples by label and metric."""


def measure(data: Labelled, models: Sequence[Scored], threshold: float = 0.5) -> dict[str, Any]:
    """Each model's figures and, from the second on, how they differ from the first one's."""
    bootstrap = Bootstrap(len(data.texts))
    groupings = {column: Grouping(values) for column, values in data.groups.items()}
    reports: list[dict[str, Any]] = []
    first: Samples = {}
    for model in models:
        outcomes = {label: Outcomes.of(data, label, model.scores[label]) for label in model.scores}
        samples = {
            label: label_metrics(rows, threshold, bootstrap) for label, rows in outcomes.items()
        }
        report: dict[str, Any] = {"name": model.name, **_summary(samples)}
        for label, rows in outcomes.items():
            report["labels"][label] |= {
                "rows": len(rows.rows),
                "positives": int(rows.positive.sum()),
                "calibration_error": defined(calibration_error(rows)),
            }
        report["groups"] = {
            column: {
                label: group_metrics(rows, grouping, threshold, bootstrap)
                for label, rows in outcomes.items()
            }
            for column, grouping in groupings.items()
        }
        if differences := _differences(samples, first):
            report["difference"] = {"from": models[0].name, **_summary(differences)}
        first = first or samples
        reports.append(report)
    return {
        "rows": len(data.texts),
        "weighted": bool((data.weights != 1).any()),
        "threshold": threshold,
        "models": reports,
    }


def _differences(samples: Samples, first: Samples) -> Samples:
    return {
        label: {metric: samples[label][metric] - first[label][metric] for metric in METRICS}
        for label in samples
        if label in first
    }


def _summary(samples: Samples) -> dict[str, Any]:
    return {
        "labels": {
            label: {metric: estimate(by_metric[metric]) for metric in METRICS}
            for label, by_metric in samples.items()
        },
        "mean": {
            metric: _mean(by_metric[metric] for by_metric in samples.values()) for metric in METRICS
        },
    }


def _mean(samples: Iterable[Floats]) -> Estimate:
    """The mean over the labels for which the data defines the metric."""
    samples = list(samples)
    usable = [sample for sample in samples if not np.isnan(sample[0])]
    return estimate(np.mean(usable or samples, axis=0))
