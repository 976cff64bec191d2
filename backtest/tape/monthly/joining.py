"""Puts each loan's months together and in order, whichever files they came in."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from backtest.months import Array
from backtest.tape.monthly.histories import Histories
from backtest.tape.monthly.rows import R, Streamed, stacked

MOST_SLOTS_PER_ROW = 4


def sharing_loans(files: list[Streamed[R]]) -> list[list[Streamed[R]]]:
    """The files in the smallest groups that keep every loan's rows within one group."""
    holdings = pl.concat(
        file.runs.select(pl.col("value").unique(), file=pl.lit(number, pl.Int32))
        for number, file in enumerate(files)
    )
    links = holdings.select("file", first=pl.col("file").min().over("value")).unique()
    group = np.arange(len(files))
    for file, first in links.sort("file", "first").iter_rows():
        group[group == group[file]] = group[first]
    return [[files[at] for at in np.flatnonzero(group == each)] for each in np.unique(group)]


def joined(files: Sequence[Streamed[R]], ids: pl.Series | None = None) -> Histories[R]:
    """One history for each loan. Where downloads overlap, the one that runs later wins.

    Given `ids`, the files' runs hold places among them, and not the ids themselves.
    """
    offsets = np.cumsum([0, *(int(file.rows.line.max()) for file in files[:-1])]).tolist()
    sources = {offset: file.source for offset, file in zip(offsets, files, strict=True)}
    parts = [
        replace(file.rows, line=file.rows.line + offset)
        for file, offset in zip(files, offsets, strict=True)
    ]
    month = np.concatenate([part.month for part in parts])
    ids, loan = _numbered(pl.concat(file.runs for file in files), ids)
    steps_back = (loan[1:] == loan[:-1]) & (month[1:] <= month[:-1])
    if not ((loan[1:] < loan[:-1]).any() or steps_back.any()):
        return Histories(ids, _starts(loan), stacked(parts), sources)
    order = _order_without_repeats(loan, month, len(ids))
    if order is not None:
        return Histories(ids, _starts(loan[order]), stacked(parts, order), sources)

    download = np.concatenate([np.full_like(part.month, part.month.max()) for part in parts])
    order = np.lexsort((-download, month, loan))
    loan = loan[order]
    repeats = (np.diff(loan) == 0) & (np.diff(month[order]) == 0)
    again = np.flatnonzero(repeats & (np.diff(download[order]) == 0)) + 1
    if len(again):
        _check_repeats(Histories(ids, _starts(loan), stacked(parts, order), sources), again)
    kept = np.flatnonzero(np.append(True, ~repeats))
    return Histories(ids, _starts(loan[kept]), stacked(parts, order[kept]), sources)


def _numbered(runs: pl.DataFrame, ids: pl.Series | None) -> tuple[pl.Series, Array]:
    """The ids, and each row's place among them."""
    places = runs["value"]
    if ids is None:
        ids = places.unique(maintain_order=True)
        places = places.replace_strict(ids, np.arange(len(ids), dtype=np.uint32))
    loan = places.to_numpy()
    return ids, loan if runs["len"].max() == 1 else np.repeat(loan, runs["len"].to_numpy())


def _order_without_repeats(loan: Array, month: Array, loans: int) -> Array | None:
    """Sorts in linear time, by giving each month of each loan's life a slot.

    None if two rows share a slot, or if few slots would be filled.
    """
    first = np.full(loans, month.max())
    last = np.full(loans, month.min())
    np.minimum.at(first, loan, month)
    np.maximum.at(last, loan, month)
    ends = np.cumsum(last.astype(np.int64) - first + 1)
    if ends[-1] > MOST_SLOTS_PER_ROW * len(loan):
        return None
    slot = (ends - 1 - last)[loan]
    slot += month
    slots = np.full(ends[-1], -1)
    slots[slot] = np.arange(len(loan), dtype=np.uint32)
    taken = slots[slots >= 0]
    return taken if len(taken) == len(loan) else None


def _starts(loan: Array) -> Array:
    return np.searchsorted(loan, np.arange(loan[-1] + 2, dtype=loan.dtype))


def _check_repeats(history: Histories[Any], again: Array) -> None:
    """Each of the rows `again` has the loan and month of the one before, so must equal it."""
    rows = history.rows
    for name, what in rows.WORDS.items():
        values = getattr(rows, name)
        if values is None:
            continue
        if isinstance(values, pl.DataFrame):
            frame, values = values, np.zeros(len(rows), np.uint64)
            values[frame["at"].to_numpy()] = frame.drop("at").hash_rows().to_numpy()
        clashes = again[values[again] != values[again - 1]]
        if len(clashes):
            raise history.error(
                clashes[0],
                f"has two {what}; the other is in {history.place(clashes[0] - 1)}. One row's "
                "period may be mistyped. Correct or remove it.",
            )
