"""Any lender's file, read through the column mapping in a config."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from backtest.config.data import Columns, Data, Statuses
from backtest.errors import ConfigError, DataError, LookAheadError, did_you_mean
from backtest.months import Array
from backtest.publishers.by_loan import RowForEachLoan
from backtest.publishers.mapping import as_given, plain_names
from backtest.tables import Table
from backtest.tables.base import Header
from backtest.tables.cells import Cells
from backtest.tape.core import DEFAULTED, FIRST_COLUMNS, OPEN, PAID, REMOVED, Late
from backtest.tape.economics import Economics
from backtest.tape.layout import Layout
from backtest.tape.part import Part
from backtest.tape.totals import RATE_DECIMALS, Totals, check_loan_terms, part_of, term_in_months

NEVER_FUNDED = -1
NEARLY_ALL = 0.9
ONE_PERCENT = 0.01
MEANINGS = {
    "open": (OPEN, Late.CURRENT),
    "paid": (PAID, Late.CURRENT),
    "defaulted": (DEFAULTED, Late.CURRENT),
    "grace": (OPEN, Late.GRACE),
    "late_16_30": (OPEN, Late.DAYS_16_30),
    "late_31_120": (OPEN, Late.DAYS_31_120),
    "late_over_120": (OPEN, Late.OVER_120),
    "removed": (REMOVED, Late.CURRENT),
    "never_funded": (NEVER_FUNDED, Late.CURRENT),
}


class Mapped(RowForEachLoan):
    """The Publisher for whatever `[data.columns]` maps."""

    name = "mapped"

    @cached_property
    def columns(self) -> Columns:
        """The mapping, under plain names."""
        assert self.data.columns is not None
        return plain_names(self.data.columns)

    @property
    def date_columns(self) -> tuple[str | None, ...]:
        """Those that are mapped."""
        columns = self.columns
        return columns.issued, columns.last_payment, columns.closed, columns.snapshot

    def header(self, table: Table) -> Header:
        """With the config's spelling for the columns that the table lacks."""
        assert self.data.columns is not None
        header = table.header(_listing_kinds(self.columns) | _outcome_kinds(self.columns))
        return replace(header, spelled=as_given(self.data.columns) | header.spelled)

    def recognises(self, table: Table) -> bool:
        """A table with most of the columns that every loan needs."""
        needed = _contract(self.columns)
        found = set(needed).intersection(self.header(table).names)
        return len(found) > len(needed) / 2

    def require_columns(self, table: Table) -> None:
        """Refuse a table without the columns that are needed even to count its loans."""
        table.require(self.header(table), [*_listing_kinds(self.columns), self.columns.status])

    def part(self, table: Table, offered: bool = False) -> Part:
        """One file's loans. Loans that are `offered` need no outcome columns, and are all open."""
        columns = self.columns
        header = self.header(table)
        outcomes = _outcome_kinds(columns)
        layout = _layout(columns, self.data, tuple(outcomes))
        if offered:
            table.require(header, _contract(columns))
        else:
            self.require_columns(table)
        kinds = _listing_kinds(columns) | ({} if offered else outcomes)
        cells = table.read(header, kinds)
        status, late = _statuses(cells, columns.status, self.data.statuses, offered)
        funded = status != NEVER_FUNDED
        cells = cells.filter(pl.Series(funded))

        issued, *later = self.dates(cells)
        listings = _listings(cells, columns, issued)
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
            currency=_currency(cells, columns),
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


def _contract(columns: Columns) -> list[str]:
    names = (columns.id, columns.issued, columns.term, columns.amount, columns.rate)
    return list(filter(None, names))


def _listing_kinds(columns: Columns) -> dict[str, type[pl.DataType]]:
    texts = (*_categories(columns), columns.description)
    return {
        **dict.fromkeys(columns.features, pl.Float32),
        **dict.fromkeys(filter(None, texts), pl.String),
        **dict.fromkeys(
            filter(None, (columns.amount, columns.rate, columns.instalment)), pl.Float64
        ),
        **dict.fromkeys(filter(None, (columns.id, columns.issued, columns.term)), pl.String),
    }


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


