"""Fannie Mae's single-family loan performance data, in its legacy and current layouts."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from backtest.config.data import Data
from backtest.errors import DataError
from backtest.publishers.fannie_mae import layout, loans
from backtest.publishers.fannie_mae.performance import months_in
from backtest.tables import Table
from backtest.tables.cells import Cells
from backtest.tape.core import Tape
from backtest.tape.sealing import in_order
from backtest.workers import Workers


@dataclass(frozen=True)
class FannieMae:
    """The Publisher for acquisition, performance and single files."""

    data: Data
    name = "Fannie Mae"

    def recognises(self, table: Table) -> bool:
        """The files have no header, so their first row of data tells."""
        return layout.recognise(table) is not None

    def read(self, tables: Sequence[Table], workers: Workers) -> Tape:
        """All the mortgages in these tables."""
        files = list(filter(None, map(layout.recognise, tables)))
        return in_order(loans.read(files, self.data, workers))

    def read_offered(self, table: Table) -> Tape:
        """The loans of an acquisition file, or of a single file."""
        file = layout.recognise(table)
        if file is None or file.positions == layout.PERFORMANCE:
            raise DataError(f"{table.name} has no listings. Give a Fannie Mae acquisition file.")
        if file.positions == layout.ACQUISITION:
            return loans.read_offered(file, self.data)
        return in_order(loans.read([file], self.data))

    def dates(self, cells: Cells) -> list[pl.Series]:
        """The month that each row reports on. An acquisition has none."""
        return [months_in(cells, "period")]
