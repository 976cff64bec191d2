"""Loans' monthly rows in order, and errors that say where a row came from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic

import numpy as np
import polars as pl

from backtest.errors import DataError
from backtest.months import Array
from backtest.tape.monthly.rows import R

MANY_LOANS = 5


@dataclass(frozen=True)
class Histories(Generic[R]):
    """Each loan's months, together and in order."""

    ids: pl.Series
    starts: Array  # each loan's first row, and then the number of rows
    rows: R
    sources: dict[int, str]  # the files, by the offset of their lines

    def loan_of(self, at: Array) -> Array:
        """The loan that each of these rows belongs to."""
        return np.searchsorted(self.starts, at, "right") - 1

    def place(self, at: int) -> str:
        """A row as the user would find it: its file and its number there."""
        line = int(self.rows.line[at])
        offset = max(offset for offset in self.sources if offset < line)
        return f"{self.sources[offset]}, row {line - offset}"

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


def check_no_month_is_missing(history: Histories[Any], live: Array | None = None) -> None:
    """One loan may skip a few months. Where most loans do, a file was left out.

    Given `live`, a gap counts only if it follows one of those rows.
    """
    month = history.rows.month
    steps = np.diff(month)
    steps[history.starts[1:-1] - 1] = 1
    before_gap = np.flatnonzero(steps > 1)
    if live is not None:
        before_gap = before_gap[live[before_gap]]
    if len(before_gap) < MANY_LOANS:
        return
    months, skipping = np.unique(month[before_gap], return_counts=True)
    present = np.bincount(month - month.min())[months + 1 - month.min()]
    missing = months[(skipping >= MANY_LOANS) & (skipping > present)]
    history.refuse(
        np.isin(month[before_gap], missing),
        before_gap,
        lambda gap: (
            f"has no next row until {spelled(month[before_gap[gap] + 1])}, and most loans skip "
            "the month after it too. A file seems to be missing. Give every month's rows."
        ),
    )
