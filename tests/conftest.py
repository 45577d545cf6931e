"""Real services where the machine has them, and the embedded ones where it has not.

TEST_KAFKA_BROKERS and TEST_REDIS_URL name services to use instead of starting any.
"""

import os
import shutil
import signal
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings
from playwright.sync_api import sync_playwright

from douse.workers.cli.demo.services import EmbeddedBroker, embedded_redis
from support.deployment import DOUSE, Deployment, process_env
from support.servers import KafkaServer, RedisServer
from support.tools import missing, require

settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

# A run in the background ignores SIGINT, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

IN_CI = os.environ.get("CI") == "true"
SLOW_FIXTURES = {"broker", "browser", "data_dir", "douse", "open_door", "own_redis"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if SLOW_FIXTURES & {*item.fixturenames}:
            item.add_marker("slow")


@pytest.fixture(scope="session")
def data_dir():
    if not (folder := os.environ.get("TEST_DATA_DIR")):
        pytest.skip("needs the public data sets: set TEST_DATA_DIR")
    return Path(folder).absolute()


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    if address := os.environ.get("TEST_KAFKA_BROKERS"):
        yield SimpleNamespace(address=address)
    elif IN_CI or (shutil.which("java") and shutil.which("mvn")):
        with KafkaServer(tmp_path_factory.mktemp("kafka")) as server:
            yield server
    else:
        yield EmbeddedBroker()


@pytest.fixture(scope="session")
def apache_kafka(broker):
    if isinstance(broker, EmbeddedBroker):
        missing("needs Apache Kafka, and so Java 17 and Maven")
    return broker


@pytest.fixture(scope="session")
def redis_url(tmp_path_factory):
    if url := os.environ.get("TEST_REDIS_URL"):
        yield url
    elif IN_CI or shutil.which("redis-server"):
        with RedisServer(tmp_path_factory.mktemp("redis")) as server:
            yield server.url
    else:
        with embedded_redis() as url:
            yield url


@pytest.fixture(scope="module")
def browser():
    """Not for the session, since Playwright keeps an event loop running in this thread."""
    chromium = require("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def own_redis(tmp_path):
    """A redis-server that the test may stop, freeze or fill."""
    require("redis-server")
    with RedisServer(tmp_path / "redis") as server:
        yield server


@pytest.fixture
def deployment(broker, redis_url, tmp_path):
    with Deployment(broker, redis_url, tmp_path) as deployment:
        yield deployment.create_topics()


@pytest.fixture
def douse(tmp_path):
    """Runs the command in an empty folder: `douse("score", "hi", env={...}, input="...")`."""

    def run(*arguments, env=None, input=None, timeout=300):
        return subprocess.run(
            [*DOUSE, *map(str, arguments)],
            env=process_env(env or {}),
            input=input or "",
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=timeout,
        )

    return run