def _currency(cells: Cells, columns: Columns) -> str | None:
    """The one currency sign that the amount and the cash carry, if any."""
    names = [columns.amount, *(name.removeprefix("-") for name in columns.paid)]
    signs = sorted(set(filter(None, map(cells.currency, names))))
    if len(signs) > 1:
        raise DataError(f"{cells.source} mixes {' and '.join(signs)}. Convert it to one currency.")
    return signs[0] if signs else None


def _categories(columns: Columns) -> list[str]:
    return list(
        dict.fromkeys(filter(None, (columns.risk_band, *columns.categories, columns.state)))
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


def _layout(columns: Columns, data: Data, known_later: tuple[str, ...]) -> Layout:
    own = [*columns.features, *_categories(columns)]
    roles = {columns.amount, columns.rate, columns.term}
    for name in own:
        if name in known_later:
            given = as_given(data.columns or columns)[name]
            raise LookAheadError(
                f"data.columns: '{given}' is an outcome, so it cannot be a feature."
            )
        if name in (columns.id, columns.issued) or (name in FIRST_COLUMNS and name not in roles):
            raise ConfigError(f"data.columns: '{name}' cannot be a feature under that name.")
    features = (
        "annual_rate",
        "term_months",
        "amount",
        *(name for name in own if name not in roles),
    )
    return Layout(
        source="mapped",
        features=tuple(dict.fromkeys(features)),
        declared=tuple(dict.fromkeys(filter(None, (*features, columns.description)))),
        known_later=known_later,
        aliases={
            columns.rate: "annual_rate",
            columns.term: "term_months",
            columns.amount: "amount",
            columns.issued: "issued",
        },
        term_unit_is_known=False,
        directions={"annual_rate": 1},
        risk_band=columns.risk_band,
        description=columns.description,
        state=columns.state,
    )


def _statuses(cells: Cells, name: str, statuses: Statuses, offered: bool) -> np.ndarray:
    """Two rows: each loan's status and its lateness."""
    meanings: dict[str, int] = {}
    for index, meaning in enumerate(MEANINGS):
        for word in getattr(statuses, meaning):
            if meanings.setdefault(" ".join(word.lower().split()), index) != index:
                raise ConfigError(f"data.statuses gives '{word}' two meanings.")

    def meaning_of(word: str) -> int:
        if word.lower() not in meanings:
            raise ValueError("That status is unknown. Add it to [data.statuses] in the config.")
        return meanings[word.lower()]

    indices = cells.each(name, meaning_of, pl.Int8)
    cells.refuse(indices.is_null() & (not offered), name, "Every loan needs a status.")
    return np.array(list(MEANINGS.values()), np.int8)[indices.fill_null(0).to_numpy()].T


def _listings(cells: Cells, columns: Columns, issued: pl.Series) -> pl.DataFrame:
    own = {
        **{name: cells.number(name).cast(pl.Float32) for name in columns.features},
        **{
            name: cells.words(name, str.upper) if name == columns.state else cells.labels(name)
            for name in _categories(columns)
        },
        **({columns.description: cells.text(columns.description)} if columns.description else {}),
    }
    rate = cells[columns.rate] / (100 if columns.rate_unit == "percent" else 1)
    listings = pl.DataFrame(
        {
            **{name: column for name, column in own.items() if name in cells},
            "loan_id": cells.ids(columns.id),
            "issued": issued,
            "amount": cells[columns.amount],
            "annual_rate": rate.round(RATE_DECIMALS),
            "term_months": cells.each(columns.term, term_in_months, pl.Int16),
        }
    )
    names = {"issued": columns.issued, "amount": columns.amount, "annual_rate": columns.rate}
    check_loan_terms(cells, listings, names | {"term_months": columns.term})
    if columns.id:
        cells.refuse(listings["loan_id"].is_null(), columns.id, "Every loan needs an id.")
    under_one_percent = rate.is_between(0, ONE_PERCENT, closed="none")
    if columns.rate_unit == "percent" and under_one_percent.sum() > NEARLY_ALL * len(rate):
        raise DataError(
            f"{cells.source}: nearly every {columns.rate} is under 1%. If 0.09 there means 9%, "
            'set data.columns.rate_unit = "fraction".'
        )
    return listings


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
