"""Loans on offer in a monthly tape's layout: the listings that a backtest would make of them."""

from dataclasses import replace

import numpy as np
import polars as pl

from backtest.config.data import Data
from backtest.errors import DataError
from backtest.months import months_of
from backtest.publishers.by_loan import unchecked_tape
from backtest.publishers.servicing.listings import with_listed_numbers
from backtest.publishers.servicing.loans import layout_of
from backtest.publishers.servicing.mapping import Mapping
from backtest.publishers.servicing.outcomes import as_bought
from backtest.publishers.servicing.streaming import periods, statuses
from backtest.tables import Table
from backtest.tables.cells import Cells
from backtest.tape.core import OPEN, Tape
from backtest.tape.economics import Economics
from backtest.tape.merging import merge
from backtest.tape.terms import AGE, PURCHASE_BALANCE
from backtest.tape.totals import Totals, part_of


def read(table: Table, mapping: Mapping) -> Tape:
    """A loan is not on offer if it has no balance, or had ended before it could be bought."""
    history = mapping.history
    listed = mapping.listed
    header = mapping.header(table)
    if listed.columns.id not in header.names:
        header = replace(header, names=[_renamed(name, mapping) for name in header.names])
    table.require(header, listed.contract)
    balances = filter(None, (history.opening_balance, history.closing_balance))
    kinds = dict.fromkeys(balances, pl.Float64) | mapping.listing_kinds
    texts = dict.fromkeys(filter(None, (history.period, history.status)), pl.String)
    cells = table.read(header, kinds | texts)
    cells = with_listed_numbers(cells, mapping)
    issued, period = cells.dates([listed.columns.issued, history.period], mapping.data.date_order)
    has_balances = history.opening_balance in cells or history.closing_balance in cells
    if has_balances and history.period is None:
        period = periods(cells, None, None)
    elif has_balances:
        cells.refuse(period.is_null(), history.period, "A balance needs its month.")
    else:
        period = issued
    first = pl.DataFrame({"id": cells.ids(listed.columns.id), "period": period}).select(
        pl.col("period") == pl.col("period").min().over("id")
    )
    listings = listed.listings(cells, issued)
    purchases = _purchases(cells, listings, period, mapping)
    listings = as_bought(listings, purchases)
    on_offer = first.to_series() & (listings[PURCHASE_BALANCE] > 0).fill_null(False)
    on_offer &= ~_had_ended(cells, purchases["after"], listings[AGE], mapping)
    if not on_offer.any():
        raise DataError(f"{table.name} has no loan with a balance.")
    listings = listings.filter(on_offer)
    zeros = np.zeros(len(listings), np.int8)
    totals = Totals(status=zeros, late=zeros, funded=listings[PURCHASE_BALANCE])
    layout = replace(layout_of(mapping, [table]), has_outcomes=False, records_lateness=False)
    economics = Economics(default_delay_months=mapping.data.default_delay_months)
    part = part_of(cells.filter(on_offer), listings, totals, layout, economics)
    return unchecked_tape(merge([part]), Data())


def _renamed(name: str, mapping: Mapping) -> str:
    return str(mapping.listed.columns.id) if name == mapping.history.id else name


def _had_ended(cells: Cells, after: pl.Series, age: pl.Series, mapping: Mapping) -> pl.Series:
    """Some tapes go on showing the balance of a loan that is over. Its status tells."""
    history = mapping.history
    if history.status is None:
        return pl.repeat(False, len(after), eager=True)
    is_over = pl.Series(statuses(cells, history.status, mapping.data)[0] != OPEN)
    stale = cells.number(history.closing_balance) >= cells.number(history.opening_balance)
    return is_over & (after | (stale.fill_null(False) & (age > 0)))


def _purchases(
    cells: Cells, listings: pl.DataFrame, period: pl.Series, mapping: Mapping
) -> pl.DataFrame:
    """The `first` month, whether the loan is bought `after` it, and the cents `funded`."""
    history = mapping.history
    first = pl.Series(months_of(period))
    age = pl.lit(first - months_of(listings["issued"]))
    opening = pl.lit(cells.number(history.opening_balance))
    just_lent = (age == 0) | ((age == 1) & opening.is_null())
    start = pl.when(opening > 0).then(opening).when(just_lent).then("amount")
    hides_first_cash = bool({"paid", "principal_paid"}.intersection(history.running_totals))
    after = start.is_null() | ((age > 1) & hides_first_cash) | history.buy_after_first_period
    after &= history.closing_balance in cells
    dollars = pl.when(after).then(cells.number(history.closing_balance)).otherwise(start)
    return listings.select(first=first, after=after, funded=(dollars * 100).round())
