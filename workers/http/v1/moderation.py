"""/v1/moderate and /v1/decisions."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any, NotRequired

from typing_extensions import TypedDict

from ....schemas.comment import BadMessage, Comment
from ....schemas.decision import Decision
from ....schemas.escalation import Escalation
from ....schemas.verdict import Verdict
from ....schemas.wire import parse_json
from ...core.moderator import Moderator
from ...core.prepare.documents import prepare_decision, read_each
from ...core.prepare.skips import Skip, SkipReason
from ...observe import metrics
from ..refusals import Refusal
from ..scoring import Scoring, places_for
from .author_records import Records

MAX_LIST = 5000
_FLAGS = {"true": True, "1": True, "false": False, "0": False}


class SkippedEvent(TypedDict):
    """A change event with no text to judge, by its place in the request."""

    index: int
    reason: SkipReason


class Moderated(TypedDict):
    """A verdict for each comment, in order. `recorded` says whether their strikes were stored."""

    verdicts: list[Verdict]
    escalations: list[Escalation]
    recorded: bool
    skipped: NotRequired[list[SkippedEvent]]


class Decided(TypedDict):
    """The changes of level that the decisions caused."""

    escalations: list[Escalation]


class Moderation:
    def __init__(self, moderator: Moderator, scoring: Scoring, records: Records | None) -> None:
        self._moderator = moderator
        self._scoring = scoring
        self._records = records

    async def moderate(self, body: bytes, query: Mapping[str, str]) -> Moderated:
        record = _wants_record(query)
        records = self._required_records() if record else self._records
        prepared = read_each(_documents(body), Comment, self._moderator.preparer.prepare)
        judging = self._judge(prepared, records, record=record)
        # A client that stops waiting has still posted its comment.
        return await (asyncio.shield(judging) if record else judging)

    async def decide(self, body: bytes, _: Mapping[str, str]) -> Decided:
        records = self._required_records()
        decisions = read_each(_documents(body), Decision, prepare_decision)
        return await asyncio.shield(self._apply(decisions, records))

    async def _judge(
        self, prepared: Sequence[Comment | Skip], records: Records | None, *, record: bool
    ) -> Moderated:
        comments = [item for item in prepared if not isinstance(item, Skip)]
        skips = {index: item for index, item in enumerate(prepared) if isinstance(item, Skip)}
        with self._scoring.admit(places_for(comments)):
            assessments = await self._scoring.assess(comments)
            escalations = await records.apply(assessments, record=record) if records else []
            if skips and record and self._moderator.queue:
                await asyncio.to_thread(self._moderator.erase, prepared)
        metrics.count_outcome(assessments, escalations)
        moderated: Moderated = {
            "verdicts": self._moderator.verdicts(assessments),
            "escalations": escalations,
            "recorded": record and not any("history" in a.degraded for a in assessments),
        }
        if skips:
            metrics.count_skips(skips.values())
            moderated["skipped"] = [{"index": i, "reason": s.reason} for i, s in skips.items()]
        return moderated

    async def _apply(self, decisions: Sequence[Decision], records: Records) -> Decided:
        with self._scoring.admit(len(decisions)):
            escalations = await records.decide(decisions)
        metrics.DECISIONS.inc(len(decisions))
        metrics.count_outcome([], escalations)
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


def _documents(body: bytes) -> Any:
    """A list of them, or one."""
    document = parse_json(body)
    if not isinstance(document, list | dict):
        raise BadMessage("not a JSON object")
    if isinstance(document, list) and len(document) > MAX_LIST:
        raise Refusal(413, f"A list may hold {MAX_LIST:,} items: send it in parts.")
    return document
