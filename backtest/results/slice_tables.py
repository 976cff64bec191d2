"""A strategy's returns in each slice of the loans on offer, beside buy-all's."""

from collections.abc import Sequence
from dataclasses import fields, replace

import numpy as np
import polars as pl

from backtest.months import Array
from backtest.portfolio.attribution import mix_and_selection
from backtest.portfolio.desk import Desk
from backtest.portfolio.picks import Picks
from backtest.portfolio.pricing import Priced
from backtest.portfolio.slice_cash import SliceCash, slice_cash
from backtest.portfolio.slice_estimates import slice_estimates
from backtest.portfolio.slices import Slices
from backtest.portfolio.uncertainty import Interval
from backtest.results.summary.research import SliceReturns

THIN_BELOW_LOANS = 100
MEASURES = tuple(field.name for field in fields(SliceReturns) if field.name != "label")
MISSING = "(missing)"


def slice_tables(priced: Priced, slicings: Sequence[Slices]) -> list[pl.DataFrame]:
    """MEASURES for each slice of each slicing, which divides the desk's `every_loan`."""
    desk = priced.desk
    book = desk.book
    buy_all = desk.buy_all
    picks = priced.picks.take(np.argsort(priced.picks.rows))
    ours = [slice_estimates(book, picks, each) for each in _of(picks, desk, slicings)]
    if np.array_equal(picks.rows, buy_all.rows) and np.array_equal(picks.dollars, buy_all.dollars):
        theirs = [cash for cash, _ in ours]
    else:
        theirs = slice_cash(book, buy_all, _of(buy_all, desk, slicings))
    return [_table(*found, cash) for found, cash in zip(ours, theirs, strict=True)]


def _of(picks: Picks, desk: Desk, slicings: Sequence[Slices]) -> list[Slices]:
    """The same slicings, of these picks alone."""
    if picks is desk.every_loan:
        return list(slicings)
    place = np.searchsorted(desk.every_loan.rows, picks.rows)
    return [replace(each, of_loan=each.of_loan[place]) for each in slicings]


def _table(ours: SliceCash, intervals: list[Interval], buy_all: SliceCash) -> pl.DataFrame:
    low, high = np.array([each or (np.nan, np.nan) for each in intervals]).T
    mix, selection = mix_and_selection(ours, buy_all)
    columns = {
        **measured(ours),
        "irr_low": low,
        "irr_high": high,
        "thin": ours.loans < THIN_BELOW_LOANS,
        **{f"buy_all_{name}": values for name, values in measured(buy_all).items()},
        "mix": mix,
        "selection": selection,
    }
    return pl.DataFrame({name: columns[name] for name in MEASURES}, nan_to_null=True)


def measured(cash: SliceCash) -> dict[str, Array]:
    """Each slice's size and returns, with NaN for a rate that does not exist."""
    profit = cash.net.sum(axis=1)
    invested = np.where(cash.invested > 0, cash.invested, np.nan)
    return {
        "loans": cash.loans,
        "invested": cash.invested.round(2),
        "profit": profit,
        "roi": profit / invested,
        "irr": cash.irr,
        "net_loss": cash.net_losses / np.where(cash.principal > 0, cash.principal, np.nan),
    }


def as_rows(labels: pl.DataFrame, table: pl.DataFrame) -> list[SliceReturns]:
    """A table of MEASURES as a summary holds it. Two labels are joined into one."""
    names = [", ".join(map(_as_text, row)) for row in labels.iter_rows()]
    rows = table.select(MEASURES).iter_rows(named=True)
    return [SliceReturns(label=name, **row) for name, row in zip(names, rows, strict=True)]


def _as_text(label: object) -> str:
    return MISSING if label is None else str(label)
