"""A tuning's results as lines for `.env` and as tables for a terminal."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text

from ....models.evaluation.bootstrap import Estimate
from ....schemas.environment import variable_name
from ...display import printable
from .choosing import Choice, Thresholds


def chosen_variables(choices: Sequence[Choice]) -> dict[str, str]:
    return {
        variable_name((choice.action, label)): _spelled(threshold)
        for choice in choices
        for label, threshold in choice.thresholds.items()
    }


def env_line(name: str, value: str) -> str:
    is_plain = re.fullmatch(r"[\w./:@~-]+", value)
    return f"{name}={value if is_plain else json.dumps(value, ensure_ascii=False)}"


def choices_table(choices: Sequence[Choice]) -> Table:
    table = _table("Rule", "Measured on", "Threshold", "Positives", "Precision", "Recall")
    for choice in choices:
        table.add_row(
            choice.action,
            choice.measured_on,
            _listed(choice.thresholds),
            "" if choice.positives is None else f"{choice.positives:,}",
            *(_with_interval(choice.figures.get(name)) for name in ("precision", "recall")),
        )
    return table


def comparison_tables(comparison: dict[str, Any]) -> Iterator[Table | Text]:
    before, after, comments = comparison["before"], comparison["after"], comparison["comments"]
    totals = _table("", "Before", "After", "Change")
    if before["model"] != after["model"]:
        totals.add_row("model", _plain(before["model"]), _plain(after["model"]))
    for kind in ("actions", "escalations"):
        for name, old in before[kind].items():
            new = after[kind][name]
            if kind == "actions":
                cells = [name, *(f"{n:,} ({n / max(comments, 1):.2%})" for n in (old, new))]
            else:
                cells = [f"escalations to {name}", f"{old:,}", f"{new:,}"]
            totals.add_row(*cells, f"{new - old:+,}")
    yield totals
    yield Text(f"{comparison['verdicts_changed']:,} of {comments:,} verdicts change.")
    for move in comparison["moves"]:
        yield Text(f"  {move['from']} to {move['to']}: {move['comments']:,}, such as")
        for example in move["examples"]:
            words = " ".join((example["text"] or "").split())
            line = f"    {example['id']} ({example['label']} {example['score']:.3f}) {words}"
            yield Text(printable(line[:200]), no_wrap=True, overflow="ellipsis")
    yield Text(f"{comparison['authors_changed']:,} authors' highest level changes.")
    for author in comparison["authors"]:
        place = f" in {author['community']}" if author["community"] else ""
        yield _plain(f"  {author['author_id']}{place}: {author['from']} to {author['to']}")


def _table(*columns: str) -> Table:
    return Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False)


def _plain(text: str) -> Text:
    return Text(printable(text))


def _spelled(threshold: float | None) -> str:
    return "off" if threshold is None else f"{threshold:g}"


def _listed(thresholds: Thresholds) -> str:
    lines = (f"{label} {_spelled(threshold)}" for label, threshold in thresholds.items())
    return "\n".join(lines) or "unchanged"


def _with_interval(estimate: Estimate | None) -> str:
    if not estimate or estimate["value"] is None:
        return ""
    return "{value:.1%} ({low:.1%} to {high:.1%})".format_map(estimate)
