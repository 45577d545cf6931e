"""Keeps the worker's memory flat, without paying for it afresh in each batch."""

import asyncio
import ctypes
import gc

_TRIM_SECONDS = 3.0
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


async def tend_memory() -> None:
    # A batch is thousands of short-lived objects with no cycles: do not sweep the heap for them.
    gc.freeze()
    gc.set_threshold(100_000, 10, 10)
    libc = ctypes.CDLL(None)
    if not hasattr(libc, "malloc_trim"):
        return
    # glibc would hand a batch's buffers back at once, and fault them in again for the next.
    libc.mallopt(_M_TRIM_THRESHOLD, 64 * 2**20)
    libc.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
    while True:
        await asyncio.sleep(_TRIM_SECONDS)
        # torch's long-lived kernels pin the heap, which would otherwise creep up under load.
        libc.malloc_trim(0)
