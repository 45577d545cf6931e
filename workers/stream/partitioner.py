"""Kafka's own choice of partition for a key, for a whole batch at once.

Both clients compute murmur2 in pure Python, which costs more than all else in publishing a verdict.
"""

from collections.abc import Sequence

import numpy as np
from aiokafka.partitioner import murmur2

_FEW_BYTES = 200
"""Under this, setting up the arrays would cost more than it saves."""
_SEED = np.uint32(0x9747B28C)
_MULTIPLIER = np.uint32(0x5BD1E995)


def partitions_of(keys: Sequence[bytes], partitions: int) -> list[int]:
    if len(keys) < _FEW_BYTES and sum(map(len, keys)) < _FEW_BYTES:
        return [(murmur2(key) & 0x7FFFFFFF) % partitions for key in keys]
    return _by_arrays(keys, partitions)


def _by_arrays(keys: Sequence[bytes], partitions: int) -> list[int]:
    lengths = np.fromiter(map(len, keys), np.uint32, len(keys))
    whole_words = lengths // 4
    width = int(whole_words.max()) + 1
    # Zero padding makes the word after a key's whole ones exactly murmur2's tail.
    words = np.array(keys, dtype=f"S{4 * width}").view("<u4").reshape(len(keys), width)
    mixed = words * _MULTIPLIER
    mixed = (mixed ^ (mixed >> 24)) * _MULTIPLIER
    hashes = _SEED ^ lengths
    for column in range(width - 1):
        hashes = np.where(column < whole_words, hashes * _MULTIPLIER ^ mixed[:, column], hashes)
    tails = words[np.arange(len(keys)), whole_words]
    hashes = np.where(lengths % 4, (hashes ^ tails) * _MULTIPLIER, hashes)
    hashes = (hashes ^ (hashes >> 13)) * _MULTIPLIER
    return (((hashes ^ (hashes >> 15)) & 0x7FFFFFFF) % partitions).tolist()
