"""A report as tables for the terminal."""

from collections.abc import Iterator
from typing import Any

from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from .bootstrap import Estimate
from .label_metrics import METRICS

_HEADINGS = ("AUC", "average\nprecision", "F1", "precision", "recall", "false\nalarms")
_GROUP_AUCS = {"subgroup_auc": "subgroup\nAUC", "bpsn_auc": "BPSN\nAUC", "bnsp_auc": "BNSP\nAUC"}
_MOST_GROUPS = 40


def report_tables(report: dict[str, Any]) -> Iterator[RenderableType]:
    weighted = ", weighted" if report["weighted"] else ""
    yield Text(
        f"{report['rows']:,} rows{weighted}, with 95% intervals. "
        f"A score of {report['threshold']:g} or more is a flag.\n"
        "Recall is the share of positive rows flagged; false alarms, of harmless rows."
    )
    for model in report["models"]:
        yield from _metrics_table(model["name"], model)
        if difference := model.get("difference"):
            yield from _metrics_table(
                f"{model['name']} minus {difference['from']}", difference, "+"
            )
        for column, by_label in model["groups"].items():
            for label, groups in by_label.items():
                if groups:
                    yield from _groups_table(f"{model['name']}: {label} by {column}", groups)


def span_tables(report: dict[str, Any]) -> Iterator[RenderableType]:
    yield Text(f"{report['rows']:,} rows, with 95% intervals.\n")
    table = _table("model", "label", "span F1")
    for model in report["models"]:
        table.add_row(_literal(model["name"]), model["label"], _with_interval(model["span_f1"]))
    yield table


def _metrics_table(title: str, summary: dict[str, Any], sign: str = "") -> Iterator[RenderableType]:
    table = _table("label", *_HEADINGS)
    rows = summary["labels"] | ({"mean": summary["mean"]} if len(summary["labels"]) > 1 else {})
    for label, figures in rows.items():
        name = Text(label)
        if "rows" in figures:
            name.append(f"\n{figures['positives']:,} of {figures['rows']:,}", "dim")
        table.add_row(name, *(_with_interval(figures[metric], sign) for metric in METRICS))
    yield from (Text(), _literal(title, "bold"), table)


def _groups_table(title: str, groups: dict[str, Any]) -> Iterator[RenderableType]:
    shown = sorted(sorted(groups, key=lambda name: -groups[name]["rows"])[:_MOST_GROUPS])
    # Where each group has one class, as HateCheck's functionalities do, accuracy says it all.
    mixed = any(group["subgroup_auc"] is not None for group in groups.values())
    rates = ("recall", "false_positive_rate") if mixed else ("accuracy",)
    aucs = _GROUP_AUCS if mixed else {}
    headings = ("recall", "false\nalarms") if mixed else ("accuracy", "interval")
    table = _table("group", "rows", "positive", *headings, *aucs.values())
    for name in shown:
        group = groups[name]
        table.add_row(
            _literal(name),
            f"{group['rows']:,}",
            f"{group['positives']:,}",
            *(_number(group[rate]["value"]) for rate in rates),
            *([_number(group[auc]) for auc in aucs] or [_interval(group["accuracy"])]),
        )
    yield from (Text(), _literal(title, "bold"), table)
    if len(groups) > len(shown):
        yield Text(f"These are the largest {len(shown)} of {len(groups):,}; --json has them all.")


def _table(first: str, *figures: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=0)
    table.add_column(first, overflow="fold")
    for heading in figures:
        table.add_column(heading, justify="right", overflow="fold")
    return table


def _with_interval(figure: Estimate, sign: str = "") -> Text:
    joint = "\n" if sign else "-"
    interval = _interval(figure, sign, joint)
    return Text.assemble(_number(figure["value"], sign), (interval and f"\n{interval}", "dim"))


def _interval(figure: Estimate, sign: str = "", joint: str = "-") -> str:
    if figure["low"] is None or figure["high"] is None:
        return ""
    if sign:
        return f"{figure['low']:+.4f}{joint}to {figure['high']:+.4f}"
    return joint.join(f"{end:.3f}".removeprefix("0")[:4] for end in (figure["low"], figure["high"]))


def _number(value: float | None, sign: str = "") -> str:
    return "-" if value is None else f"{value:{sign}.4f}"


def _literal(text: str, style: str = "") -> Text:
    """Names come from users' files, so they must not act as markup or control the terminal."""
    return Text("".join(char if char.isprintable() else "?" for char in text), style)
