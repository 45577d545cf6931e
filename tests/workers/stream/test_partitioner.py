from aiokafka.partitioner import DefaultPartitioner
from hypothesis import given
from hypothesis import strategies as st

from douse.workers.stream.partitioner import _by_arrays, partitions_of


@given(st.lists(st.binary(max_size=40), min_size=1), st.integers(1, 1000))
def test_it_agrees_with_kafkas_partitioner(keys, count):
    every = list(range(count))
    expected = [DefaultPartitioner()(key, every, every) for key in keys]
    assert partitions_of(keys, count) == _by_arrays(keys, count) == expected
