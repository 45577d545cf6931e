"""Which offsets are safe to commit."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass

from aiokafka import TopicPartition

from .kafka_records import Fetched


@dataclass(eq=False)
class Batch:
    """One fetch, and any that were merged into it before the agent began it."""

    records: list[Fetched]
    ends: Mapping[TopicPartition, int]
    """Where the fetch left each partition: past its records, and past gaps and aborted records."""
    size: int = 0
    begun: bool = False
    finished: bool = False
    committed: bool = False
    abandoned: bool = False
    """A rebalance has taken the batch back. It will be fetched again, here or elsewhere."""


class OffsetTracker:
    """An offset passes a batch only when that batch and all before it are finished."""

    def __init__(self) -> None:
        self.open: deque[Batch] = deque()
        self.committable: dict[TopicPartition, int] = {}
        self.uncommitted: list[Batch] = []
        """The finished batches that `committable` covers, and no commit yet does."""

    @property
    def waiting(self) -> Batch | None:
        return self.open[-1] if self.open and not self.open[-1].begun else None

    def add(self, batch: Batch) -> bool:
        """False if it was merged into the waiting batch, and so needs no event of its own."""
        if not (waiting := self.waiting):
            self.open.append(batch)
            return True
        waiting.records += batch.records
        waiting.ends = {**waiting.ends, **batch.ends}
        waiting.size += batch.size
        return False

    def finish(self, batch: Batch) -> None:
        batch.finished = True
        batch.records = []
        while self.open and self.open[0].finished:
            self.uncommitted.append(self.open.popleft())
            self.committable.update(self.uncommitted[-1].ends)

    def note_commit(self, batches: list[Batch]) -> None:
        for batch in batches:
            batch.committed = True
        self.uncommitted = [batch for batch in self.uncommitted if not batch.committed]

    def abandon(self) -> None:
        """For a consumer that is about to go back to its committed offsets."""
        for batch in (*self.uncommitted, *self.open):
            batch.abandoned = True
        self.open.clear()
        self.uncommitted = []
        self.committable = {}
