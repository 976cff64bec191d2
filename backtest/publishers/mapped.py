"""Any lender's file, read through the column mapping in a config."""

from dataclasses import replace
from functools import cached_property

import polars as pl

from backtest.config.data import Columns
from backtest.errors import did_you_mean
from backtest.months import Array
from backtest.publishers import sql_columns
from backtest.publishers.by_loan import RowForEachLoan
from backtest.publishers.mapped_listings import MappedListings
from backtest.publishers.mapped_statuses import NEVER_FUNDED, statuses_of
from backtest.tables import Table
from backtest.tables.base import Header
from backtest.tables.cells import Cells
from backtest.tape.core import DEFAULTED, OPEN, Tape
from backtest.tape.economics import Economics
from backtest.tape.part import Part
from backtest.tape.scheduled import on_schedule
from backtest.tape.totals import Totals, part_of

MOST_CHARGED_OFF = 2  # times the amount lent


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
        endings = columns.closed, columns.payoff_date, columns.charge_off_date
        return columns.issued, columns.last_payment, columns.snapshot, *endings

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
        statuses = sql_columns.statuses(self.data, columns.status)
        status, late = statuses_of(cells, columns.status, statuses, offered)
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

    def _tape(self, loans: Part) -> Tape:
        has_cash = self.columns.paid or self.data.payments
        if not (has_cash or loans.layout.lacks):
            loans = on_schedule(loans, self.data.snapshot)
        return super()._tape(loans)

    def _lacks(self, header: Header) -> tuple[str, ...]:
        columns = self.columns
        known = [header.spelled[name] for name in header.names]
        lacks = []
        for name in _outcome_kinds(columns):
            if name not in header.names:
                hint = did_you_mean(name, known).strip()
                column = f"the column '{header.spelled[name]}'"
                lacks.append(f"{column} ({hint})" if hint else column)
        if not (columns.paid or self.data.payments or columns.charged_off):
            lacks.append(
                "a cash total in data.columns.paid, or data.payments, or else the principal lost "
                "in data.columns.charged_off"
            )
        if not any((columns.closed, columns.last_payment, columns.payoff_date)):
            lacks.append("the outcomes' dates, in data.columns.closed or last_payment")
        return tuple(lacks)


def _totals(
    cells: Cells, columns: Columns, status: Array, late: Array, later: list[pl.Series]
) -> Totals:
    last_payment, snapshot, *endings = later
    is_open = pl.Series(status == OPEN)
    principal = _cash(cells, columns.principal_paid)
    if columns.balance:
        owed = cells.number(columns.balance)
        by_balance = (cells[columns.amount] - owed).alias(columns.balance)
        principal = by_balance.zip_with(is_open & owed.is_not_null(), principal)
    if columns.charged_off in cells:
        principal = _less_charged_off(cells, columns, status, principal)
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
        closed=_closed(cells, status, *endings),
        dated=snapshot,
    )


def _closed(
    cells: Cells, status: Array, closed: pl.Series, payoff: pl.Series, charge_off: pl.Series
) -> pl.Series:
    """The date on which each loan ended, from the column for its way of ending."""
    is_open = pl.Series(status == OPEN)
    defaulted = pl.Series(status == DEFAULTED)
    problem = "But its status is open. Correct one, or work the status out in [data.sql]."
    cells.refuse(is_open & charge_off.is_not_null(), charge_off.name, problem)
    own = charge_off.zip_with(defaulted, payoff)
    either = own.fill_null(closed).zip_with(~is_open, cells[None].cast(pl.Date))
    name = closed.name or payoff.name or charge_off.name
    if charge_off.name and (either.is_null() & defaulted).any():
        name = charge_off.name  # for the message that asks for it
    return either.alias(name)


def _less_charged_off(
    cells: Cells, columns: Columns, status: Array, principal: pl.Series
) -> pl.Series:
    """The principal repaid, which on a defaulted loan is what was not charged off."""
    name = columns.charged_off
    lost = cells.number(name)
    defaulted = pl.Series(status == DEFAULTED)
    cells.refuse(lost < 0, name, "The principal charged off counts as positive.")
    if not columns.paid:
        problem = "With no cash totals, a defaulted loan needs the principal that was charged off."
        cells.refuse(defaulted & (lost.fill_null(0) == 0), name, problem)
        problem = "That loss would be left out, since the loan is not called defaulted."
        cells.refuse(~defaulted & (lost > 0), name, problem)
        problem = "That is far more than was lent. Correct the row, or the column's unit."
        cells.refuse(lost > MOST_CHARGED_OFF * cells[columns.amount], name, problem)
    by_loss = (cells[columns.amount] - lost).zip_with(defaulted & (lost > 0), cells.number(None))
    return principal.fill_null(by_loss).alias(principal.name or lost.name)


def _outcome_kinds(columns: Columns) -> dict[str, type[pl.DataType]]:
    cash = [
        *columns.paid,
        *columns.principal_paid,
        *columns.service_fees,
        *columns.recoveries,
        *columns.recovery_fees,
    ]
    cash += filter(None, (columns.balance, columns.charged_off))
    endings = (columns.closed, columns.payoff_date, columns.charge_off_date)
    texts = (columns.status, *endings, columns.last_payment, columns.snapshot)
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
