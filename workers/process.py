"""Settings for a whole process. Commands apply them, and the library leaves them to its host."""

import os

from ..schemas.settings import Settings


def configure_torch(settings: Settings) -> None:
    """Call it before torch is imported, which is when these are read."""
    os.environ["OMP_NUM_THREADS"] = str(settings.threads)
    # It keeps a kernel for each shape of batch. Its own limit lets them creep up for minutes.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "256")
