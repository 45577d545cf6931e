"""The review queue. Its layout in Redis is at the top of queue.lua."""

import math
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import orjson
from more_itertools import chunked

from ....schemas.decision import Decision
from ....schemas.settings import Settings
from ....schemas.wire import encode
from ..findings import Assessment
from ..history.entries import as_datetime
from ..redis_client import reporting_failure
from ..redis_scripts import ScriptRunner
from .feed import Feed
from .items import address, author_key, filing, pack, unpack
from .keys import DAY, DeskKeys

LEASE_SECONDS = 60.0
OLDEST_EVERY = 5
"""One item in this many is the oldest, whatever its rank."""
_SCRIPT = Path(__file__).with_name("queue.lua").read_bytes()
_AT_ONCE = 500


class Filter(NamedTuple):
    list: Literal["review", "block"] = "review"
    label: str = ""
    language: str = ""
    community: str = ""


class Held(NamedTuple):
    items: list[Assessment]
    lost: list[str]
    """The keys of those that the tab may not keep: edited, erased, ruled on or taken."""
    waiting: int


class Ruled(NamedTuple):
    item: Assessment
    ruling: dict[str, Any] | None
    """`decision`, `at` and perhaps `label` and `moderator`. None while it awaits one."""


class Figures(NamedTuple):
    review: int
    block: int
    oldest_seconds: int
    recent: Counter[str]
    """Today and yesterday, by `DECISION|rule|NAME`, `DECISION|model|NAME` and `dropped|CAUSE`."""
    earlier: Counter[str]
    """The 28 days before."""

    @property
    def sources(self) -> list[str]:
        """Each `rule|NAME` and `model|NAME` that has been ruled on."""
        names = {name.partition("|")[2] for name in self.recent | self.earlier}
        return sorted(name for name in names if "|" in name)


