"""Garbage collection and the heap, for a process that works in large batches."""

import asyncio
import ctypes

from ..process import collect_less_often

_TRIM_SECONDS = 3.0


async def manage_memory() -> None:
    collect_less_often()
    libc = ctypes.CDLL(None)
    while hasattr(libc, "malloc_trim"):
        await asyncio.sleep(_TRIM_SECONDS)
        # torch's long-lived kernels pin the heap, which would otherwise creep up under load.
        libc.malloc_trim(0)
