"""What douse asks of Kafka outside the worker's loop, through kafka-python."""

import logging
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any, TypeVar

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.admin import ConfigResource, ConfigResourceType
from kafka.errors import (
    IncompatibleBrokerVersion,
    KafkaConnectionError,
    KafkaError,
    NodeNotReadyError,
    TopicAlreadyExistsError,
    TopicAuthorizationFailedError,
)
from kafka.structs import OffsetAndMetadata, TopicPartition

from ...schemas.errors import UserError
from ...schemas.settings import Settings
from .connection import MAX_RECORD_BYTES, MAX_REQUEST_BYTES, client_options
from .resets import TopicId

T = TypeVar("T")

_RETRIES, _RETRY_SECONDS = 8, 0.1
_DEAD_LETTER_HEADROOM = 2**16
_RECORD_OVERHEAD = 100
_CONNECT_MS = 5000
# A broker that refuses a login can close the socket before its reason is read.
_HUNG_UP = "the broker hung up. Authentication or TLS settings are the usual cause"


class _FirstLoggedError(logging.Handler):
    """kafka-python raises a bare timeout for a wrong password or certificate, and logs why."""

    message = ""

    def emit(self, record: logging.LogRecord) -> None:
        found = re.search(r"(\w+Error: .*?)(\(backoff.*)?$", record.getMessage())
        # The first error is the cause. Later ones are about the connection that it closed.
        if found and not self.message:
            self.message = _HUNG_UP if "socket disconnected" in found[1] else found[1]


@contextmanager
def connected(client: type, settings: Settings, **options: Any) -> Iterator[Any]:
    """A kafka-python client, whose failures become one line for the user."""
    library_log, logged = logging.getLogger("kafka"), _FirstLoggedError()
    library_log.propagate = False
    options |= client_options(settings.kafka)
    if provider := options.get("sasl_oauth_token_provider"):
        provider.token()  # The client would hide why there is none.
    if version := settings.kafka.version:
        options["api_version"] = tuple(map(int, version.split(".")))
    library_log.addHandler(logged)
    try:
        with closing(client(bootstrap_timeout_ms=_CONNECT_MS, **options)) as opened:
            library_log.removeHandler(logged)
            logged.message = ""
            yield opened
    except KafkaError as error:
        cause = " ".join((logged.message or str(error)).split())[:400]
        raise UserError(f"Kafka at {settings.kafka.brokers} (DOUSE_KAFKA__*): {cause}") from None
    finally:
        library_log.removeHandler(logged)


@contextmanager
def reader(settings: Settings, group: str | None = None) -> Iterator[Any]:
    """A consumer that joins no group, though it can read and write a group's offsets."""
    if settings.kafka.version:
        # Given a version, a consumer waits for a missing broker without limit. This client fails.
        with connected(KafkaAdminClient, settings):
            pass
    with connected(
        KafkaConsumer,
        settings,
        group_id=group,
        enable_auto_commit=False,
        allow_auto_create_topics=False,
        auto_offset_reset="earliest",
        isolation_level="read_committed",
    ) as consumer:
        yield consumer


@contextmanager
def publisher(settings: Settings) -> Iterator[Callable[..., None]]:
    """Gives `send(topic, key, value)`. Leaving the block waits for every acknowledgement."""
    failures: list[Exception] = []
    with connected(
        KafkaProducer,
        settings,
        enable_idempotence=False,
        max_in_flight_requests_per_connection=1,
        batch_size=2**18,
        linger_ms=5,
        max_request_size=MAX_RECORD_BYTES,
        max_block_ms=10_000,
    ) as producer:
        unflushed = 0

        def flush() -> None:
            nonlocal unflushed
            producer.flush()
            unflushed = 0
            if failures:
                raise failures[0]

        def send(topic: str, key: bytes | None, value: bytes, **extras: Any) -> None:
            nonlocal unflushed
            size = len(key or b"") + len(value) + _RECORD_OVERHEAD
            size += sum(len(name) + len(header) for name, header in extras.get("headers") or ())
            # The producer's own queue has no bound, and it sends as much as it can at once.
            if unflushed + size > MAX_REQUEST_BYTES:
                flush()
            producer.send(topic, key=key, value=value, **extras).add_errback(failures.append)
            unflushed += size

        yield send
        flush()


