"""A lender's monthly rows in compact form."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import polars as pl

from backtest.config.data import Data
from backtest.months import Array, months_of
from backtest.publishers import sql_columns
from backtest.publishers.mapped_statuses import statuses_of
from backtest.publishers.servicing.mapping import AMOUNTS, BALANCES, Mapping, month_in_name
from backtest.tables import dates
from backtest.tables.cells import ROW, Cells
from backtest.tape.monthly import Rows
from backtest.tape.totals import MAX_DOLLARS

BLANK = np.iinfo(np.int32).min  # an empty cell, where that is not the same as 0
NARROW_CENTS = 2**28  # amounts below this are kept in 32 bits, with room for their sums
UNKNOWN_DAYS = -1
MOST_DAYS_LATE = 30_000


@dataclass(frozen=True)
class ServicingRows(Rows):
    """Amounts are cents, as the file has them. A field is None where it is not mapped."""

    opening_balance: Array | None = None
    closing_balance: Array | None = None
    paid: Array | None = None
    principal_paid: Array | None = None
    charged_off: Array | None = None
    recoveries: Array | None = None
    days_late: Array | None = None
    status: Array | None = None
    late: Array | None = None  # the Late that the status word means
    day: Array | None = None  # of the period's date, where no balance would tell two rows apart

    WORDS: ClassVar = {
        "closing_balance": "closing balances",
        "opening_balance": "opening balances",
        "paid": "payments",
        "principal_paid": "amounts of principal",
        "charged_off": "charge-offs",
        "recoveries": "recoveries",
        "days_late": "counts of days late",
        "status": "statuses",
        "late": "statuses",
        "day": "rows",
    }


def rows_of(cells: Cells, mapping: Mapping, date_order: str | None) -> ServicingRows:
    """A block of monthly rows, whose numbers are already parsed."""
    history = mapping.history
    period = periods(cells, history.period, date_order)
    cells.refuse(period.is_null(), history.period, "Every row needs its month.")
    fields = {}
    for key in BALANCES:
        if name := getattr(history, key):
            fields[key] = _cents(cells, name, cells[name], BLANK)
    if not fields:
        fields["day"] = period.dt.day().to_numpy()
    for key in AMOUNTS:
        if names := getattr(history, key):
            blank = BLANK if key in history.running_totals else 0
            fields[key] = _cents(cells, names[0].removeprefix("-"), _sum(cells, names), blank)
    if history.days_late:
        days = cells[history.days_late]
        cells.refuse(days > MOST_DAYS_LATE, history.days_late, "No loan is that late.")
        fields["days_late"] = days.clip(0).fill_null(UNKNOWN_DAYS).cast(pl.Int16).to_numpy()
    if history.status:
        fields["status"], fields["late"] = statuses(cells, history.status, mapping.data)
    month = months_of(period).astype(np.int16)
    return ServicingRows(month, cells[ROW].to_numpy().astype(np.uint32), **fields)


def periods(cells: Cells, name: str | None, date_order: str | None) -> pl.Series:
    """Each row's period: from its column, or else from its file's name."""
    if name is None:
        return pl.repeat(month_in_name(cells.source), len(cells.frame), eager=True)
    return cells.each(name, lambda text: dates.parse(text, date_order), pl.Date)


def statuses(cells: Cells, name: str, data: Data) -> Array:
    """Two rows: each row's status, which is open if it is empty, and the Late that it means."""
    labelled = replace(cells, frame=cells.frame.with_columns(cells.labels(name)))
    words = statuses_of(labelled, name, sql_columns.statuses(data, name), offered=True)
    return np.ascontiguousarray(words)


def _sum(cells: Cells, names: tuple[str, ...]) -> pl.Series:
    """Null only where every one of the columns is empty."""
    parts = [-cells[name[1:]] if name.startswith("-") else cells[name] for name in names]
    if len(parts) == 1:
        return parts[0]
    return pl.select(pl.when(pl.coalesce(parts).is_not_null()).then(cells.total(names))).to_series()


def _cents(cells: Cells, name: str, dollars: pl.Series, blank: int) -> Array:
    cents = dollars.fill_null(0).to_numpy() * 100
    largest = max(cents.max(), -cents.min())
    if largest > MAX_DOLLARS * 100:
        cells.refuse(dollars.abs() > MAX_DOLLARS, name, "That is too large for a loan.")
    whole: Array = np.rint(cents, out=cents).astype(
        np.int32 if largest < NARROW_CENTS else np.int64
    )
    if blank and dollars.has_nulls():
        whole[dollars.is_null().to_numpy()] = blank
    return whole
