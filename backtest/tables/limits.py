"""The stated limits on a file, and the errors for one that is past them or damaged."""

import csv
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from backtest.errors import DataError

GIGABYTE = 10**9
MAX_COLUMNS = 2_000
MAX_FIELD_BYTES = 1_000_000
MAX_UNPACKED_BYTES = 200 * GIGABYTE
MAX_WORKBOOK_BYTES = GIGABYTE
MAX_PACKING_RATIO = 200
ANY_RATIO_UP_TO_BYTES = 10_000_000
REASON_CHARACTERS = 200
DAMAGE = (
    *(EOFError, ValueError, OSError, RuntimeError, csv.Error),
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, pl.exceptions.PolarsError),
)


def check_unpacking(name: str, packed: int, unpacked: int, most: int = MAX_UNPACKED_BYTES) -> None:
    """Refuse content that is too large, or too much larger than its file. Sizes are in bytes."""
    if unpacked > min(most, max(MAX_PACKING_RATIO * packed, ANY_RATIO_UP_TO_BYTES)):
        raise DataError(
            f"{name} unpacks past the limit: {most / GIGABYTE:g} GB, or {MAX_PACKING_RATIO} times "
            "its size."
        )


def too_long(name: str) -> DataError:
    """The error for a line or a field past the limit."""
    return DataError(f"{name} has a line or a field past the limit, {MAX_FIELD_BYTES:,} bytes.")


@contextmanager
def readable(name: str) -> Iterator[None]:
    """Turn a library's complaint about a file into ours."""
    try:
        yield
    except DAMAGE as error:
        reason = str(error).partition("\n")[0][:REASON_CHARACTERS] or type(error).__name__
        raise DataError(
            f"{name} cannot be read; it may be damaged or cut short ({reason}). Get it again."
        ) from None
