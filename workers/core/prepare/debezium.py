"""Debezium's change events: whether one has a text to judge, and as of when."""

import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from ....schemas.comment import BadMessage
from ....schemas.wire import dig, parse_json
from .extended_json import plain_value
from .fields import read_id, read_name
from .skips import Skip
from .times import read_time

PLACEHOLDER = "__debezium_unavailable_value"
"""Stands for a long column that an update left as it was."""

ReadKey = Callable[[], Any]
"""Decodes the Kafka record's key, which few events need."""

_OPERATIONS = ("c", "r", "u", "d", "t", "m")
_EVENT_KEYS = ("op", "payload", "__op", "__deleted")
"""An event in any form has one of these."""
_ENVELOPE = ("payload", "before", "after", "source")
_METADATA = ("source.", "before.", "ts_ms", "__")


class BadUpdate(BadMessage):
    def __init__(self, cause: str, event: dict[str, Any]) -> None:
        super().__init__(cause)
        self.event = event | {"before": None}
        """Safe to keep: it lacks the text that the update replaced."""


class Change(NamedTuple):
    """An event in any of its forms. `op` is None for a flattened row that does not give it."""

    op: str | None
    before: Any
    after: Any
    committed_at: Any
    body: dict[str, Any]
    """The event without the schema wrapper."""


class ChangeReader:
    """`paths` has each field's column, or its path in the whole event."""

    def __init__(self, paths: Mapping[str, str]) -> None:
        self._paths = paths
        self._columns = {name: column_of(path) for name, path in paths.items()}
        self._own = [
            path
            for name in ("id", "text")
            if (path := paths.get(name, name)).partition(".")[0] not in _ENVELOPE or "." not in path
        ]
        self._dates_edits = "edit" in paths.get("updated_at", "").lower()

    def recognise(self, document: Any) -> Change | None:
        """None for an ordinary comment, whatever other fields it has."""
        if not isinstance(document, dict) or document.keys().isdisjoint(_EVENT_KEYS):
            return None
        wrapped = "payload" in document and document.keys() <= {"schema", "payload"}
        body = document["payload"] if wrapped else document
        if not isinstance(body, dict):
            is_null = body is None and "schema" in document
            return Change(None, None, None, None, {}) if is_null else None
        if (
            body.get("op") in _OPERATIONS
            and ("after" in body or "before" in body or isinstance(body.get("source"), dict))
            and all(dig(body, path) is None for path in self._own)
        ):
            committed_at = dig(body, "source.ts_ms") or body.get("ts_ms")
            return Change(body["op"], body.get("before"), body.get("after"), committed_at, body)
        op, deleted = body.get("__op"), body.get("__deleted")
        committed_at = body.get("__source_ts_ms") or body.get("__ts_ms")
        if op == "d" or deleted in ("true", True):
            return Change("d", body, None, committed_at, body)
        if op in _OPERATIONS:
            return Change(op, None, body, committed_at, body)
        if deleted in ("false", False) or (wrapped and dig(document, "schema.type") == "struct"):
            return Change(None, None, body, committed_at, body)
        return None

    def read(self, change: Change, key: ReadKey, now: float | None) -> dict[str, Any] | Skip:
        """The comment's fields, under their own names. A delete never raises BadMessage."""
        before: dict[str, Any] = {}
        with suppress(BadMessage):
            before = as_row(change.before)
        if change.op == "d":
            return self._delete(before, change.body, key)
        row, old_text = as_row(change.after), self._value("text", before)
        edited = None
        if old_text != PLACEHOLDER and self._is_whole(before):
            edited = old_text != self._value("text", row)
        elif isinstance(update := change.body.get("updateDescription"), dict):  # MongoDB's
            updated, removed = as_row(update.get("updatedFields")), update.get("removedFields")
            touched = [*updated, *removed] if isinstance(removed, list) else updated
            edited = any(f"{self._columns['text']}.".startswith(f"{path}.") for path in touched)
            row = row or (_key_row(key) | updated if edited else {})
        if edited is False:
            return Skip("unchanged")
        if not row or change.op in ("t", "m"):
            return Skip("no_row")
        fields = {name: self._value(name, row, change.body) for name in self._paths}
        if fields["text"] in (PLACEHOLDER, PLACEHOLDER.encode()):
            return Skip("placeholder")
        if fields["text"] is None and (edited or self._has_text_column(row)):
            return Skip("no_text") if change.op in ("c", "r") else self._deleted(row, change.body)
        if edited:
            stated = fields.get("updated_at")
            moved = before and stated != self._value("updated_at", before) and _is_time(stated)
            fields["updated_at"] = stated if moved else change.committed_at or stated or now
        else:
            self._date_by_creation(fields, row, change)
        return fields

    def read_tombstone(self, key: ReadKey) -> Skip:
        """Flattening turns a delete into a tombstone, whose key has the row's key columns."""
        if self._columns.get("community", "").startswith(_METADATA):
            return Skip("deleted")  # Several tables share the topic, and each has this id.
        return self._deleted(_key_row(key), {})

    def _date_by_creation(self, fields: dict[str, Any], row: Any, change: Change) -> None:
        """For a text that may be as old as its row, whose `updated_at` moves with every like."""
        if self._dates_edits and _is_time(fields.get("updated_at")):
            return
        updated_at = fields.pop("updated_at", None)
        if _is_time(self._value("created_at", row)):
            return
        if change.op in ("r", "u"):
            # Of unknown age, a lifetime's insults would all count as today's.
            if fields.pop("author_id", None) is not None:
                _warn_undated()
        else:
            fields["created_at"] = fields.get("created_at") or updated_at or change.committed_at

    def _delete(self, before: dict[str, Any], body: dict[str, Any], key: ReadKey) -> Skip:
        if not self._is_whole(before):
            if (by_key := self._deleted(_key_row(key), body)).id is not None:
                return by_key
            if not self._value("community", before, body):
                return Skip("deleted", self._deleted(before, body).id)
        return self._deleted(before, body)

    def _deleted(self, row: dict[str, Any], body: dict[str, Any]) -> Skip:
        try:
            id = read_id(self._value("id", row))
            community = read_name(self._value("community", row, body))
        except ValueError:
            return Skip("deleted")
        return Skip("deleted", _as_id(id), _as_id(community))

    def _value(self, name: str, row: dict[str, Any], body: Any = None) -> Any:
        """From the row, or else from a path such as `source.db` in the event's `body`."""
        if (path := self._paths.get(name)) is None:
            return None
        column = self._columns[name]
        if (value := dig(row, path)) is None:
            value = dig(row, column)
        if value is None and column.startswith(_METADATA):
            value = dig(body, column)
        if value is None and column == "id":
            value = row.get("_id")
        return plain_value(value)

    def _is_whole(self, before: dict[str, Any]) -> bool:
        """By default Postgres logs only the key. Other columns then read as empty, or a default."""
        return bool(self._value("text", before)) or (
            self._has_text_column(before) and _is_time(self._value("created_at", before))
        )

    def _has_text_column(self, row: dict[str, Any]) -> bool:
        """Tells a null from a wrong mapping."""
        parent, _, name = self._columns["text"].rpartition(".")
        holder = dig(row, parent) if parent else row
        return isinstance(holder, dict) and name in holder


