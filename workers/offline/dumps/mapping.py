"""Decides which of a dump's columns holds each field of a comment."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

from ....models.data.cells import parser_for
from ....models.data.columns import ID_NAMES, LABEL_NAMES, TEXT_NAMES, find_column, listed
from ....schemas.errors import UserError
from ...core.prepare.documents import Preparer

Columns = dict[str, dict[int, Any]]
"""By dotted path, each column's cells that are not empty, by row."""

# Best first. Letter case and separators do not matter, so "author id" also finds `author.id`.
USUAL_NAMES: dict[str, tuple[str, ...]] = {
    "text": (*TEXT_NAMES, "content rendered"),
    "id": ID_NAMES,
    "author_id": (
        *("author id", "user id", "author", "username", "user", "author username"),
        *("user username", "user login", "author name", "screen name", "commenter"),
    ),
    "community": ("community", "community id", "subreddit", "forum", "forum id", "site", "site id"),
    "created_at": (
        *("created at", "created utc", "created", "created on", "created date", "created time"),
        *("creation date", "date created", "published at", "published", "posted at", "posted"),
        *("comment date gmt", "comment date", "date gmt", "timestamp", "datetime", "date", "time"),
    ),
    "updated_at": ("updated at", "edited at"),
    "author_tags": ("author tags", "author roles", "user tags", "user roles"),
    "author_created_at": (
        *("author created at", "author created utc", "user created at", "account created at"),
    ),
    **LABEL_NAMES,
    "decision": ("decision",),
}
OPTIONS = ("date_order", "rows", "encoding")
"""Not fields, but given among them."""
DATE_ORDERS = {"day-first": True, "month-first": False}

_DEEPEST_PATH = 6
_STRAY_SHARE = 0.02
# Columns of these names often mean something else.
_OFTEN_OTHER = ("author_tags", "author_created_at", "decision")
_prepare = Preparer(strict=True, day_first=lambda _: True).comment
_LIKELY = {
    "author_id": re.compile(
        "user|author|name|nick|send|from|owner|actor|account|poster|member|login|mail|by$|uid|who"
    ),
    "created_at": re.compile(r"date|time|creat|posted|publish|sent|when|day|(\b|_)(at|on|ts)$"),
}


def parse_fields(
    options: Sequence[str] | None, rows: str | None = None, encoding: str | None = None
) -> dict[str, str]:
    """From the values of `--field`, `--rows` and `--encoding`."""
    fields = {name: value for name, value in [("rows", rows), ("encoding", encoding)] if value}
    for option in options or ():
        name, equals, column = option.partition("=")
        if not equals:
            raise UserError(f"--field {option}: write it as NAME=COLUMN, as in text=body")
        fields[name.strip().lower()] = column
    return fields


def check_fields(fields: Mapping[str, str]) -> None:
    if unknown := [field for field in fields if field not in (*USUAL_NAMES, *OPTIONS)]:
        raise UserError(
            f"there is no field {unknown[0]!r}: choose from {', '.join(USUAL_NAMES)}, date_order"
        )
    if fields.get("date_order") and fields["date_order"] not in DATE_ORDERS:
        raise UserError(f"date_order must be {' or '.join(DATE_ORDERS)}")
    try:
        "".encode(fields.get("encoding") or "utf-8")
    except (LookupError, ValueError):
        raise UserError(f"there is no encoding {fields['encoding']!r}: try cp1252") from None


def known_names(fields: Mapping[str, str]) -> list[str]:
    return [*filter(None, map(fields.get, USUAL_NAMES)), *chain(*USUAL_NAMES.values())]


def choose_columns(
    name: str, columns: Columns, fields: Mapping[str, str], own: Mapping[str, str]
) -> dict[str, str]:
    """The user's choice for each field, or else the export's own, or else a usual name.

    A field that the user set to nothing stays unmapped.
    """
    mapping = {
        field: find_column(columns, names.split()) or names.split()[0]
        for field, names in own.items()
        if field not in fields
    }
    for field in filter(fields.get, USUAL_NAMES):
        if (column := find_column(columns, [wanted := fields[field]])) is None:
            raise UserError(
                f"{name} has no column {wanted!r} for {field}; it has {listed(columns)}"
            )
        mapping[field] = column
    mapping |= usual_columns(columns, fields, mapping)
    return {field: mapping[field] for field in USUAL_NAMES if field in mapping}


def usual_columns(
    columns: Columns, fields: Mapping[str, str], mapping: Mapping[str, str]
) -> dict[str, str]:
    """Columns for the fields that are neither mapped yet nor set by the user."""
    free, chosen = [column for column in columns if column not in mapping.values()], {}
    for field in (field for field in USUAL_NAMES if field not in fields and field not in mapping):
        found = [column for name in USUAL_NAMES[field] if (column := find_column(free, [name]))]
        if field in _OFTEN_OTHER:
            found = [column for column in found if _may_hold(field, column, columns[column])]
        for column in found:
            if not any(_is_stray(columns[column], columns[other]) for other in found):
                chosen.setdefault(field, column)
    return chosen


def likely_columns(field: str, columns: Columns, mapping: Mapping[str, str]) -> list[str]:
    free = (column for column in columns if columns[column] and column not in mapping.values())
    return [column for column in free if _LIKELY[field].search(column.lower())]


def columns_of(rows: Iterable[dict[str, Any]]) -> Columns:
    columns: Columns = {}
    for number, row in enumerate(rows):
        for path, value in leaves(row):
            cells = columns.setdefault(path, {})
            if value not in (None, "", {}):
                cells[number] = value
    return columns


def leaves(row: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value that is not an object, with its dotted path. MongoDB's `{"$date": 1}` is one."""
    for key, value in row.items():
        is_object = type(value) is dict and value and not next(iter(value)).startswith("$")
        if is_object and prefix.count(".") < _DEEPEST_PATH:
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _is_stray(cells: dict[int, Any], other: dict[int, Any]) -> bool:
    """Whether only odd rows fill a column, beside another that could hold the same field."""
    shared = len(cells.keys() & other.keys())
    return len(cells) < len(other) and shared <= max(1, _STRAY_SHARE * len(other))


def _may_hold(field: str, column: str, cells: dict[int, Any]) -> bool:
    for cell in cells.values():
        with suppress(ValueError):
            if field == "decision":
                parser_for(field, column)(cell)
            else:
                _prepare({"id": 1, "text": "", field: cell})
            return True
    return not cells