def retried(request: Callable[..., T], *arguments: Any, **options: Any) -> T:
    """The admin client asks any one broker, once, and it may pick one that has just died."""
    for _ in range(_RETRIES):
        with suppress(KafkaConnectionError, NodeNotReadyError):
            return request(*arguments, **options)
        time.sleep(_RETRY_SECONDS)
    return request(*arguments, **options)


def partitions(consumer: Any, topic: str) -> list[TopicPartition]:
    numbers = consumer.partitions_for_topic(topic) or ()
    return [TopicPartition(topic, number) for number in sorted(numbers)]


def ensure_topics(settings: Settings) -> list[str]:
    """Creates the topics that are missing, and returns their names."""
    topics = settings.topic_names
    with connected(KafkaAdminClient, settings) as admin:
        existing = set(retried(admin.list_topics))
        missing = [topic for _, topic in topics if topic not in existing]
        for topic in missing:
            options = {
                "num_partitions": settings.kafka.partitions,
                "replication_factor": settings.kafka.replication or -1,
                "configs": _dead_letter_config(admin, settings) if topic == topics.dead else {},
            }
            try:
                retried(admin.create_topics, {topic: options}, wait_for_metadata=True)
            except TopicAlreadyExistsError:
                pass  # Another worker started at the same moment.
            except (TopicAuthorizationFailedError, IncompatibleBrokerVersion):
                raise UserError(
                    f"Kafka does not let douse see or create {', '.join(missing)}: "
                    "create these topics, or name others in DOUSE_TOPICS__*"
                ) from None
    return missing


def _dead_letter_config(admin: Any, settings: Settings) -> dict[str, str]:
    """A dead letter holds text, so it expires; and it is a whole record plus headers."""
    config = {"retention.ms": f"{settings.dead.retention * 1000:.0f}", "cleanup.policy": "delete"}
    source, limit = settings.topics.comments, "max.message.bytes"
    resource = ConfigResource(ConfigResourceType.TOPIC, source)
    try:
        described = retried(admin.describe_configs, [resource], config_filter="all")
        largest = int(described["topic"][source][limit]["value"])
    except (KafkaError, KeyError):
        return config
    return config | {limit: str(min(largest + _DEAD_LETTER_HEADROOM, 2**31 - 1))}


def input_topic_ids(admin: Any, settings: Settings) -> dict[str, TopicId]:
    inputs = [settings.topics.comments, settings.topics.decisions]
    # A private call, because kafka-python's describe_cluster fails on Kafka 2.8 to 3.6.
    metadata = retried(admin._manager.run, admin._get_cluster_metadata, inputs)
    return {
        topic["name"]: TopicId(str(metadata["cluster_id"]), str(topic["topic_id"]))
        for topic in metadata["topics"]
        if not topic["error_code"] and topic.get("topic_id")
    }


def commit(consumer: Any, offsets: dict[TopicPartition, int]) -> None:
    consumer.commit({tp: OffsetAndMetadata(offset, "", -1) for tp, offset in offsets.items()})


def follow(
    consumer: Any, topics: Sequence[str], *, from_end: bool = False, forever: bool = False
) -> Iterator[Any]:
    """The topics' records: up to their present end, or as they come."""
    assigned = []
    for topic in topics:
        if not (found := partitions(consumer, topic)):
            raise UserError(f"there is no topic {topic}: a worker creates it when it starts")
        assigned += found
    consumer.assign(assigned)
    ends = consumer.end_offsets(assigned)
    if from_end:
        for partition, end in ends.items():
            consumer.seek(partition, end)
    while forever or any(consumer.position(p) < ends[p] for p in assigned):
        for partition, records in consumer.poll(timeout_ms=500, max_records=100).items():
            yield from (r for r in records if forever or r.offset < ends[partition])
