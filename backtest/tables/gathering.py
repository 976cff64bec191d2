"""Rows of several tables, read together, as a call costs much the same for few rows or many."""

from dataclasses import dataclass

import polars as pl

from backtest.errors import DataError
from backtest.tables.cells import Cells

SOURCE = "#source"


@dataclass(frozen=True)
class Gathered(Cells):
    """Rows from several tables, each with its SOURCE."""

    def refuse(
        self, wrong: pl.Series, name: str | None, problem: str, error: type[DataError] = DataError
    ) -> None:
        """Stop at the first wrong row, and name its own table."""
        if wrong.any():
            source = self[SOURCE][wrong.arg_true()[0]]
            Cells(source, self.frame, spelled=self.spelled).refuse(wrong, name, problem, error)


def with_source(cells: Cells) -> pl.DataFrame:
    """The rows, each with its SOURCE."""
    return cells.frame.hstack(
        [pl.Series(SOURCE, [cells.source]).new_from_index(0, len(cells.frame))]
    )
