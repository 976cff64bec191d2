"""Single-precision columns of small whole numbers, held in a byte or two until they are used.

Most of a credit file's columns are counts. Touching fresh memory is a large part of a load's time,
so they are kept narrow while they are gathered, sorted and cached.
"""

from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from backtest.months import Array

NARROW = (pl.UInt8, pl.UInt16)
LARGEST: dict[Any, float] = {
    pl.UInt8(): np.iinfo(np.uint8).max,
    pl.UInt16(): np.iinfo(np.uint16).max,
    pl.UInt32(): np.iinfo(np.uint32).max,
    pl.Int64(): np.iinfo(np.int64).max,
    pl.Float32(): float(np.finfo(np.float32).max),
}


def narrowed(column: pl.Series) -> pl.Series:
    """A Float32 column in the narrowest type that keeps every bit of it. Others stay the same."""
    if column.dtype != pl.Float32 or column.is_empty():
        return column
    array = column.to_arrow()
    valid, content = array.buffers()
    values = np.frombuffer(content, np.float32, array.offset + len(array))
    most = values.max()
    if not most < LARGEST[pl.UInt16()]:
        return column
    with np.errstate(invalid="ignore"):
        whole = values.astype(np.uint8 if most < LARGEST[pl.UInt8()] else np.uint16)
    if not np.array_equal(whole.astype(np.float32).view(np.uint32), values.view(np.uint32)):
        return column
    valid = valid and pa.py_buffer(valid.to_pybytes())  # or it would keep the wide values alive
    return _series(column.name, whole, valid).slice(array.offset)


def widened(column: pl.Series) -> pl.Series:
    """The reverse of `narrowed`."""
    return column.cast(pl.Float32) if column.dtype in NARROW else column


def gathered(column: pl.Series, rows: Array) -> pl.Series:
    """`column[rows]`. Where numbers have gaps, this is several times as quick as polars is."""
    if column.null_count() == len(column) >= len(rows):
        return column.slice(0, len(rows)).rechunk()
    if not column.dtype.is_numeric():
        return column.rechunk().gather(rows)
    if not column.has_nulls():
        return pl.Series(column.name, column.to_numpy().take(rows))
    gap = LARGEST.get(column.dtype)
    if gap is None or column.max() == gap:
        return column.rechunk().gather(rows)
    values = column.fill_null(gap).to_numpy().take(rows)
    return _series(column.name, values, pa.py_buffer(np.packbits(values != gap, bitorder="little")))


def _series(name: str, values: Array, valid: pa.Buffer | None) -> pl.Series:
    kind = pa.from_numpy_dtype(values.dtype)
    return pl.Series(name, pa.Array.from_buffers(kind, len(values), [valid, pa.py_buffer(values)]))
