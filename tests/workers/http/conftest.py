from contextlib import ExitStack
from itertools import count

import pytest

from support.door import Door


@pytest.fixture(scope="session")
def door(tmp_path_factory):
    """Default settings: no key and no Redis."""
    with Door(tmp_path_factory.mktemp("door")) as door:
        yield door


@pytest.fixture
def open_door(tmp_path):
    numbers = count()
    with ExitStack() as doors:
        yield lambda *command, **variables: doors.enter_context(
            Door(tmp_path / f"door-{next(numbers)}", *command, **variables)
        )
