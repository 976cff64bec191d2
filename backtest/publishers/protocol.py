"""What `reading` asks of a publisher. Each is made from the config's [data] section."""

from collections.abc import Sequence
from typing import Protocol

import polars as pl

from backtest.tables import Table
from backtest.tables.cells import Cells
from backtest.tape.core import Tape
from backtest.workers import Workers


class Publisher(Protocol):
    """A layout of loan files. Its tapes come in canonical order, and `reading` seals them."""

    @property
    def name(self) -> str:
        """As messages call it."""

    def recognises(self, table: Table) -> bool:
        """Whether a table is in this layout, going by its first rows."""

    def read(self, tables: Sequence[Table], workers: Workers) -> Tape:
        """The loans of all these tables, however their rows are split among them."""

    def read_offered(self, table: Table) -> Tape:
        """Loans on offer. Whatever the table says of their outcomes is not read."""

    def dates(self, cells: Cells) -> list[pl.Series]:
        """Some raw rows' date columns, for the audit. The first is the date of the row itself."""
