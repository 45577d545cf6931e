"""Settles from a file as a whole whether its dates have the day or the month first."""

from collections.abc import Callable, Iterable
from typing import Any

from ....schemas.errors import UserError
from ...core.prepare.times import puts_day_first
from .mapping import DATE_ORDER

ORDERS = {"day-first": True, "month-first": False}


class DateOrder:
    def __init__(
        self, name: str, order: str | None, look_ahead: Callable[[], Iterable[Any]]
    ) -> None:
        """`look_ahead` gives the file's dates from its start, and is called at most once."""
        if order and order not in ORDERS:
            raise UserError(f"{DATE_ORDER} must be {' or '.join(ORDERS)}")
        self._name, self._look_ahead = name, look_ahead
        self._day_first = ORDERS[order] if order else None
        self.position = 0
        """Of the row in hand."""

    def day_first(self, text: str) -> bool:
        if self._day_first is None:
            hints = (hint for hint in map(puts_day_first, self._look_ahead()) if hint is not None)
            self._day_first = next(hints, puts_day_first(text))
        if self._day_first is None:
            raise UserError(
                f"{self._name}, at {self.position}: {text!r} could have the day or the month "
                f"first. Pass --field {DATE_ORDER}=day-first or {DATE_ORDER}=month-first"
            )
        return self._day_first
