"""Hashes that stay the same across machines and library versions, as stored results need."""

from collections.abc import Iterable
from itertools import chain

import numpy as np
import polars as pl
from xxhash import xxh3_64_intdigest

from backtest.months import Array
from backtest.tables.cells import codes
from backtest.workers import in_threads

SLICE_ROWS = 120_000
# The published constants of SplitMix64: its increment, and each round's shift and factor.
GOLDEN_GAMMA = 0x9E3779B97F4A7C15
MIXING_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1))


def hash_texts(texts: pl.Series) -> Array:
    """A 64-bit hash of each text's UTF-8 bytes. There may be no nulls."""
    binary = texts.cast(pl.Binary)
    slices = (binary.slice(at, SLICE_ROWS).to_list() for at in range(0, len(texts), SLICE_ROWS))
    return np.fromiter(map(xxh3_64_intdigest, chain.from_iterable(slices)), np.uint64, len(texts))


def scramble(keys: Array, seed: int = 0) -> Array:
    """SplitMix64's finaliser: a seeded shuffle of 64-bit keys."""
    mixed: Array = keys + np.uint64((seed + 1) * GOLDEN_GAMMA % 2**64)
    for shift, factor in MIXING_ROUNDS:
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    return mixed


def hash_rows(frame: pl.DataFrame, names: Iterable[str]) -> Array:
    """A hash of each row's values, whatever the columns' order. Free text counts by its length."""
    return scramble(sum_rows(frame, names))


def sum_rows(frame: pl.DataFrame, names: Iterable[str]) -> Array:
    """What `hash_rows` scrambles: a sum over the columns, to which an empty cell adds nothing."""
    columns = [frame[name] for name in names]
    if not columns:
        return np.zeros(len(frame), np.uint64)
    if len(frame) <= SLICE_ROWS:
        return _hash_columns(columns)
    pieces = (
        [column.slice(start, SLICE_ROWS) for column in columns]
        for start in range(0, len(frame) + 1, SLICE_ROWS)
    )
    return np.concatenate(in_threads(_hash_columns, pieces))


def _hash_columns(columns: list[pl.Series]) -> Array:
    total = np.zeros(len(columns[0]), np.uint64)
    term = np.empty_like(total)
    for column in columns:
        if column.null_count() == len(column):
            continue
        if column.dtype in (pl.Enum, pl.Categorical):
            levels, index = codes(column)
            bits = pl.Series(hash_texts(levels)).gather(index).fill_null(0).to_numpy()
        else:
            numbers = column.str.len_chars() if column.dtype == pl.String else column.to_physical()
            bits = numbers.cast(pl.Float32).fill_null(0).to_numpy().view(np.uint32)
        total += np.multiply(bits, np.uint64(xxh3_64_intdigest(column.name.encode()) | 1), term)
    return total
