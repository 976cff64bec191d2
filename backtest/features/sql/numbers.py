"""Arithmetic that gives what it would on paper, whatever type a column is stored in."""

import numpy as np
import polars as pl

from backtest.months import Array

ARITHMETIC = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "//": np.divide,
    "%": np.fmod,
}
DECIMAL_DIGITS = 13
FLOAT32_DIGITS = 6
LARGEST_EXACT_POWER = 22  # of ten, in a float
ROUNDING_ERROR = 4 * np.finfo(float).eps
LARGEST_INTEGER = 2.0**62


def widened(values: pl.Series) -> pl.Series:
    """Numbers in 64 bits, a 32-bit float as the decimal that it stands for, and spans as days."""
    kind = values.dtype
    if kind == pl.Duration:
        return values.dt.total_days(fractional=True)
    if kind.is_integer():
        return values.cast(pl.Int64)
    if kind == pl.Float32:
        return _as_decimals(values)
    if kind.is_decimal():
        return values.cast(pl.String).cast(pl.Float64)
    return values.fill_nan(None) if kind.is_float() else values


def _as_decimals(values: pl.Series) -> pl.Series:
    """The shortest decimals that these 32-bit floats stand for. Only the long ones are spelled."""
    stored = values.to_numpy()
    decimals = np.rint(stored.astype(np.float64) * 100) / 100
    # No two decimals of six digits, nor two whole numbers of seven, are the same float.
    size = np.abs(stored)
    is_short = (size < 1e4) | ((size < 1e7) & (stored == np.rint(stored)))
    is_found = is_short & (decimals.astype(np.float32) == stored)
    others = np.flatnonzero(~is_found & ~np.isnan(stored))
    decimals[others] = pl.Series(stored[others]).cast(pl.String).cast(pl.Float64).to_numpy()
    return pl.Series(values.name, decimals, nan_to_null=True)


def as_stored(number: float) -> float:
    """What a 32-bit column holds where its file had this number, if some digits did not fit.

    1234567.89 is held as 1234567.9. But 299999.99 is left as it is, to stay below a round 300000.
    """
    with np.errstate(over="ignore"):
        stored = float(str(np.float32(number)))
    is_round = float(f"{stored:.{FLOAT32_DIGITS}g}") == stored
    return number if is_round else stored


def calculate(operator: str, left: pl.Series, right: pl.Series) -> pl.Series:
    """`left operator right`. Whole numbers stay whole while they fit, but `/` never truncates."""
    first = left.cast(pl.Float64).to_numpy()
    second = right.cast(pl.Float64).to_numpy()
    with np.errstate(all="ignore"):
        exact = ARITHMETIC[operator](first, second)
        size = np.abs(exact)
        if operator in ("+", "-", "%"):  # a small difference has the error of its operands
            size = np.maximum(size, np.abs(first))
        exact = _nearest_decimal(exact, size)
        if operator == "//":
            exact -= np.fmod(exact, 1)
    result = pl.Series(exact, nan_to_null=True)
    whole = operator != "/" and not left.dtype.is_float() and not right.dtype.is_float()
    return result.cast(pl.Int64) if whole and (result.abs() < LARGEST_INTEGER).all() else result


def _nearest_decimal(values: Array, size: Array) -> Array:
    """Each value, or the short decimal that it misses by rounding error: 10.2 * 100 is 1020."""
    places = np.clip(DECIMAL_DIGITS - np.ceil(np.log10(size)), 0, LARGEST_EXACT_POWER)
    scale = 10.0**places
    decimal = np.rint(values * scale) / scale
    return np.where(np.abs(decimal - values) <= ROUNDING_ERROR * size, decimal, values)
