"""For a ProcessPoolExecutor's workers, which would otherwise outlive a parent that was killed."""

import multiprocessing
import os
import threading


def exit_with_parent() -> None:
    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
