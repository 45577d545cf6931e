"""What the demo shows: the first comments with their verdicts, the escalations and a count."""

from collections import Counter
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from ....schemas.comment import Comment
from ...display import ACTION_STYLES, describe_escalation, describe_reasons, plural, printable
from ...offline.dumps import Rejected, Skipped

_ROWS_SHOWN = 40
_TEXT_SHOWN = 120


class Summary:
    def __init__(self) -> None:
        self.awaited = 0
        self._shown: list[tuple[Comment, dict[str, Any]]] = []
        self._escalations: dict[str, dict[str, Any]] = {}
        self._actions: Counter[str] = Counter()
        self._left_out: Counter[str] = Counter()

    def expect(self, comment: Comment) -> None:
        self.awaited += 1
        if len(self._shown) < _ROWS_SHOWN:
            self._shown.append((comment, {}))

    def leave_out(self, row: Skipped | Rejected) -> None:
        self._left_out[row.reason if isinstance(row, Skipped) else row.cause] += 1

    def add_verdict(self, verdict: dict[str, Any]) -> None:
        self.awaited -= 1
        self._actions[verdict["action"]] += 1
        identity = (verdict["id"], verdict["community"], verdict["author_id"])
        for comment, slot in self._shown:
            if not slot and (comment.id, comment.community, comment.author_id) == identity:
                slot.update(verdict)
                return

    def add_escalation(self, escalation: dict[str, Any]) -> None:
        self._escalations[escalation["id"]] = escalation

    def print(self) -> None:
        console = Console(highlight=False, markup=False, emoji=False)
        table = Table(
            Column("author", max_width=14, overflow="fold"),
            Column("comment", ratio=3, overflow="fold"),
            Column("action", width=6),
            Column("why", ratio=2, overflow="fold"),
            Column("points", width=10),
            box=box.SIMPLE_HEAD,
            expand=True,
            pad_edge=False,
        )
        for comment, verdict in self._shown:
            text, author = comment.text, verdict["author"] or {"points": 0}
            table.add_row(
                Text(printable(comment.author_id or "")),
                Text(printable(text[:_TEXT_SHOWN] + "…" * (len(text) > _TEXT_SHOWN))),
                Text(verdict["action"], ACTION_STYLES[verdict["action"]]),
                describe_reasons({"reasons": verdict["reasons"][:2]}),
                "{points:g} {level}".format_map(author).removesuffix("none")
                if author["points"]
                else "",
            )
        console.print(table)
        for escalation in list(self._escalations.values())[:_ROWS_SHOWN]:
            console.print(describe_escalation(escalation), style="magenta")
        total = self._actions.total()
        counts = ", ".join(f"{self._actions[action]} {action}" for action in ACTION_STYLES)
        cut = f" The table has the first {_ROWS_SHOWN}." if total > _ROWS_SHOWN else ""
        escalations = plural(len(self._escalations), "escalation")
        console.print(f"\n{plural(total, 'comment')}: {counts}; {escalations}.{cut}")
        for cause, count in self._left_out.most_common(5):
            console.print(printable(f"{plural(count, 'row')} left out: {cause}"))
