"""Puts each loan's months together and in order, whichever files they came in."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from backtest.months import Array
from backtest.tape.monthly.histories import Histories, Sources
from backtest.tape.monthly.rows import R, Streamed, stacked

MOST_SLOTS_PER_ROW = 4


def joined(files: Sequence[Streamed[R]]) -> Histories[R]:
    """One history for each loan of files that are in memory."""
    sources = Sources.of(
        [file.source for file in files],
        [int(file.rows.line.max()) for file in files],
        [int(file.rows.month.max()) for file in files],
    )
    parts = [
        replace(file.rows, line=file.rows.line + offset)
        for file, offset in zip(files, sources.offsets, strict=True)
    ]
    runs = pl.concat(file.runs for file in files)
    ids = runs["value"].unique(maintain_order=True)
    places = runs["value"].replace_strict(ids, np.arange(len(ids), dtype=np.uint32))
    loan = np.repeat(places.to_numpy(), runs["len"].to_numpy())
    return in_order(stacked(parts), loan, ids, sources)


def in_order(rows: R, loan: Array, ids: pl.Series, sources: Sources) -> Histories[R]:
    """`loan` is each row's place in `ids`. Of downloads that overlap, the later-running wins."""
    month = rows.month
    steps_back = (loan[1:] == loan[:-1]) & (month[1:] <= month[:-1])
    if not ((loan[1:] < loan[:-1]).any() or steps_back.any()):
        return Histories(ids, _starts(loan), rows, sources)
    order = _order_without_repeats(loan, month, len(ids))
    if order is not None:
        return Histories(ids, _starts(loan[order]), stacked([rows], order), sources)

    download = sources.last_months[sources.file_of(rows.line)]
    order = np.lexsort((-download, month, loan))
    loan = loan[order]
    repeats = (np.diff(loan) == 0) & (np.diff(month[order]) == 0)
    again = np.flatnonzero(repeats & (np.diff(download[order]) == 0)) + 1
    if len(again):
        _check_repeats(Histories(ids, _starts(loan), stacked([rows], order), sources), again)
    kept = np.flatnonzero(np.append(True, ~repeats))
    return Histories(ids, _starts(loan[kept]), stacked([rows], order[kept]), sources)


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
