"""Every metric that douse exports. All are updated by the batch."""

from collections import Counter as Tally
from collections.abc import Iterable, Sequence
from functools import partial
from threading import Lock

import numpy as np
import prometheus_client
from numpy.typing import NDArray
from prometheus_client import CollectorRegistry, GCCollector, PlatformCollector, ProcessCollector
from prometheus_client.metrics_core import HistogramMetricFamily
from prometheus_client.registry import Collector

from ...schemas.escalation import Escalation
from ..core.findings import Assessment
from ..core.prepare.skips import Skip

REGISTRY = CollectorRegistry()
"""Not prometheus_client's own, which belongs to a program that imports douse."""
Counter = partial(prometheus_client.Counter, registry=REGISTRY)
Gauge = partial(prometheus_client.Gauge, registry=REGISTRY)
Histogram = partial(prometheus_client.Histogram, registry=REGISTRY)
for _collector in (GCCollector, PlatformCollector, ProcessCollector):
    _collector(registry=REGISTRY)

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 60, 600, 3600)
_PENDING_ROWS = 200

_Columns = tuple[str, ...]


class BulkHistogram(Collector):
    """A histogram fed whole tables, where `Histogram` takes one value a call."""

    def __init__(self, name: str, help: str, labels: list[str], bounds: Sequence[float]) -> None:
        self._name, self._help, self._labels = name, help, labels
        self._bounds = np.array(bounds, dtype=float)
        self._tables: dict[_Columns, tuple[NDArray[np.int64], NDArray[np.float64]]] = {}
        self._pending: dict[_Columns, list[NDArray[np.float64]]] = {}
        self._pending_rows = 0
        self._lock = Lock()
        REGISTRY.register(self)

    def observe(self, values: NDArray[np.float64], columns: _Columns = ("",)) -> None:
        """`columns` has the label of each column. With no label, there is one column.

        Small tables are kept and counted together, so the caller must not change them.
        """
        with self._lock:
            if len(values):
                self._pending.setdefault(columns, []).append(values)
                self._pending_rows += len(values)
            if self._pending_rows >= _PENDING_ROWS:
                self._count_pending()

    def collect(self) -> Iterable[HistogramMetricFamily]:
        with self._lock:
            self._count_pending()
            tables = list(self._tables.items())
        family = HistogramMetricFamily(self._name, self._help, labels=self._labels)
        bounds = [*map(str, self._bounds.tolist()), "+Inf"]
        for columns, (counts, totals) in tables:
            for label, row, total in zip(columns, counts.cumsum(axis=1), totals, strict=True):
                family.add_metric([label], list(zip(bounds, row.tolist(), strict=True)), total)
        return [family]

    def _count_pending(self) -> None:
        width = len(self._bounds) + 1
        for columns, parts in self._pending.items():
            values, size = np.concatenate(parts), width * len(columns)
            cells = self._bounds.searchsorted(values) + np.arange(0, size, width)
            counts, totals = self._tables.get(columns, (0, 0.0))
            self._tables[columns] = (
                counts + np.bincount(cells.ravel(), minlength=size).reshape(-1, width),
                totals + values.sum(axis=0),
            )
        self._pending, self._pending_rows = {}, 0


COMMENTS = Counter("douse_comments", "Verdicts given", ["action", "model"])
RULES = Counter("douse_rules", "Rules that applied to a verdict", ["rule", "label"])
RULES_STALE = Gauge("douse_rules_stale", "1 while the rules file is bad, and older rules apply")
DEGRADED = Counter("douse_degraded", "Verdicts given without a part of the pipeline", ["part"])
WITHOUT_AUTHOR = Counter("douse_comments_without_author", "Comments that can have no history")
ESCALATIONS = Counter("douse_escalations", "Changes of an author's level", ["level"])
DECISIONS = Counter("douse_decisions", "Moderators' decisions read")
DEAD_LETTERS = Counter("douse_dead_letters", "Records sent to the dead-letter topic")
TOMBSTONES = Counter("douse_tombstones", "Records without a value, which are skipped")
SKIPPED = Counter("douse_skipped", "Change events with no text to judge", ["reason"])
LOST = Counter("douse_lost_records", "Records that Kafka deleted before they were read", ["topic"])
OFFSET_RESETS = Counter(
    "douse_offset_resets", "Committed offsets that Kafka's log no longer had", ["topic", "cause"]
)
MODEL_FAILURES = Counter("douse_model_failures", "Batches that the model failed on", ["cause"])
BREAKER_OPEN = Gauge("douse_breaker_open", "1 while the fallback stands in for the model")
SHEDDING = Gauge("douse_shedding", "1 if load was shed to a cheaper model in the last minute")
WAITING = Gauge("douse_waiting", "1 while a batch waits for a service", ["service"])
LAG = Gauge("douse_lag", "Records not yet finished in this worker's partitions", ["topic"])
BATCH_SIZE = Histogram(
    "douse_batch_size", "Comments in a batch", buckets=(1, 4, 16, 64, 256, 1024, 4096)
)
STAGE_SECONDS = Histogram("douse_stage_seconds", "Time for a batch", ["stage"], buckets=_SECONDS)
DELAY_SECONDS = BulkHistogram(
    "douse_delay_seconds",
    "From a record's Kafka timestamp to its acknowledged output",
    [],
    _SECONDS,
)
SCORES = BulkHistogram(
    "douse_score", "Scores given", ["label"], (0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99)
)
HTTP_REQUESTS = Counter("douse_http_requests", "Requests answered", ["route", "status"])
HTTP_SECONDS = Histogram("douse_http_seconds", "Time to answer", ["route"], buckets=_SECONDS)
DESK_WAITING = Gauge("douse_desk_waiting", "Comments that await a moderator", ["list"])
DESK_AGE = Gauge("douse_desk_oldest_seconds", "Age of the oldest comment to review")
DESK_DROPPED = Gauge(
    "douse_desk_dropped",
    "Comments to review that left the queue unseen, today and yesterday",
    ["cause"],
)
DESK_RULINGS = Gauge(
    "douse_desk_rulings",
    "Rulings by rule or model: `recent` is today and yesterday, `earlier` the 28 days before",
    ["kind", "name", "decision", "period"],
)
DESK_UNDELIVERED = Gauge("douse_desk_undelivered_seconds", "Age of the oldest ruling not passed on")

for _part in ("model", "history"):
    DEGRADED.labels(_part)


def count_skips(skips: Iterable[Skip]) -> None:
    for reason, count in Tally(skip.reason for skip in skips).items():
        SKIPPED.labels(reason).inc(count)


def count_outcome(assessments: Sequence[Assessment], escalations: Sequence[Escalation]) -> None:
    """A door calls this once it has delivered them."""
    for escalation in escalations:
        ESCALATIONS.labels(escalation["new_level"]).inc()
    if not assessments:
        return
    kinds = [(a.action, a.model, a.comment.author_id is None, a.degraded) for a in assessments]
    for (action, model, anonymous, parts), count in Tally(kinds).items():
        COMMENTS.labels(action, model).inc(count)
        if anonymous:
            WITHOUT_AUTHOR.inc(count)
        for part in parts:
            DEGRADED.labels(part).inc(count)
    rules = [(finding.kind, finding.subject) for a in assessments for finding in a.findings]
    rules += [("shadow", f.subject) for a in assessments if a.rule_note for f in a.shadow]
    for rule, count in Tally(rules).items():
        RULES.labels(*rule).inc(count)
