"""A short soak, on clusters of its own."""

import pytest

from support import chaos
from support.tools import require

pytestmark = pytest.mark.slow


def test_every_kind_of_fault_in_one_run(tmp_path):
    for program in ("java", "mvn", "redis-server", "redis-cli"):
        require(program)
    faults, _ = chaos.run(tmp_path, 24_000, len(chaos.FAULTS))
    assert not any(faults.values()), faults
