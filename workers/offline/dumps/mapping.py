"""Decides which of a dump's columns holds each field of a comment."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

from ....models.data.columns import ID_NAMES, TEXT_NAMES, find_column, listed
from ....models.scorer import LABELS
from ....schemas.errors import UserError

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
    "author_tags": ("author tags",),
    "author_created_at": ("author created at", "author created utc", "user created at"),
    **{label: (label,) for label in LABELS},
    "decision": (),
}
DATE_ORDER = "date_order"
"""Not a field, but given among them: whether 01/02/2024 is `day-first` or `month-first`."""
DATE_ORDERS = {"day-first": True, "month-first": False}

_DEEPEST_PATH = 6


def check_fields(fields: Mapping[str, str]) -> None:
    if unknown := [field for field in fields if field not in (*USUAL_NAMES, DATE_ORDER)]:
        raise UserError(
            f"there is no field {unknown[0]!r}: choose from {', '.join(USUAL_NAMES)}, {DATE_ORDER}"
        )
    if fields.get(DATE_ORDER) and fields[DATE_ORDER] not in DATE_ORDERS:
        raise UserError(f"{DATE_ORDER} must be {' or '.join(DATE_ORDERS)}")


def known_names(fields: Mapping[str, str]) -> list[str]:
    return [*fields.values(), *chain(*USUAL_NAMES.values())]


def choose_columns(
    name: str, columns: list[str], fields: Mapping[str, str], own: Mapping[str, str]
) -> dict[str, str]:
    """The user's choice for each field, or else the format's own, or else a usual name.

    A field that the user set to nothing stays unmapped.
    """
    mapping = {field: column for field, column in own.items() if field not in fields}
    for field in filter(fields.get, USUAL_NAMES):
        if (column := find_column(columns, [wanted := fields[field]])) is None:
            raise UserError(
                f"{name} has no column {wanted!r} for {field}; it has {listed(columns)}"
            )
        mapping[field] = column
    mapping |= {} if own else usual_columns(columns, fields, mapping)
    if "text" not in mapping:
        raise UserError(
            f"cannot tell which column of {name} is the text: pass --field text=COLUMN. "
            f"It has {listed(columns)}"
        )
    return {field: mapping[field] for field in USUAL_NAMES if field in mapping}


def usual_columns(
    columns: Iterable[str], fields: Mapping[str, str], mapping: Mapping[str, str]
) -> dict[str, str]:
    """Columns for the fields that are neither mapped yet nor set by the user."""
    free = [column for column in columns if column not in mapping.values()]
    return {
        field: column
        for field, names in USUAL_NAMES.items()
        if field not in fields and field not in mapping and (column := find_column(free, names))
    }


def leaf_paths(records: Iterable[dict[str, Any]]) -> list[str]:
    """The dotted path of each value in the records that is not itself an object."""
    paths = dict.fromkeys(path for record in records for path in _leaves(record, ""))
    branches = {path.rpartition(".")[0] for path in paths}
    return [path for path in paths if path not in branches]


def _leaves(record: dict[str, Any], prefix: str) -> Iterator[str]:
    for key, value in record.items():
        is_branch = type(value) is dict and prefix.count(".") < _DEEPEST_PATH
        yield from _leaves(value, f"{prefix}{key}.") if is_branch else [prefix + key]
