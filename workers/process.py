"""Settings for a whole process. Commands apply them, and the library leaves them to its host."""

import gc
import os

from ..schemas.settings import Settings


def collect_less_often() -> None:
    """A batch is thousands of objects with no cycles. Sweeping them takes a quarter of the time."""
    gc.freeze()
    gc.set_threshold(100_000)


def configure_torch(settings: Settings) -> None:
    """Call it before torch is imported, which is when this is read."""
    os.environ["OMP_NUM_THREADS"] = str(settings.threads)
