"""The figures that `douse evaluate --plots` draws."""

import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.metrics import precision_recall_curve, roc_curve

from ..data.labelled import Labelled
from .bootstrap import Floats
from .label_metrics import Outcomes, calibration_curve
from .scored import Scored

EpochFigures = Sequence[Mapping[str, float]]
Curve = Callable[[Outcomes], tuple[Floats, Floats]]


@rc_context({"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False})
def draw_plots(
    folder: Path,
    data: Labelled,
    models: Sequence[Scored],
    report: dict[str, Any],
    histories: Mapping[str, EpochFigures],
) -> list[Path]:
    def curves(curve: Curve, x: str, y: str, metric: str, diagonal: bool, marker: str) -> Figure:
        labels = [label for label in data.labels if any(label in m.scores for m in models)]
        figure, panels = _panels(labels, x, y)
        for label, axes in panels.items():
            for index, model in enumerate(models):
                figures = report["models"][index]["labels"].get(label)
                if figures and figures["auc"]["value"] is not None:
                    value = figures[metric]
                    value = value["value"] if isinstance(value, dict) else value
                    points = curve(Outcomes.of(data, label, model.scores[label]))
                    name = f"{_short(model.name)} ({value:.4f})"
                    axes.plot(*points, color=f"C{index}", marker=marker, label=name)
            _finish_square(axes, _LEGEND_TITLES[metric], diagonal)
        return figure

    figures = {
        "roc": curves(_roc, "false positive rate", "true positive rate", "auc", True, ""),
        "precision-recall": curves(_pr, "recall", "precision", "average_precision", False, ""),
        "calibration": curves(
            _calibration, "mean score", "share that is positive", "calibration_error", True, "o"
        ),
        "label-counts": _label_counts(data),
    }
    if len(data.known_labels()) > 1:
        figures["label-correlation"] = _label_correlation(data)
    if histories:
        figures["loss"] = _loss(histories)
    for name, figure in figures.items():
        figure.savefig(folder / f"{name}.png", dpi=110)
    return [folder / f"{name}.png" for name in figures]


_LEGEND_TITLES = {
    "auc": "AUC",
    "average_precision": "average precision",
    "calibration_error": "calibration error",
}


def _roc(rows: Outcomes) -> tuple[Floats, Floats]:
    false_rate, true_rate, _ = roc_curve(rows.positive, rows.scores, sample_weight=rows.weights)
    return false_rate, true_rate


def _pr(rows: Outcomes) -> tuple[Floats, Floats]:
    precision, recall, _ = precision_recall_curve(
        rows.positive, rows.scores, sample_weight=rows.weights, drop_intermediate=True
    )
    return recall, precision


def _calibration(rows: Outcomes) -> tuple[Floats, Floats]:
    return calibration_curve(rows)[1:]


def _label_counts(data: Labelled) -> Figure:
    figure, panels = _panels([f"Positive rows, of {len(data.texts):,}"], "rows", "", width=6)
    (axes,) = panels.values()
    labels = data.known_labels()
    counts = [int((data.target(label) >= 0.5).sum()) for label in labels]
    axes.bar_label(axes.barh(labels, counts), fmt="{:,.0f}", padding=3)
    axes.invert_yaxis()
    return figure


def _label_correlation(data: Labelled) -> Figure:
    figure, panels = _panels(["Correlation of labels"], "", "", width=6, height=5)
    (axes,) = panels.values()
    labels = data.known_labels()
    matrix = np.array([[_correlation(data, one, other) for other in labels] for one in labels])
    figure.colorbar(axes.imshow(matrix, cmap="RdBu_r", vmin=-1, vmax=1))
    axes.set_xticks(range(len(labels)), labels, rotation=35, ha="right")
    axes.set_yticks(range(len(labels)), labels)
    for (row, column), value in np.ndenumerate(matrix):
        text, color = "-" if np.isnan(value) else f"{value:.2f}", "w" if abs(value) > 0.6 else "k"
        axes.text(column, row, text, color=color, ha="center", va="center")
    return figure


def _correlation(data: Labelled, one: str, other: str) -> float:
    pair = np.array([data.target(one), data.target(other)])
    known = ~np.isnan(pair).any(axis=0) & (data.weights > 0)
    if not known.any() or not np.ptp(pair[:, known], axis=1).all():
        return math.nan
    spread = np.cov(pair[:, known], aweights=data.weights[known], ddof=0)
    return float(spread[0, 1] / math.sqrt(spread[0, 0] * spread[1, 1]))


def _loss(histories: Mapping[str, EpochFigures]) -> Figure:
    figure, panels = _panels(list(histories), "epoch", "loss")
    for name, axes in panels.items():
        epochs = [step["epoch"] for step in histories[name]]
        for key, line in (("train_loss", "training"), ("validation_loss", "validation")):
            axes.plot(epochs, [step[key] for step in histories[name]], marker="o", label=line)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.legend()
    return figure


def _panels(
    titles: list[str], x: str, y: str, width: float = 4.4, height: float = 4
) -> tuple[Figure, dict[str, Axes]]:
    columns, rows = min(len(titles), 3), math.ceil(len(titles) / 3)
    figure = Figure((width * columns, height * rows), layout="constrained")
    return figure, {
        title: figure.add_subplot(rows, columns, place, title=_short(title), xlabel=x, ylabel=y)
        for place, title in enumerate(titles, 1)
    }


def _finish_square(axes: Axes, legend_title: str, diagonal: bool) -> None:
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    if axes.lines:
        axes.legend(title=legend_title, fontsize=8, title_fontsize=8, loc="best")
    else:
        axes.text(0.5, 0.6, "the rows are all of one class", ha="center")
    if diagonal:
        axes.plot([0, 1], [0, 1], color="0.7", linestyle=":", zorder=0)


def _short(name: str) -> str:
    return name if len(name) <= 32 else f"…{name[-31:]}"
