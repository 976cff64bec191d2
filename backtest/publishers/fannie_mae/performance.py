"""Streams performance files into a compact monthly history: eleven bytes for each row."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from backtest.errors import DataError
from backtest.months import Array, months_of
from backtest.publishers.fannie_mae.layout import (
    ACQUISITION,
    LOSS_AMOUNTS,
    LOSS_DATES,
    SINGLE,
    File,
    month_in,
)
from backtest.tables.base import Details
from backtest.tables.cells import ROW, Cells

UNKNOWN = -1
MAX_DOLLARS = 2e7  # what 32 bits of cents can hold, and ten times the largest mortgage
MONTHLY: dict[str, type[pl.DataType]] = {
    "id": pl.String,
    **dict.fromkeys(("period", "delinquent", "code"), pl.Categorical),
    **dict.fromkeys(("current_rate", "balance"), pl.Float64),
}
ENDING = ("removal_balance", *LOSS_DATES, *LOSS_AMOUNTS)
STATIC = (*(name for name in ACQUISITION if name != "id"), "later_score")


@dataclass(frozen=True)
class Performance:
    """Each loan's months, together and in order."""

    ids: pl.Series
    starts: Array  # each loan's first row, and then the number of rows
    month: Array
    balance: Array  # cents; 0 where the file hides it
    rate: Array  # thousandths of a percent; 0 where it is not given
    late: Array  # months, or UNKNOWN
    endings: Cells  # the rows with a zero-balance code
    first_rows: Cells  # where a single file has the acquisition's fields


def months_in(cells: Cells, name: str) -> pl.Series:
    return cells.each(name, month_in, pl.Date)


def _months_late(text: str) -> int:
    if text.upper() in ("X", "XX"):
        return UNKNOWN
    if not text.removeprefix("-").removesuffix(".0").isdigit():
        raise ValueError("Expected a number of months late, or X. See if the row is shifted.")
    return int(np.clip(float(text), UNKNOWN, 127))


def stream(files: list[File]) -> Performance:
    runs, endings, first_rows = [], [], []
    columns: dict[str, list[Array]] = {"month": [], "balance": [], "rate": [], "late": []}
    for file in files:
        ending, static = (
            [name for name in names if name in file.header.names] for names in (ENDING, STATIC)
        )
        for cells, details in file.table.blocks(file.header, MONTHLY):
            period = months_in(cells, "period")
            balance, rate = cells.number("balance"), cells.number("current_rate")
            cells.refuse(cells["id"].is_null(), "id", "Every row needs a loan id.")
            cells.refuse(period.is_null(), "period", "Every row needs its month.")
            cells.refuse(~balance.is_between(0, MAX_DOLLARS), "balance", "No mortgage owes that.")
            cells.refuse(~rate.is_between(0, 30), "current_rate", "No mortgage has that rate.")
            month = months_of(period).astype(np.int16)
            columns["month"].append(month)
            columns["balance"].append(
                np.rint(balance.fill_null(0).to_numpy() * 100).astype(np.int32)
            )
            columns["rate"].append(np.rint(rate.fill_null(0).to_numpy() * 1000).astype(np.int16))
            late = cells.each("delinquent", _months_late, pl.Int8)
            columns["late"].append(late.fill_null(UNKNOWN).to_numpy())
            run = cells["id"].rle().struct.unnest()
            runs.append(run)
            endings.append(_rows(cells, cells["code"].is_not_null(), details, ending))
            if file.positions == SINGLE:
                earliest = np.diff(month, prepend=0) < 0
                earliest[(run["len"].cum_sum() - run["len"]).to_numpy()] = True
                first_rows.append(_rows(cells, pl.Series(earliest), details, static))
    name = files[0].table.name
    joined = {key: np.concatenate(columns.pop(key)) for key in list(columns)}
    ids, starts = _group(name, pl.concat(runs), joined)
    return Performance(
        ids,
        starts,
        **joined,
        endings=Cells(name, pl.concat(endings, how="diagonal_relaxed", rechunk=True)),
        first_rows=Cells(
            name, pl.concat(first_rows or [pl.DataFrame()], how="diagonal_relaxed", rechunk=True)
        ),
    )


def _rows(cells: Cells, wanted: pl.Series, details: Details, names: list[str]) -> pl.DataFrame:
    """A few rows with more of their columns, which most rows leave empty or only repeat."""
    rows = cells.frame.filter(wanted).cast(dict.fromkeys(("balance", "current_rate"), pl.String))
    return rows.with_columns(details(rows[ROW].to_numpy(), names)) if names else rows


def _group(name: str, runs: pl.DataFrame, columns: dict[str, Array]) -> tuple[pl.Series, Array]:
    """Put `columns` in order of loan and month, if the file had not. Gives ids and first rows."""
    of_run = Cells(name, runs).ids("value")
    ids = of_run.unique(maintain_order=True)
    number = of_run.replace_strict(ids, np.arange(len(ids), dtype=np.int32)).to_numpy()
    loan, month = np.repeat(number, runs["len"].to_numpy()), columns["month"]
    same = loan[1:] == loan[:-1]
    if (np.diff(number) < 0).any() or (same & (month[1:] <= month[:-1])).any():
        order = np.lexsort((month, loan))
        repeat = (np.diff(loan[order]) == 0) & (np.diff(month[order]) == 0)
        again, first = order[1:][repeat], order[:-1][repeat]
        if len(clash := np.flatnonzero(columns["balance"][again] != columns["balance"][first])):
            row = again[clash[0]]
            when = np.datetime64(int(month[row]), "M")
            raise DataError(f"{name}: loan {ids[int(loan[row])]} has two balances for {when}.")
        order = order[np.append(True, ~repeat)]
        loan = loan[order]
        for key in columns:
            columns[key] = columns[key][order]
    return ids, np.searchsorted(loan, np.arange(len(ids) + 1, dtype=np.int32))