def as_row(row: Any) -> dict[str, Any]:
    """MongoDB's are JSON in a string. An absent row is empty."""
    if isinstance(row, str):
        row = parse_json(row.encode(errors="surrogatepass"))
    if not isinstance(row, dict | None):
        raise BadMessage("the event's row is not an object")
    return row or {}


def column_of(path: str) -> str:
    """A path from the top of an event, without the steps that lead to its row."""
    return path.removeprefix("payload.").removeprefix("after.")


def _key_row(key: ReadKey) -> dict[str, Any]:
    try:
        columns = key()
    except BadMessage:
        return {}
    if isinstance(columns, dict) and columns.keys() == {"schema", "payload"}:
        columns = columns["payload"]
    if not isinstance(columns, dict):
        return {}
    if columns.keys() != {"id"}:
        return columns
    # MongoDB's key has the document's `_id` there, as JSON in a string.
    if isinstance(id := columns["id"], str) and id.startswith(("{", '"')):
        with suppress(BadMessage):
            id = parse_json(id.encode(errors="surrogatepass"))
    return {"_id": id}


def _as_id(value: Any) -> str | None:
    return str(value) if type(value) in (str, int) and value != "" else None


def _is_time(value: Any) -> bool:
    """Not where it is unset, or is Postgres's infinity."""
    with suppress(ValueError):
        return bool(value and (time := read_time(value)) and time.year < 2200)
    return False


@cache
def _warn_undated() -> None:
    logging.getLogger(__name__).warning(
        "judging snapshots and updates without their authors (said once): their rows have no "
        "created_at, so name that column in DOUSE_FIELDS__CREATED_AT"
    )
