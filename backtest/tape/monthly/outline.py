"""Which months each loan has rows for: all that the checks on a whole tape need of its rows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from backtest.errors import DataError
from backtest.months import Array
from backtest.tape.monthly.groups import Groups
from backtest.tape.monthly.histories import MANY_LOANS, Histories, spelled


def stretches_of(history: Histories[Any]) -> pl.DataFrame:
    """Each run of a `loan`'s rows with no month missing: its first `month`, and how many `rows`."""
    month = history.rows.month
    begins = np.append(True, np.diff(month) != 1)
    begins[history.starts[:-1]] = True
    at = np.flatnonzero(begins)
    rows = np.diff(at, append=len(month))
    return pl.DataFrame({"loan": history.loan_of(at), "month": month[at], "rows": rows})


@dataclass(frozen=True)
class Outline:
    """Rows are numbered through all the groups, as loans are."""

    groups: Groups[Any]
    stretches: pl.DataFrame  # as `stretches_of` gives them, and the row `at` which each begins
    group_starts: Array  # each group's first row

    @classmethod
    def of(cls, groups: Groups[Any], each_group: Iterable[pl.DataFrame]) -> Self:
        """From `stretches_of` each group's history."""
        stretches = pl.concat(
            (
                own.with_columns(pl.col("loan") + groups.loans(at).start)
                for at, own in enumerate(each_group)
            ),
            rechunk=True,
        )
        stretches = stretches.with_columns(at=pl.col("rows").cum_sum() - pl.col("rows"))
        first = np.searchsorted(stretches["loan"].to_numpy(), groups.firsts[:-1])
        return cls(groups, stretches, stretches["at"].to_numpy()[first])

    def only(self, loans: Array) -> "Outline":
        """The outline of the loans that are marked."""
        own = self.stretches.filter(loans[self.stretches["loan"].to_numpy()])
        return Outline(self.groups, own, self.group_starts)

    def month_at(self, at: Array) -> Array:
        """The months of some rows."""
        begins = self.stretches["at"].to_numpy()
        own = np.searchsorted(begins, at, "right") - 1
        month: Array = self.stretches["month"].to_numpy()[own] + at - begins[own]
        return month

    def rows_in(self, month: Array) -> Array:
        """How many rows each of these months has."""
        first, stop = self._sorted_edges
        rows: Array = np.searchsorted(first, month, "right") - np.searchsorted(stop, month, "right")
        return rows

    @cached_property
    def _sorted_edges(self) -> tuple[Array, Array]:
        first = self.stretches["month"].to_numpy()
        return np.sort(first), np.sort(first + self.stretches["rows"].to_numpy())

    @cached_property
    def latest(self) -> tuple[int, int]:
        """The first row of the last month, and that month."""
        rows = self.stretches["rows"].to_numpy()
        last = self.stretches["month"].to_numpy() + rows - 1
        own = int(last.argmax())
        return int(self.stretches["at"][own] + rows[own] - 1), int(last[own])

    def gaps(self, until: Array | None = None) -> pl.DataFrame:
        """The row `at` which a `loan` breaks off, its `month`, and the month that it is `back`.

        Given each loan's last month `until`, a gap counts only if it follows an earlier one.
        """
        last = pl.col("rows") - 1
        ends = self.stretches.select(
            "loan",
            at=pl.col("at") + last,
            month=pl.col("month") + last,
            back=pl.col("month").shift(-1),
        )
        gaps = ends.filter(pl.col("loan") == pl.col("loan").shift(-1))
        if until is None:
            return gaps
        return gaps.filter(gaps["month"].to_numpy() < until[gaps["loan"].to_numpy()])

    def error(self, at: int, problem: str) -> DataError:
        """Name a row, its loan and its month, and say what is wrong there."""
        group = int(np.searchsorted(self.group_starts, at, "right")) - 1
        return self.groups.history(group).error(at - self.group_starts[group], problem)

    def refuse(self, gaps: pl.DataFrame, problem: Callable[[int, int], str]) -> None:
        """Stop at the first of some gaps. `problem` gets its `month`, and when it is `back`."""
        for at, month, back in gaps.select("at", "month", "back").head(1).iter_rows():
            raise self.error(at, problem(month, back))


def check_no_month_is_missing(outline: Outline, until: Array | None = None) -> None:
    """One loan may skip a few months. Where most loans do, a file was left out."""
    gaps = outline.gaps(until)
    if len(gaps) < MANY_LOANS:
        return
    months, skipping = np.unique(gaps["month"], return_counts=True)
    missing = months[(skipping >= MANY_LOANS) & (skipping > outline.rows_in(months + 1))]
    outline.refuse(
        gaps.filter(np.isin(gaps["month"], missing)),
        lambda _, back: (
            f"has no next row until {spelled(back)}, and most loans skip the month after it too. "
            "A file seems to be missing. Give every month's rows."
        ),
    )
