"""A decoded document and its time of arrival become a Comment, a Skip or a Decision."""

import logging
import time
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from ....schemas.comment import BadMessage, Comment, describe_fault
from ....schemas.decision import Decision
from ....schemas.wire import dig
from .debezium import PLACEHOLDER, BadUpdate, ChangeReader, ReadKey
from .fields import is_nan, read_id, read_name, read_tags, read_text
from .skips import Skip
from .times import DayFirst, read_time, unambiguous

T = TypeVar("T")
_Fields = list[tuple[str, str, Callable[[Any], Any]]]
"""Each field's name, path and reader."""

_CLOCK_SKEW = 60
_YEAR = 365 * 86400
_REQUIRED = ("id", "text")
_validate = TypeAdapter(Comment).validator.validate_python


class Preparer:
    """Reads comments whose fields are at `paths`, or else under their own names.

    Only a bad id or text refuses a comment: refusing it for another field would let it through
    unjudged. With `strict` any bad field does, for a file that can be corrected and read again.
    """

    def __init__(
        self,
        paths: Mapping[str, str] = {},
        *,
        strict: bool = False,
        day_first: DayFirst = unambiguous,
    ) -> None:
        self._strict = strict

        def times(value: Any) -> datetime | None:
            return read_time(value, day_first)

        readers: dict[str, Callable[[Any], Any]] = {
            "id": read_id,
            "text": read_text,
            "author_id": read_name,
            "community": read_name,
            "created_at": times,
            "updated_at": times,
            "text_format": read_text,
            "author_tags": read_tags,
            "author_created_at": times,
        }
        self._fields = [(name, paths.get(name, name), read) for name, read in readers.items()]
        self._own_fields = [(name, name, read) for name, read in readers.items()]
        self._get = dig if any("." in path for path in paths.values()) else dict.get
        self.changes = ChangeReader({name: path for name, path, _ in self._fields})

    def prepare(
        self, document: Any, arrival: float | None = None, key: ReadKey = dict
    ) -> Comment | Skip:
        """Like `comment`, for a document that may also be one of Debezium's events."""
        if change := self.changes.recognise(document):
            try:
                row = self.changes.read(change, key, arrival or time.time())
                return row if isinstance(row, Skip) else self._read(row, self._own_fields, arrival)
            except BadMessage as error:
                if change.before:
                    raise BadUpdate(str(error), change.body) from None
                raise
        comment = self.comment(document, arrival)
        # A row that was flattened with no added fields looks like any other comment.
        return Skip("placeholder") if comment.text == PLACEHOLDER else comment

    def comment(self, document: Any, arrival: float | None = None) -> Comment:
        """`arrival` is in epoch seconds, from a carrier that gives the same one on redelivery.

        It stands in for a time that is missing or in the future. Raises BadMessage.
        """
        if not isinstance(document, dict):
            raise BadMessage("not a JSON object")
        return self._read(document, self._fields, arrival)

    def _read(self, document: dict[str, Any], fields: _Fields, arrival: float | None) -> Comment:
        get, values = self._get, {}
        for name, path, read in fields:
            value = get(document, path)
            if type(value) is str or not (value is None or is_nan(value)):
                try:
                    values[name] = read(value)
                except ValueError as error:
                    self._leave_out(name, f"bad {name}: {error}")
        try:
            comment = _validate(values)
        except ValidationError as error:
            for fault in error.errors():
                self._leave_out(str(fault["loc"][0]), describe_fault(fault))
                values.pop(fault["loc"][0], None)
            comment = _validate(values)
        if arrival is not None:
            comment.created_at = _past(comment.created_at, arrival)
            comment.updated_at = comment.updated_at and _past(comment.updated_at, arrival)
        return comment

    def _leave_out(self, name: str, cause: str) -> None:
        if self._strict or name in _REQUIRED:
            raise BadMessage(cause) from None
        _warn_once(cause)


def prepare_decision(document: Any, arrival: float | None = None) -> Decision:
    """Its ids and time are read as its comment's are. Raises BadMessage."""
    if not isinstance(document, dict):
        raise BadMessage("not a JSON object")
    readers = {"author_id": read_name, "community": read_name, "decided_at": read_time}
    values = {}
    causes: dict[str, str] = {}
    for name in Decision.model_fields:
        if not is_nan(value := document.get(name)) and value not in (None, ""):
            try:
                values[name] = readers.get(name, read_id)(value)
            except ValueError as error:
                causes[name] = f"bad {name}: {error}"
    try:
        decision = Decision.model_validate(values)
    except ValidationError as error:
        decision = None
        causes = {str(fault["loc"][0]): describe_fault(fault) for fault in error.errors()} | causes
    for name, cause in causes.items():
        # A field that changes nothing must not cost the ruling.
        if name != "moderator" and (name != "label" or values.get("decision") == "uphold"):
            raise BadMessage(cause)
        values.pop(name, None)
        _warn_once(cause)
    decision = decision or Decision.model_validate(values)
    if arrival is not None:
        decision.decided_at = _past(decision.decided_at, arrival)
    return decision


def _past(stated: datetime | None, arrival: float) -> datetime:
    now = time.time()
    if stated and stated.timestamp() <= now + _CLOCK_SKEW:
        return stated
    # A year or less is a timestamp that was never set, or was given in the wrong unit.
    return datetime.fromtimestamp(arrival if _YEAR < arrival < now else now, UTC)


@lru_cache
def _warn_once(cause: str) -> None:
    logging.getLogger(__name__).warning("leaving out a field (said once): %s", cause)


def read_each(documents: Iterable[Any], kind: type[T], read: Callable[[Any], T]) -> list[T]:
    """All of a list or none. An item that is already of its `kind` is taken as it is."""
    if isinstance(documents, dict):
        return [read(documents)]
    items: list[T] = []
    try:
        items.extend(item if isinstance(item, kind) else read(item) for item in documents)
    except BadMessage as error:
        raise BadMessage(f"item at index {len(items)}: {error}") from None
    return items
