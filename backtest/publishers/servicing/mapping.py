"""`[data.history]` and `[data.columns]` together, under the plain names that tables are read by."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Self

import polars as pl

from backtest.config.data import Data
from backtest.config.history import HistoryColumns
from backtest.errors import ConfigError, DataError, did_you_mean
from backtest.publishers.mapped_listings import MappedListings
from backtest.publishers.mapping import signed
from backtest.tables import Table, dates
from backtest.tables.base import Header, plain

BALANCES = ("opening_balance", "closing_balance")
AMOUNTS = ("paid", "principal_paid", "charged_off", "recoveries")
SINGLE_COLUMNS = ("id", "period", *BALANCES, "days_late", "status")
# The keys of [data.columns] that say how a loan went. On a monthly tape, its rows do.
OF_TOTALS = (
    *("status", "closed", "last_payment", "paid", "principal_paid", "balance", "snapshot"),
    *(
        "recoveries",
        "recovery_fees",
        "service_fees",
        "payoff_date",
        "charge_off_date",
        "charged_off",
    ),
)
YEAR = r"(?:19|20)\d\d"
MONTH = r"(?:0[1-9]|1[0-2])"
MONTH_NAME = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in dates.MONTH_NAMES)
MONTHS_IN_NAMES = (
    rf"(?<!\d)(?P<year>{YEAR})[-_. ]?(?P<month>{MONTH})(?:[-_. ]?[0-3]\d)?(?!\d)",
    rf"(?<!\d)(?<!\d[-_. ])(?P<month>{MONTH})[-_. ](?P<year>{YEAR})(?!\d)",
    rf"(?<![a-z])(?P<month>{MONTH_NAME})[-_. ]?(?P<year>{YEAR})(?!\d)",
    rf"(?<!\d)(?P<year>{YEAR})[-_. ]?(?P<month>{MONTH_NAME})(?![a-z])",
)


@dataclass(frozen=True)
class Mapping:
    """Which column holds what. `data` has a `history`."""

    data: Data
    _headers: dict[Table, Header] = field(default_factory=dict, compare=False)

    def __post_init__(self) -> None:
        columns = self.data.mapping
        if columns is None:
            raise ConfigError(
                "[data.history] also needs [data.columns], to map issued, amount, rate, rate_unit "
                "and term."
            )
        if given := [key for key in OF_TOTALS if getattr(columns, key)]:
            raise ConfigError(
                f"data.columns.{given[0]} is for a tape with one row for each loan. Remove it: "
                "[data.history] maps how each loan went."
            )
        if self.data.payments:
            raise ConfigError("[data.history] has the payments already. Remove data.payments.")

    @property
    def _given(self) -> HistoryColumns:
        assert self.data.history is not None
        return self.data.history

    @cached_property
    def history(self) -> HistoryColumns:
        """`[data.history]`, under plain names."""
        given = self._given
        lists = (*AMOUNTS, "known_at_purchase", "optional")
        return given.model_copy(
            update={
                **{key: plain(name) for key in SINGLE_COLUMNS if (name := getattr(given, key))},
                **{key: tuple(map(signed, getattr(given, key))) for key in lists},
            }
        )

    @cached_property
    def listed(self) -> MappedListings:
        """The origination fields. Their id is the monthly rows', unless they have their own."""
        columns = self.data.columns
        assert columns is not None
        columns = columns.model_copy(update={"id": columns.id or self._given.id})
        return MappedListings(self.data.model_copy(update={"columns": columns}))

    @property
    def figures(self) -> list[str]:
        """The columns of balances and other amounts."""
        history = self.history
        balances = (getattr(history, key) for key in BALANCES)
        amounts = (name.removeprefix("-") for key in AMOUNTS for name in getattr(history, key))
        return list(dict.fromkeys(filter(None, (*balances, *amounts))))

    @property
    def kinds(self) -> dict[str, type[pl.DataType]]:
        """The columns that are read from every row."""
        history = self.history
        return {
            history.id: pl.String,
            **dict.fromkeys(filter(None, (history.period, history.status)), pl.Categorical),
            **dict.fromkeys(filter(None, (*self.figures, history.days_late)), pl.Float64),
        }

    @property
    def listing_kinds(self) -> dict[str, type[pl.DataType]]:
        """The listing columns, of which the optional ones are read as text."""
        optional = self.history.optional
        return {n: pl.String if n in optional else kind for n, kind in self.listed.kinds.items()}

    def header(self, table: Table) -> Header:
        """With the config's spelling for the columns that the table lacks."""
        if table not in self._headers:
            self._headers[table] = self._header(table)
        return self._headers[table]

    def _header(self, table: Table) -> Header:
        given = self._given
        names = [getattr(given, key) for key in SINGLE_COLUMNS]
        names += [name for key in AMOUNTS for name in getattr(given, key)]
        spelled = {plain(name): name.removeprefix("-") for name in names if name}
        header = self.listed.header(table, self.kinds)
        return replace(header, spelled=spelled | header.spelled)

    def is_monthly(self, table: Table) -> bool:
        """Whether a table has most of the monthly columns that no listing has."""
        own = [name for name in self.kinds if name not in self.listed.kinds]
        own = [name for name in own if name not in (self.history.id, *self.history.optional)]
        found = set(own).intersection(self.header(table).names)
        return len(found) > len(own) / 2

    def is_listed_in(self, table: Table) -> bool:
        """Whether a table has most of the columns that every loan needs."""
        needed = self.listed.contract
        return len(set(needed).intersection(self.header(table).names)) > len(needed) / 2

    def require(self, table: Table, names: Sequence[str]) -> None:
        """Refuse a table that lacks any of these columns, but for those that are optional."""
        needed = [name for name in names if name not in self.history.optional]
        table.require(self.header(table), needed)

    def within(self, tables: Sequence[Table]) -> Self:
        """The mapping without the `days_late` and `status` that these monthly tables lack."""
        headers = [self.header(table) for table in tables]
        lacking: dict[str, None] = {}
        for key in ("days_late", "status"):
            name = getattr(self.history, key)
            has_it = [name in header.names for header in headers]
            if name in self.history.optional and not any(has_it):
                lacking[key] = None
        given = self._given.model_copy(update=lacking)
        mapping = replace(self, data=self.data.model_copy(update={"history": given}))
        for table, header in zip(tables, headers, strict=True):
            table.require(header, mapping.kinds)
        if not (given.status or given.charged_off):
            raise DataError(
                f"{tables[0].name} has no column '{self._given.status}', and no charged_off is "
                "mapped, so a default cannot be told from a payoff."
            )
        for name in self.history.known_at_purchase:
            if name not in self.listed.kinds:
                raise ConfigError(
                    f"data.history.known_at_purchase: '{name}' is not in [data.columns]."
                    + did_you_mean(name, self.listed.spelled.values())
                )
        return mapping


def month_in_name(source: str) -> date:
    """The one month in the name of a sheet or an archive's member, or else of its file."""
    for name in reversed(Path(source).name.lower().split(":")):
        matches = (match for form in MONTHS_IN_NAMES for match in re.finditer(form, name))
        found = {dates.parse(f"{match['year']}-{match['month']}", None) for match in matches}
        if len(found) == 1:
            return found.pop()
        if found:
            break
    raise DataError(
        f"{source}: the name does not show one month, as tape_2020-01.csv does. Rename the file, "
        "or map its column in data.history.period."
    )
