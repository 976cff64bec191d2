"""Any lender's servicing tape, with a row for each loan and month, as `[data.history]` maps it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from backtest.config.data import Data
from backtest.errors import DataError
from backtest.publishers.servicing import loans, offers
from backtest.publishers.servicing.mapping import Mapping
from backtest.publishers.servicing.streaming import periods
from backtest.tables import Table, dates
from backtest.tables.cells import Cells
from backtest.tape.core import Tape
from backtest.tape.sealing import in_order
from backtest.workers import Workers


@dataclass(frozen=True)
class Servicing:
    """The Publisher for one long file, a file for each month, and files of listings beside them."""

    data: Data
    name = "mapped"

    @cached_property
    def mapping(self) -> Mapping:
        """Which column holds what."""
        return Mapping(self.data)

    @property
    def id_columns(self) -> tuple[str | None, ...]:
        """The columns that tie a loan's rows together."""
        return self.mapping.history.id, self.mapping.listed.columns.id

    def recognises(self, table: Table) -> bool:
        """A table of monthly rows, or of listings."""
        return self.mapping.is_monthly(table) or self.mapping.is_listed_in(table)

    def require_columns(self, table: Table) -> None:
        """Refuse a table without the monthly columns."""
        self.mapping.within([table])

    def read(self, tables: Sequence[Table], workers: Workers) -> Tape:
        """Each file is parsed on every core, so `workers` have nothing to share."""
        monthly = list(filter(self.mapping.is_monthly, tables))
        listed = [table for table in tables if table not in monthly]
        mapping = self.mapping.within(monthly or tables)
        order = self.data.date_order or dates.order_of(self._first_dates(tables))
        try:
            return in_order(loans.read(monthly, listed, mapping, order))
        except dates.DateOrderError:
            order = None if order else dates.order_of(self._all_dates(tables))
            if order is None:
                raise
        return in_order(loans.read(monthly, listed, mapping, order))

    def read_offered(self, table: Table) -> Tape:
        """Each loan as it stands in its first row, or as it was made if the table has no months."""
        if not self.mapping.is_listed_in(table):
            raise DataError(f"{table.name} has no listings. Give a file with the loans' terms.")
        return in_order(offers.read(table, self.mapping))

    def dates(self, cells: Cells) -> list[pl.Series]:
        """The day from which a row can have a say, and then its date columns.

        A first row's opening balance is on offer as the month before its period ends.
        """
        history = self.mapping.history
        names = [self.mapping.listed.columns.issued, history.period]
        issued, period = cells.dates(names, self.data.date_order)
        if not any(name in cells for name in (history.period, *self.mapping.figures)):
            return [issued]
        if history.period is None:
            period = periods(cells, None, None)
        offered = period if history.buy_after_first_period else period.dt.offset_by("-1mo")
        return [offered.alias(""), period, issued]

    @property
    def _date_columns(self) -> list[str]:
        return list(filter(None, (self.mapping.history.period, self.mapping.listed.columns.issued)))

    def _first_dates(self, tables: Sequence[Table]) -> Iterable[str]:
        for table in tables:
            header = self.mapping.header(table)
            places = [at for at, name in enumerate(header.names) if name in self._date_columns]
            rows = table.head[header.first_row :]
            yield from {row[at] for row in rows for at in places if at < len(row)}

    def _all_dates(self, tables: Sequence[Table]) -> Iterable[str]:
        kinds = dict.fromkeys([self.mapping.history.id, *self._date_columns], pl.Categorical)
        for table in tables:
            for cells, _ in table.blocks(self.mapping.header(table), kinds):
                yield from cells.date_texts(self._date_columns)
