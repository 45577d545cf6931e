"""The one path from comments to verdicts, behind every door. It is also the public library."""

from collections.abc import Iterable, Mapping, Sequence
from threading import Lock
from types import MappingProxyType
from typing import Any, Literal, NamedTuple, Self

from ...models.scorer import ModelError
from ...schemas.comment import Comment
from ...schemas.decision import Decision
from ...schemas.environment import load_settings
from ...schemas.errors import UserError
from ...schemas.escalation import Escalation
from ...schemas.settings import Settings
from ...schemas.verdict import Verdict
from .assessor import Assessor
from .fallback import FallbackScorer, load_with_fallback
from .findings import Assessment
from .history.escalator import Work
from .history.history import History
from .history.redis_store import RedisStore, open_store_if_set
from .history.store import LocalStore, Store
from .prepare.body import MAX_TEXT_LENGTH
from .prepare.documents import Preparer, prepare_decision, read_each
from .prepare.skips import Skip, final_deletes
from .review.queue import ReviewQueue
from .rules.counts import LocalCounts
from .rules.redis_counts import RedisCounts


class Outcome(NamedTuple):
    verdicts: list[Verdict]
    escalations: list[Escalation]


class Moderator:
    """Scores comments and keeps their authors' history. Any number of threads may share one.

    `settings` are variables such as `{"DOUSE_MODEL": "fast"}`, on top of `.env` and the
    environment. History is in Redis if `DOUSE_REDIS__URL` is set, and else in memory. With
    `store=None` there is none.
    """

    def __init__(
        self,
        settings: Settings | Mapping[str, object] = MappingProxyType({}),
        store: Store | Literal["auto"] | None = "auto",
        scorer: FallbackScorer | None = None,
    ) -> None:
        self.settings = settings if isinstance(settings, Settings) else load_settings(settings)
        if store == "auto":
            store = open_store_if_set(self.settings) or LocalStore(self.settings.escalation.window)
        self.preparer = Preparer(self.settings.fields.paths)
        try:
            self.scorer = scorer or load_with_fallback(self.settings)
        except ModelError as error:
            raise UserError(str(error)) from error
        self.assessor = Assessor(self.settings, self.scorer)
        counts = None
        if self.settings.rules:
            shared = isinstance(store, RedisStore)
            counts = RedisCounts(store.client, self.settings) if shared else LocalCounts()
        self.history = History(store, self.settings, counts) if store else None
        self.queue = None
        if self.settings.desk.enabled and isinstance(store, RedisStore):
            self.queue = ReviewQueue(store.client, self.settings)
        # Two locks, so that a stuck Redis does not hold up scoring.
        self._scoring, self._recording = Lock(), Lock()

    def moderate(
        self, comments: Iterable[dict[str, Any] | Comment], *, record: bool = True
    ) -> Outcome:
        """A verdict for each comment, in order, and the escalations that they cause.

        A change event with no text to judge, such as a delete, gets no verdict.
        With `record` off, history is read but not written, as for a draft. Raises BadMessage
        before anything is recorded, or HistoryUnavailable, after which it is safe to call again.
        """
        prepared = read_each(comments, Comment, self.preparer.prepare)
        assessments = self.assess([item for item in prepared if not isinstance(item, Skip)])
        escalations = self.apply_history(assessments, record=record)
        if record:
            self.erase(prepared)
        return Outcome(self.verdicts(assessments), escalations)

    def decide(
        self, decisions: Iterable[dict[str, Any] | Decision], *, work: Work | None = None
    ) -> list[Escalation]:
        """Applies moderators' decisions, and returns the changes of level that they cause."""
        prepared = read_each(decisions, Decision, prepare_decision)
        with self._recording:
            escalations = self.history.decide(prepared, work) if self.history else []
            if self.queue:
                self.queue.close(prepared)
        return escalations

    def close(self) -> None:
        """Ends the model's thread and the connections to Redis."""
        self.scorer.close()
        if self.history:
            self.history.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # The steps of `moderate`, for a door that retries, batches or reorders between them.

    def assess(self, comments: Sequence[Comment], *, shed: bool = False) -> list[Assessment]:
        """On each comment's text alone. `shed` asks for a cheaper model outright."""
        with self._scoring:
            return self.assessor.assess(comments, shed=shed)

    def apply_history(
        self,
        assessments: Sequence[Assessment],
        *,
        record: bool = True,
        work: Work | None = None,
        from_kafka: bool = False,
    ) -> list[Escalation]:
        """Until `work` is committed, the call may be repeated and finds the same escalations.

        `from_kafka` tells the desk to publish its rulings to Kafka too.
        """
        with self._recording:
            escalations = self.history.apply(assessments, record, work) if self.history else []
            if self.queue and record:
                self.queue.add(assessments, from_kafka=from_kafka)
        return escalations

    def erase(self, prepared: Sequence[Comment | Skip]) -> None:
        """Erases a batch's deleted comments from the desk's queue. It follows `apply_history`."""
        if self.queue:
            self.queue.erase(final_deletes(prepared))

    def explain(self, assessments: Sequence[Assessment]) -> None:
        """Gives the flagged ones their spans."""
        with self._scoring:
            self.assessor.explain(assessments)

    def verdicts(self, assessments: Sequence[Assessment]) -> list[Verdict]:
        if not self.settings.output.text:
            return [assessment.as_verdict() for assessment in assessments]
        return [a.as_verdict(text=a.body and a.body.text[:MAX_TEXT_LENGTH]) for a in assessments]
