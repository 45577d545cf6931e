"""Finds the columns of a saved topic of Debezium's events. The core reads the events."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from ....schemas.comment import BadMessage
from ...core.prepare.debezium import ChangeReader, as_row
from .mapping import Columns, columns_of

recognise_change = ChangeReader({}).recognise


def change_columns(records: Iterable[dict[str, Any]]) -> Columns:
    """The rows' columns, and the paths in `source`."""
    rows = []
    for record in records:
        with suppress(BadMessage):
            change = recognise_change(record)
            rows.append(as_row(change.after or change.before) if change else record)
            if change and "source" in change.body:
                rows.append({"source": change.body["source"]})
    return columns_of(rows)
