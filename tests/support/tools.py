"""Programs that some tests need, ports, and waiting."""

import itertools
import os
import shutil
import socket
import time
from contextlib import suppress

import pytest


def missing(reason):
    """Skips on a user's machine. In CI, where everything is installed, it fails."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def require(program):
    return shutil.which(program) or missing(f"needs {program}")


def _ports():
    """Below those that the system hands out, and in a range of each test process's own.

    Seconds pass before a server binds its port, and port 0 could give it to another meanwhile.
    """
    first = 12_000 + 1000 * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % 20)
    return (first + number % 1000 for number in itertools.count(os.getpid()))


_PORTS = _ports()


def free_port():
    for port in itertools.islice(_PORTS, 1000):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError("no port is free")


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_for(condition, what, timeout=120):
    """The timeout only ends a test that would hang. It is no measure of speed."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what() if callable(what) else what}")
        time.sleep(0.05)
    return result
