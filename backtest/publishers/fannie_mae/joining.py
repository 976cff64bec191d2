"""Puts each loan's months together and in order, whichever files they came in."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from backtest.months import Array
from backtest.publishers.fannie_mae.performance import (
    DENSE,
    SPARSE,
    Performance,
    Rows,
    Streamed,
    stacked,
)


def sharing_loans(files: list[Streamed]) -> list[list[Streamed]]:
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


def joined(files: list[Streamed]) -> Performance:
    """One history for each loan. Where downloads overlap, the one that runs later wins."""
    offsets = np.cumsum([0, *(int(file.rows.line.max()) for file in files[:-1])]).tolist()
    sources = {offset: file.source for offset, file in zip(offsets, files, strict=True)}
    rows = stacked(
        [
            replace(file.rows, line=file.rows.line + offset)
            for file, offset in zip(files, offsets, strict=True)
        ]
    )
    runs = pl.concat(file.runs for file in files)
    ids = runs["value"].unique(maintain_order=True)
    number = runs["value"].replace_strict(ids, np.arange(len(ids), dtype=np.int32)).to_numpy()
    loan = np.repeat(number, runs["len"].to_numpy())
    steps_back = (loan[1:] == loan[:-1]) & (rows.month[1:] <= rows.month[:-1])
    if not ((np.diff(number) < 0).any() or steps_back.any()):
        return Performance(ids, _starts(loan), rows, sources)

    download = np.concatenate(
        [np.full_like(file.rows.month, file.rows.month.max()) for file in files]
    )
    order = np.lexsort((-download, rows.month, loan))
    loan = loan[order]
    repeated = Performance(ids, _starts(loan), _taken(rows, order), sources)
    repeats = (np.diff(loan) == 0) & (np.diff(repeated.rows.month) == 0)
    _check_repeats(repeated, np.flatnonzero(repeats & (np.diff(download[order]) == 0)) + 1)
    kept = np.flatnonzero(np.append(True, ~repeats))
    return Performance(ids, _starts(loan[kept]), _taken(repeated.rows, kept), sources)


def _starts(loan: Array) -> Array:
    return np.searchsorted(loan, np.arange(loan[-1] + 2, dtype=np.int32))


def _taken(rows: Rows, order: Array) -> Rows:
    new_place = np.full(len(rows.month), -1)
    new_place[order] = np.arange(len(order))

    def moved(frame: pl.DataFrame) -> pl.DataFrame:
        frame = frame.with_columns(at=new_place[frame["at"].to_numpy()])
        return frame.filter(pl.col("at") >= 0).sort("at")

    dense: dict[str, Any] = {name: getattr(rows, name)[order] for name in DENSE}
    sparse: dict[str, Any] = {name: moved(getattr(rows, name)) for name in SPARSE}
    return Rows(**dense, **sparse)


def _check_repeats(history: Performance, again: Array) -> None:
    """Each of the rows `again` has the loan and month of the one before, so must equal it."""
    if not len(again):
        return
    rows = history.rows
    other_figures = np.zeros(len(rows.month), np.uint64)
    for frame in (rows.endings, rows.relief):
        other_figures[frame["at"].to_numpy()] ^= frame.drop("at").hash_rows().to_numpy()
    for what, values in (
        ("balances", rows.balance),
        ("rates", rows.rate),
        ("counts of months late", rows.late),
        ("codes or sets of loss figures", other_figures),
    ):
        clashes = again[values[again] != values[again - 1]]
        if len(clashes):
            raise history.error(
                clashes[0],
                f"has two {what}; the other is in {history.place(clashes[0] - 1)}. One row's "
                "period may be mistyped. Correct or remove it.",
            )
