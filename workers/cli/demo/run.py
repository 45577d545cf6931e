"""Streams comments through a real `douse worker` process, and shows what comes out."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import orjson

from ....schemas.comment import Comment
from ....schemas.environment import as_variables, settings_from
from ....schemas.errors import UserError
from ....schemas.settings import Settings
from ....schemas.wire import encode
from ...core.prepare.body import MAX_TEXT_LENGTH
from ...core.redis_client import connect
from ...core.review.tokens import SignInTokens
from ...core.rules.loading import EXAMPLE
from ...display import printable
from ...offline.dumps import Row, read_dump
from ...stream import admin
from .services import EmbeddedBroker, embedded_redis
from .summary import Summary

_SAMPLE = Path(__file__).with_name("comments.jsonl")
# The user's model and policy apply. What points at their real services must not.
_NOT_INHERITED = (
    "KAFKA",
    "REDIS",
    "TOPICS",
    "NAMESPACE",
    "FIELDS",
    "HTML",
    "METRICS",
    "LOG",
    "HTTP",
    "DESK",
)
_IN_FLIGHT_BYTES = 2**20
"""Well under what the embedded broker keeps, with room for the verdicts."""


def run_demo(settings: Settings, file: Path | None, *, keep: bool) -> None:
    dump = read_dump(file, settings.fields.paths, settings.html) if file else read_dump(_SAMPLE)
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)  # So that the worker is stopped too.
    print("Starting an embedded broker, Redis and a worker...", file=sys.stderr)
    broker = EmbeddedBroker()
    with embedded_redis() as redis_url:
        addresses = broker.env | {"DOUSE_REDIS__URL": redis_url}
        embedded = settings_from(addresses)
        for _, topic in embedded.topic_names:
            broker.create_topic(topic)
        summary = Summary()
        rules = settings.rules or ("" if file else EXAMPLE)
        variables = addresses | {"DOUSE_RULES": str(rules), "DOUSE_DESK__ENABLED": str(keep)}
        with _running("worker", settings, variables) as (worker, _):
            _stream(_readable(dump, summary), embedded, worker, summary)
            summary.print()
            if keep:
                with suppress(KeyboardInterrupt), _desk(settings, variables) as link:
                    print(f"\nStill running, until Ctrl-C. The moderators' desk:\n\n  {link}")
                    print("\nIn another terminal:\n")
                    print("".join(f"  export {k}={v}\n" for k, v in addresses.items()))
                    print("  douse tail --from-start", flush=True)
                    worker.wait()


def _readable(dump: Iterable[Any], summary: Summary) -> Iterator[Comment]:
    for row in dump:
        if isinstance(row, Row):
            yield row.comment
        else:
            summary.leave_out(row)


@contextmanager
def _desk(settings: Settings, variables: dict[str, str]) -> Iterator[str]:
    """Gives a link that opens the desk, signed in."""
    embedded = settings_from(variables)
    token = SignInTokens(connect(embedded), embedded).issue("demo")
    with _running("serve", settings, variables | {"DOUSE_HTTP__PORT": "0"}) as (server, log):
        while not (found := re.search(r" on (http://\S+)\s", log.read_text())):
            if server.poll() is not None:
                raise ChildProcessError
            time.sleep(0.1)
        yield f"{found[1]}/desk#token={token}"


@contextmanager
def _running(
    subcommand: str, settings: Settings, variables: dict[str, str]
) -> Iterator[tuple[subprocess.Popen[bytes], Path]]:
    """Gives the process and its log."""
    cleared = {
        name: ""
        for name in as_variables(settings)
        if name.removeprefix("DOUSE_").startswith(_NOT_INHERITED)
    }
    env = {name: value for name, value in os.environ.items() if name.upper() not in cleared}
    env |= cleared | variables | {"DOUSE_MODEL": settings.model, "DOUSE_LOG__FORMAT": "text"}
    command = [sys.executable, "-m", "douse.workers.cli", subcommand]
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stderr=log) as process,
    ):
        try:
            yield process, Path(log.name)
        except ChildProcessError:
            log.seek(0)
            *_, last_words = [f"douse {subcommand} stopped", *log.read().decode().splitlines()]
            raise UserError(printable(last_words.removeprefix("douse: "))) from None
        finally:
            process.kill()  # Its services end with this process, so it has nothing to save.


def _stream(
    comments: Iterable[Comment],
    settings: Settings,
    worker: subprocess.Popen[bytes],
    summary: Summary,
) -> None:
    topics = settings.topic_names
    with admin.reader(settings) as consumer, admin.publisher(settings) as send:
        outputs = [admin.partitions(consumer, t) for t in (topics.results, topics.escalations)]
        consumer.assign([*outputs[0], *outputs[1]])

        def catch_up() -> None:
            ends = None
            while ends is None or any(consumer.position(p) < end for p, end in ends.items()):
                if worker.poll() is not None:
                    raise ChildProcessError
                for partition, records in consumer.poll(timeout_ms=100, max_records=5000).items():
                    is_verdict = partition.topic == topics.results
                    for record in records:
                        add = summary.add_verdict if is_verdict else summary.add_escalation
                        add(orjson.loads(record.value))
                if ends is None and not summary.awaited:
                    ends = consumer.end_offsets(outputs[1])

        in_flight = 0
        for comment in comments:
            comment.text = comment.text[: MAX_TEXT_LENGTH + 1]  # No more of it would be read.
            comment.created_at = comment.created_at or datetime.now(UTC)
            value = encode(comment)
            send(topics.comments, (comment.author_id or comment.id).encode(), value)
            summary.expect(comment)
            if (in_flight := in_flight + len(value) + 300) > _IN_FLIGHT_BYTES:
                catch_up()
                in_flight = 0
        catch_up()
