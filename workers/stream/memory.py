"""Garbage collection and the heap, for a process that works in large batches."""

import asyncio
import ctypes
import gc

_TRIM_SECONDS = 3.0


async def manage_memory() -> None:
    # A batch is thousands of short-lived objects with no cycles. Sweeping the whole heap for
    # them would take a fifth of the CPU time with the fast model.
    gc.freeze()
    gc.set_threshold(100_000, 10, 10)
    libc = ctypes.CDLL(None)
    while hasattr(libc, "malloc_trim"):
        await asyncio.sleep(_TRIM_SECONDS)
        # torch's long-lived kernels pin the heap, which would otherwise creep up under load.
        libc.malloc_trim(0)
