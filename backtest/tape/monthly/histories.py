"""Loans' monthly rows in order, and errors that say where a row came from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, Self

import numpy as np
import polars as pl

from backtest.errors import DataError
from backtest.months import Array
from backtest.tape.monthly.rows import R

MANY_LOANS = 5


@dataclass(frozen=True)
class Sources:
    """Files, whose lines are numbered on from one to the next."""

    names: Sequence[str]
    offsets: Array
    last_months: Array

    @classmethod
    def of(cls, names: Sequence[str], last_lines: list[int], last_months: list[int]) -> Self:
        """From each file's name, the number of its last row, and the month that it runs to."""
        kind = np.promote_types(np.uint32, np.min_scalar_type(sum(last_lines)))
        return cls(names, np.cumsum([0, *last_lines[:-1]]).astype(kind), np.array(last_months))

    def file_of(self, line: Array) -> Array:
        """The file that each of these lines is in."""
        return np.searchsorted(self.offsets, line) - 1


@dataclass(frozen=True)
class Histories(Generic[R]):
    """Each loan's months, together and in order."""

    ids: pl.Series
    starts: Array  # each loan's first row, and then the number of rows
    rows: R
    sources: Sources

    def loan_of(self, at: Array) -> Array:
        """The loan that each of these rows belongs to."""
        return np.searchsorted(self.starts, at, "right") - 1

    def place(self, at: int) -> str:
        """A row as the user would find it: its file and its number there."""
        line = self.rows.line[at]
        file = int(self.sources.file_of(line))
        return f"{self.sources.names[file]}, row {line - self.sources.offsets[file]}"

    def error(self, at: int, problem: str) -> DataError:
        """Name a row, its loan and its month, and say what is wrong there."""
        loan_id = self.ids[int(self.loan_of(np.array(at)))]
        month = spelled(self.rows.month[at])
        return DataError(f"{self.place(at)}: loan {loan_id} in {month} {problem}")

    def refuse(self, wrong: Array, at: Array, problem: Callable[[int], str]) -> None:
        """Stop at the first of the rows `at` that is wrong. `problem` gets its place among them."""
        if wrong.any():
            first = int(wrong.argmax())
            raise self.error(int(at[first]), problem(first))


def spelled(month: float) -> str:
    """A month's number as `2010-03`."""
    return str(np.datetime64(int(month), "M"))
