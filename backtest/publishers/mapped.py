"""Any lender's file, read through the column mapping in a config."""

from dataclasses import replace
from functools import cached_property

import polars as pl

from backtest.config.data import Columns
from backtest.errors import did_you_mean
from backtest.months import Array
from backtest.publishers.by_loan import RowForEachLoan
from backtest.publishers.mapped_listings import MappedListings
from backtest.publishers.mapped_statuses import NEVER_FUNDED, statuses_of
from backtest.tables import Table
from backtest.tables.base import Header
from backtest.tables.cells import Cells
from backtest.tape.core import OPEN
from backtest.tape.economics import Economics
from backtest.tape.part import Part
from backtest.tape.totals import Totals, part_of


class Mapped(RowForEachLoan):
    """The Publisher for whatever `[data.columns]` maps."""

    name = "mapped"

    @cached_property
    def listed(self) -> MappedListings:
        """The part of the mapping that makes listings."""
        return MappedListings(self.data)

    @property
    def columns(self) -> Columns:
        """The mapping, under plain names."""
        return self.listed.columns

    @property
    def date_columns(self) -> tuple[str | None, ...]:
        """Those that are mapped."""
        columns = self.columns
        return columns.issued, columns.last_payment, columns.closed, columns.snapshot

    def header(self, table: Table) -> Header:
        """With the config's spelling for the columns that the table lacks."""
        return self.listed.header(table, _outcome_kinds(self.columns))

    def recognises(self, table: Table) -> bool:
        """A table with most of the columns that every loan needs."""
        needed = self.listed.contract
        found = set(needed).intersection(self.header(table).names)
        return len(found) > len(needed) / 2

    def require_columns(self, table: Table) -> None:
        """Refuse a table without the columns that are needed even to count its loans."""
        table.require(self.header(table), [*self.listed.kinds, self.columns.status])

    def part(self, table: Table, offered: bool = False) -> Part:
        """One file's loans. Loans that are `offered` need no outcome columns, and are all open."""
        columns = self.columns
        header = self.header(table)
        outcomes = _outcome_kinds(columns)
        layout = self.listed.layout(tuple(outcomes))
        if offered:
            table.require(header, self.listed.contract)
        else:
            self.require_columns(table)
        kinds = self.listed.kinds | ({} if offered else outcomes)
        cells = table.read(header, kinds)
        status, late = statuses_of(cells, columns.status, self.data.statuses, offered)
        funded = status != NEVER_FUNDED
        cells = cells.filter(pl.Series(funded))

        issued, *later = self.dates(cells)
        listings = self.listed.listings(cells, issued)
        totals = _totals(cells, columns, status[funded], late[funded], later)
        layout = replace(
            layout,
            unused=tuple(name for name in header.names if name and name not in kinds),
            lacks=() if offered else self._lacks(header),
            has_outcomes=not offered,
        )
        economics = Economics(default_delay_months=self.data.default_delay_months)
        return replace(
            part_of(cells, listings, totals, layout, economics),
            currency=self.listed.currency(cells, columns.paid),
            set_aside={"never funded": int((~funded).sum())},
        )

    def _lacks(self, header: Header) -> tuple[str, ...]:
        columns = self.columns
        known = [header.spelled[name] for name in header.names]
        lacks = []
        for name in _outcome_kinds(columns):
            if name not in header.names:
                hint = did_you_mean(name, known).strip()
                column = f"the column '{header.spelled[name]}'"
                lacks.append(f"{column} ({hint})" if hint else column)
        if not (columns.paid or self.data.payments):
            lacks.append("a cash total in data.columns.paid, or data.payments")
        if not (columns.closed or columns.last_payment):
            lacks.append("the outcomes' dates, in data.columns.closed or last_payment")
        return tuple(lacks)


def _totals(
    cells: Cells, columns: Columns, status: Array, late: Array, later: list[pl.Series]
) -> Totals:
    last_payment, closed, snapshot = later
    is_open = pl.Series(status == OPEN)
    principal = _cash(cells, columns.principal_paid)
    if columns.balance:
        owed = cells.number(columns.balance)
        by_balance = (cells[columns.amount] - owed).alias(columns.balance)
        principal = by_balance.zip_with(is_open & owed.is_not_null(), principal)
    return Totals(
        status=status,
        late=late,
        instalment=cells.number(columns.instalment),
        paid=_cash(cells, columns.paid, required=True),
        principal=principal,
        recovered=_cash(cells, columns.recoveries),
        recovery_fee=_cash(cells, columns.recovery_fees),
        service_fees=_cash(cells, columns.service_fees).fill_null(0)
        if columns.service_fees
        else None,
        last_payment=last_payment,
        closed=closed.zip_with(~is_open, cells[None].cast(pl.Date)),
        dated=snapshot,
    )


def _outcome_kinds(columns: Columns) -> dict[str, type[pl.DataType]]:
    cash = [
        *columns.paid,
        *columns.principal_paid,
        *columns.service_fees,
        *columns.recoveries,
        *columns.recovery_fees,
    ]
    if columns.balance:
        cash.append(columns.balance)
    texts = (columns.status, columns.closed, columns.last_payment, columns.snapshot)
    return {
        **dict.fromkeys(filter(None, texts), pl.String),
        **dict.fromkeys((name.removeprefix("-") for name in cash), pl.Float64),
    }


def _cash(cells: Cells, names: tuple[str, ...], required: bool = False) -> pl.Series:
    """The sum of these columns, in dollars. An empty cell is unknown only in a column alone."""
    if not names:
        return cells.number(None)
    first = names[0].removeprefix("-")
    if first not in cells:
        return cells.number(first)
    empty = cells[first].is_null()
    cells.refuse(empty & required, first, "Every loan needs its total, even if it is 0.")
    total = cells.total(names).alias(first)
    if len(names) > 1:
        return total
    return total.zip_with(~empty, cells.number(None))
