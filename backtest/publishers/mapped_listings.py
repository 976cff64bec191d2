"""The listings that `[data.columns]` maps, whether a tape has one row for a loan or many."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from backtest.config.data import Columns, Data
from backtest.errors import ConfigError, DataError, LookAheadError
from backtest.publishers import sql_columns
from backtest.publishers.mapped_terms import term_columns
from backtest.publishers.mapping import as_given, plain_names
from backtest.tables import Table
from backtest.tables.base import Header
from backtest.tables.cells import Cells
from backtest.tables.numbers import SAME_CURRENCY
from backtest.tape.core import FIRST_COLUMNS
from backtest.tape.layout import Layout
from backtest.tape.terms import RESERVED, TERM_DAYS
from backtest.tape.totals import RATE_DECIMALS, check_loan_terms

NEARLY_ALL = 0.9
ONE_PERCENT = 0.01
SIGNS_OF_ONE_CURRENCY = {"€", "£"}


@dataclass(frozen=True)
class MappedListings:
    """Which columns to read for the listings, what they are for, and the listings of some rows."""

    data: Data

    @cached_property
    def columns(self) -> Columns:
        """The mapping, under plain names."""
        assert self.data.columns is not None
        return plain_names(self.data.columns)

    @cached_property
    def spelled(self) -> dict[str, str]:
        """The config's own spelling of each plain name."""
        assert self.data.columns is not None
        return as_given(self.data.columns)

    @property
    def contract(self) -> list[str]:
        """The columns that every loan needs, even one on offer."""
        columns = self.columns
        names = (columns.id, columns.issued, columns.term, columns.amount, columns.rate)
        return list(filter(None, (*names, columns.repayment, columns.payment_frequency)))

    @property
    def kinds(self) -> dict[str, type[pl.DataType]]:
        """Every column that the listings are made from, and the type to read it as."""
        columns = self.columns
        shape = (columns.repayment, columns.payment_frequency)
        texts = (*self._categories, columns.description, *shape)
        amounts = (columns.amount, columns.rate, columns.instalment)
        return {
            **dict.fromkeys(columns.features, pl.Float32),
            **dict.fromkeys(filter(None, texts), pl.String),
            **dict.fromkeys(filter(None, amounts), pl.Float64),
            **dict.fromkeys(filter(None, (columns.id, columns.issued, columns.term)), pl.String),
        }

    @property
    def _categories(self) -> list[str]:
        columns = self.columns
        names = (columns.risk_band, *columns.categories, columns.state)
        return list(dict.fromkeys(filter(None, names)))

    def header(self, table: Table, others: Collection[str] = ()) -> Header:
        """The header with these columns and `others`, in the config's spelling if it lacks one."""
        header = table.header([*self.kinds, *others])
        return replace(header, spelled=self.spelled | header.spelled)

    def layout(self, known_later: tuple[str, ...]) -> Layout:
        """What the listing columns are for. None may be an outcome column, `known_later`."""
        columns = self.columns
        known_later = sql_columns.known_later(self.data, self.kinds, self.contract, known_later)
        own = [*columns.features, *self._categories]
        roles = {columns.amount, columns.rate, columns.term}
        taken = {columns.id, columns.issued, *RESERVED, *(set(FIRST_COLUMNS) - roles)}
        for name in own:
            if name in known_later:
                given = self.spelled[name]
                raise LookAheadError(
                    f"data.columns: '{given}' is an outcome, so it cannot be a feature."
                )
            if name in taken:
                raise ConfigError(
                    f"data.columns: '{name}' cannot be a feature under that name. Give it another "
                    f"in [data.sql], as in my_{name} = '\"{self.spelled[name]}\"'."
                )
        others = [name for name in own if name not in roles]
        features = ("annual_rate", "term_months", "amount", *others)
        term = {columns.term: "term_months"}
        if columns.term_unit in ("days", "weeks"):
            features += (TERM_DAYS,)
        if columns.term_unit not in (None, "months"):  # the file's name must keep the file's unit
            term = {columns.term: TERM_DAYS} if columns.term_unit == "days" else {}
        return Layout(
            source="mapped",
            features=tuple(dict.fromkeys(features)),
            declared=tuple(dict.fromkeys(filter(None, (*features, columns.description)))),
            known_later=known_later,
            aliases={
                columns.rate: "annual_rate",
                **term,
                columns.amount: "amount",
                columns.issued: "issued",
            },
            term_unit_is_known=False,
            directions={"annual_rate": 1},
            risk_band=columns.risk_band,
            description=columns.description,
            state=columns.state,
        )

    def listings(self, cells: Cells, issued: pl.Series) -> pl.DataFrame:
        """A listing for each row, which was read as `kinds`. A row that no loan fits is refused."""
        columns = self.columns
        rate = cells[columns.rate] / (100 if columns.rate_unit == "percent" else 1)
        listings = pl.DataFrame(
            {
                **self._own_columns(cells),
                "loan_id": cells.ids(columns.id),
                "issued": issued,
                "amount": cells[columns.amount],
                "annual_rate": rate.round(RATE_DECIMALS),
                **term_columns(cells, columns, self.data),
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

    def _own_columns(self, cells: Cells) -> dict[str, pl.Series]:
        columns = self.columns
        own = {name: cells.number(name).cast(pl.Float32) for name in columns.features}
        for name in self._categories:
            is_state = name == columns.state
            own[name] = cells.words(name, str.upper) if is_state else cells.labels(name)
        if columns.description:
            own[columns.description] = cells.text(columns.description)
        return {name: column for name, column in own.items() if name in cells}

    def currency(self, cells: Cells, cash: Sequence[str] = ()) -> str | None:
        """`data.currency`, or else the one sign that the amount and these cash columns carry."""
        names = [self.columns.amount, *(name.removeprefix("-") for name in cash)]
        signs = sorted(set(filter(None, map(cells.currency, names))))
        if len(signs) > 1:
            mixed = " and ".join(signs)
            raise DataError(f"{cells.source} mixes {mixed}. Convert it to one currency.")
        found = signs[0] if signs else None
        if self.data.currency is None:
            return found
        stated = SAME_CURRENCY.get(self.data.currency, self.data.currency)
        if found not in (None, stated) and SIGNS_OF_ONE_CURRENCY & {found, stated}:
            raise DataError(
                f"{cells.source} has amounts in {found}, but data.currency is "
                f"'{self.data.currency}'. Nothing is converted: correct or remove that setting."
            )
        return stated
