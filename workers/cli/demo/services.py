"""Stand-ins for Kafka and Redis, on loopback, inside this process. Neither is for production."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from confluent_kafka import Producer
from fakeredis import TcpFakeServer


class EmbeddedBroker:
    """librdkafka's built-in cluster. It serves one worker, and keeps about 5 MB a partition."""

    def __init__(self) -> None:
        silent = logging.Logger(__name__, logging.CRITICAL)
        self._owner = Producer({"test.mock.num.brokers": 1, "log_level": 0, "logger": silent})
        [broker] = self._owner.list_topics(timeout=10).brokers.values()
        self.address = f"{broker.host}:{broker.port}"
        # It misanswers a newer client's first question, so the version has to be given.
        self.env = {"DOUSE_KAFKA__BROKERS": self.address, "DOUSE_KAFKA__VERSION": "2.1"}

    def create_topic(self, name: str) -> None:
        """It has no CreateTopics: a topic appears when it is asked about."""
        self._owner.list_topics(name, timeout=10)


@contextmanager
def embedded_redis() -> Iterator[str]:
    """Gives its URL."""
    with TcpFakeServer(("127.0.0.1", 0)) as server:
        server.daemon_threads = True
        server.block_on_close = False
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"redis://127.0.0.1:{server.server_address[1]}/0"
        finally:
            server.shutdown()
