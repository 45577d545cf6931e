"""/v1/moderate and /v1/decisions."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from typing_extensions import TypedDict

from ....schemas.comment import BadMessage, Comment
from ....schemas.decision import Decision
from ....schemas.escalation import Escalation
from ....schemas.settings import Settings
from ....schemas.verdict import Verdict
from ....schemas.wire import comment_from, decision_from, parse_json
from ...core.history.store import HistoryUnavailable
from ...core.moderator import mark_without_history
from ...observe import metrics
from ..errors import Refusal
from ..scoring import Scoring, places_for
from .history import Records

T = TypeVar("T")

MAX_LIST = 5000
_FLAGS = {"true": True, "1": True, "false": False, "0": False}


class Moderated(TypedDict):
    """A verdict for each comment, in order. `recorded` says whether their strikes were stored."""

    verdicts: list[Verdict]
    escalations: list[Escalation]
    recorded: bool


class Decided(TypedDict):
    """The changes of level that the decisions caused."""

    escalations: list[Escalation]


class Moderation:
    def __init__(self, settings: Settings, scoring: Scoring, records: Records | None) -> None:
        self._settings = settings
        self._paths = settings.fields.paths
        self._scoring = scoring
        self._records = records

    async def moderate(self, body: bytes, query: Mapping[str, str]) -> Moderated:
        record = _wants_record(query)
        records = self._required_records() if record else self._records
        comments = _one_or_list(body, lambda document: comment_from(document, self._paths))
        judging = self._judge(comments, records, record=record)
        # A client that stops waiting has still posted its comment.
        return await (asyncio.shield(judging) if record else judging)

    async def decide(self, body: bytes, _: Mapping[str, str]) -> Decided:
        records = self._required_records()
        return await asyncio.shield(self._apply(_one_or_list(body, decision_from), records))

    async def _judge(
        self, comments: Sequence[Comment], records: Records | None, *, record: bool
    ) -> Moderated:
        escalations: list[Escalation] = []
        with self._scoring.admit(places_for(comments)):
            verdicts = await self._scoring.score(comments, html=self._settings.html)
            if records:
                try:
                    escalations = await records.remember(verdicts, write=record)
                except HistoryUnavailable:
                    if not self._settings.redis.optional:
                        raise
                    mark_without_history(verdicts)
                    record = False
        self._scoring.count(verdicts, escalations)
        return {"verdicts": verdicts, "escalations": escalations, "recorded": record}

    async def _apply(self, decisions: Sequence[Decision], records: Records) -> Decided:
        with self._scoring.admit(len(decisions)):
            escalations = await records.decide(decisions)
        metrics.DECISIONS.inc(len(decisions))
        self._scoring.count([], escalations)
        return {"escalations": escalations}

    def _required_records(self) -> Records:
        if self._records is None:
            raise Refusal(409, "This server keeps no history: start it with DOUSE_REDIS__URL.")
        return self._records


def _wants_record(query: Mapping[str, str]) -> bool:
    if not query:
        return False
    # A mistyped `record` would otherwise lose every strike unseen.
    flag = _FLAGS.get(query.get("record", "false").lower())
    if flag is None or not set(query) <= {"record", "key"}:
        raise Refusal(400, "The query may hold only key, and record=true or record=false.")
    return flag


def _one_or_list(body: bytes, read: Callable[[Any], T]) -> list[T]:
    document = parse_json(body)
    if not isinstance(document, list):
        return [read(document)]
    if len(document) > MAX_LIST:
        raise Refusal(413, f"A list may hold {MAX_LIST:,} items: send it in parts.")
    items: list[T] = []
    try:
        items.extend(map(read, document))
    except BadMessage as error:
        raise BadMessage(f"item at index {len(items)}: {error}") from None
    return items
