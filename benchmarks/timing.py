"""Times a scorer."""

import time
from collections.abc import Callable, Sequence

Score = Callable[[Sequence[str]], object]


def rate(
    score: Score, texts: Sequence[str], batch: int, clock: Callable[[], float] = time.process_time
) -> float:
    start = clock()
    for first in range(0, len(texts), batch):
        score(texts[first : first + batch])
    return len(texts) / (clock() - start)
