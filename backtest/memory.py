"""What is done with freed memory. pyarrow, numpy and polars each keep theirs, and cannot share it.

A load passes its columns through all three, so left alone it would hold twice what it needs.
"""

import ctypes
import os
import sys
from typing import Any

WORTH_IT_FROM_ROWS = 500_000
CORES_FOR_EACH_POOL = 2
# glibc's numbers for the settings of `mallopt`, and our values.
TRIM_THRESHOLD, MMAP_THRESHOLD, ARENA_MAX = -1, -3, -8
KEPT_FREE_BYTES = 256 << 20
LARGEST_REUSED_BYTES = 32 << 20
LINGERING = {
    "MIMALLOC_PURGE_DELAY": "1000",  # the milliseconds for which pyarrow keeps what is freed
    "_RJEM_MALLOC_CONF": "dirty_decay_ms:2000",  # and polars
}


def release(rows: int) -> None:
    """Give freed memory back to the system, after a step that freed columns of so many rows."""
    if rows < WORTH_IT_FROM_ROWS:
        return
    import pyarrow

    pyarrow.default_memory_pool().release_unused()
    if trim := _of_glibc("malloc_trim"):
        trim(0)


def pool_for_one_command() -> None:
    """Let threads reuse one another's freed arrays. It holds for the whole process, for good."""
    if set_option := _of_glibc("mallopt"):
        set_option(ARENA_MAX, max((os.cpu_count() or 1) // CORES_FOR_EACH_POOL, 1))
        set_option(MMAP_THRESHOLD, LARGEST_REUSED_BYTES)
        set_option(TRIM_THRESHOLD, KEPT_FREE_BYTES)


def linger() -> None:
    """Keep freed memory for the next stage, which is quicker than taking it again.

    This must come before those libraries are imported. An audit needs its memory back sooner.
    """
    for name, value in LINGERING.items():
        os.environ.setdefault(name, value)


def _of_glibc(function: str) -> Any:
    return getattr(ctypes.CDLL(None), function, None) if sys.platform == "linux" else None