class ReviewQueue(DeskKeys):
    """Any number of threads and processes may share one."""

    def __init__(self, client: Any, settings: Settings) -> None:
        super().__init__(client, settings)
        self._script = ScriptRunner(client, settings)
        self.feed = Feed(client, settings)

    def add(self, assessments: Sequence[Assessment], *, from_kafka: bool = False) -> None:
        """Queues those that are flagged. An edit replaces its item, and a clean one removes it."""
        items = []
        for assessment in assessments:
            comment, written = assessment.comment, assessment.written_at
            item: dict[str, Any] = address(comment.community, comment.id, comment.author_id)
            item["digest"] = assessment.text_digest
            item["written"] = f"{written.timestamp():.6f}" if written else ""
            if assessment.action != "allow":
                item["text"] = pack(assessment)
                item["filing"] = filing(assessment, self._settings.escalation.points)
            items.append(item)
        self._run_in_parts("add", "items", items, from_kafka=from_kafka)

    def close(self, decisions: Sequence[Decision]) -> None:
        """Takes the comments that were decided off their lists. An undo puts one back."""
        now = as_datetime(time.time())
        rulings = [
            _ruling(decision)
            | {"comment": address(decision.community, decision.id, decision.author_id)}
            | {"at": f"{min(decision.decided_at or now, now).timestamp():.6f}"}
            | ({"digest": decision.text_digest} if decision.text_digest else {})
            for decision in decisions
        ]
        self._run_in_parts("close", "rulings", rulings)

    def erase(self, comments: Iterable[tuple[str | None, str]]) -> int:
        """Erases comments, given by community and id, and returns how many had text here.

        Without a community, an id is erased in every one. No redelivery brings the text back.
        """
        return sum(self._run_in_parts("erase", "comments", [address(*c) for c in comments]))

    def forget(self, author_id: str) -> int:
        """Erases an author's comments as `erase` does, and their id from the feed."""
        erased = self._run("forget", author=author_key(author_id))
        self.feed.forget(author_id)
        return erased

    def hold(
        self,
        tab: str,
        view: Filter,
        want: int,
        keep: Mapping[str, str] = {},
        skipped: Sequence[str] = (),
        closing: bool = False,
    ) -> Held:
        """Renews a tab's claims on `keep` (digests by key), frees its others, and claims more."""
        job = {"filter": [*view], "keep": keep, "skipped": skipped, "oldest_every": OLDEST_EVERY}
        texts, lost, waiting = self._run("hold", tab=tab, want=want, closing=closing, **job)
        return Held([*map(unpack, texts)], [key.decode() for key in lost], waiting)

    def rule(
        self, tab: str, request_id: str, key: str, digest: str, *, overrule: bool, **ruling: Any
    ) -> Literal["done", "gone", "ruled"]:
        """Makes a Decision of `ruling`, unless the text is gone or someone else has ruled."""
        if not (found := self.find(key, digest)):
            return "gone"
        comment = found.item.comment
        names = {"id": comment.id, "author_id": comment.author_id, "community": comment.community}
        decision = Decision.model_validate(ruling | names | {"text_digest": digest})
        job = {"ruling": _ruling(decision), "decision": decision.model_dump_json()}
        return self._run(
            "rule", tab=tab, id=request_id, key=key, digest=digest, overrule=overrule, **job
        ).decode()

    def find(self, key: str, digest: str) -> Ruled | None:
        """One text of one comment, if it is kept."""
        if not (text := self._call("get", f"text:{key}:{digest}")):
            return None
        ruling = orjson.loads(self._call("hget", f"item:{key}", f"ruling:{digest}") or "null")
        return Ruled(unpack(text), ruling if ruling and ruling["decision"] != "undo" else None)

    def ruled(self) -> Iterator[Ruled]:
        """Every text that has a ruling, in about the order of the rulings."""
        for key in map(bytes.decode, self._call("zrange", "ruled", 0, -1)):
            for field in self._call("hkeys", f"item:{key}"):
                kind, _, digest = field.decode().partition(":")
                if kind == "ruling" and (found := self.find(key, digest)) and found.ruling:
                    yield found

    def filters(self, list_name: str) -> list[tuple[str, str]]:
        """Each field of Filter and value that something on the list has."""
        fields = self._call("hkeys", f"filters:{list_name}")
        pairs = (field.decode().partition("|") for field in fields)
        return sorted((field, value) for field, _, value in pairs if value)

    def figures(self) -> Figures:
        today, periods = int(time.time() // DAY), (Counter[str](), Counter[str]())
        review, block, age = self._run("measure")
        with reporting_failure(self._client, self._settings):
            pipeline = self._client.pipeline(transaction=False)
            for back in range(30):
                pipeline.hgetall(f"{self._prefix}day:{today - back}")
            for back, day in enumerate(pipeline.execute()):
                periods[back > 1].update({name.decode(): int(n) for name, n in day.items()})
        return Figures(review, block, age, *periods)

    def _run_in_parts(self, name: str, field: str, values: list[Any], **job: Any) -> list[Any]:
        """Redis serves nobody else during a script, so each is kept short."""
        return [self._run(name, **{field: part} | job) for part in chunked(values, _AT_ONCE)]

    def _run(self, name: str, **job: Any) -> Any:
        now, desk = time.time(), self._settings.desk
        job |= {"name": name, "now": f"{now:.6f}", "day": str(int(now // DAY))}
        job |= {"capacity": desk.capacity, "memory": str(self._memory)}
        for field, seconds in (("retention", desk.retention), ("lease", LEASE_SECONDS)):
            job[field] = str(math.ceil(seconds * 1000))
        keys = [self._prefix.encode(), f"{self._prefix}none".encode()]
        durable = name not in ("hold", "measure")
        [(_, reply)] = self._script.run(_SCRIPT, keys, lambda _: encode(job), durable=durable)
        return reply


def _ruling(decision: Decision) -> dict[str, Any]:
    return decision.model_dump(include={"decision", "label", "moderator"}, exclude_none=True)
