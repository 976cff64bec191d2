"""The Publisher that reads an agency's files."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import polars as pl

from backtest import memory
from backtest.config.data import Data
from backtest.errors import DataError
from backtest.publishers.agencies import loans
from backtest.publishers.agencies.agency import Agency
from backtest.publishers.agencies.files import File, months_in, recognise
from backtest.tables import Table
from backtest.tables.cells import Cells
from backtest.tape.core import Tape
from backtest.tape.sealing import in_order
from backtest.workers import Workers


@dataclass(frozen=True)
class AgencyPublisher:
    """A subclass names its `agency`."""

    data: Data
    agency: ClassVar[Agency]

    @property
    def name(self) -> str:
        """As messages call it."""
        return self.agency.name

    def files(self, tables: Sequence[Table]) -> list[File]:
        """Those of the tables that are the agency's."""
        found = (recognise(table, self.agency.kinds, self.agency.id_pattern) for table in tables)
        return list(filter(None, found))

    def recognises(self, table: Table) -> bool:
        """Whether a table is in any of the agency's layouts."""
        return bool(self.files([table]))

    def read(self, tables: Sequence[Table], workers: Workers) -> Tape:
        """All the mortgages in these tables."""
        tape = in_order(loans.read(self.agency, self.files(tables), self.data, workers))
        memory.release(len(tape))
        return tape

    def read_offered(self, table: Table) -> Tape:
        """The loans of any file that has listings."""
        files = self.files([table])
        if not files or not files[0].kind.has_listings:
            wanted = f"{self.name} {self.agency.listings_file} file"
            raise DataError(f"{table.name} has no listings. Give a {wanted}.")
        if files[0].kind.has_months:
            return in_order(loans.read(self.agency, files, self.data))
        return loans.read_offered(self.agency, files, self.data)

    def dates(self, cells: Cells) -> list[pl.Series]:
        """The month that each row reports on. A listing has none."""
        return [months_in(cells, "period")]
