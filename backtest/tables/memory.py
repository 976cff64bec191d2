"""Gives freed memory back to the system between the steps of a large load.

pyarrow, numpy and polars each keep what they free, and none can use another's. A load passes its
columns through all three, so without this it would hold, and pay to touch, twice what it needs.
"""

import ctypes
import sys

import pyarrow as pa

WORTH_IT_FROM_ROWS = 500_000


def release(rows: int) -> None:
    """Call after a step that has freed columns of so many rows."""
    if rows < WORTH_IT_FROM_ROWS:
        return
    pa.default_memory_pool().release_unused()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
