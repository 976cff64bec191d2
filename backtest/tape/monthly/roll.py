"""Numbers loans as their rows go by, so that no row need keep its id."""

import numpy as np
import polars as pl

from backtest.months import Array

NO_MONTH = np.iinfo(np.int16).max


class Roll:
    """The loans seen so far, in the order that they appeared."""

    def __init__(self) -> None:
        self._numbering = pl.Series(dtype=pl.Categorical(pl.Categories.random()))
        self.earliest = np.empty(0, np.int16)  # each loan's month
        self.counts = np.empty(0, np.int64)  # of its rows

    def __len__(self) -> int:
        return len(self.earliest)

    def ids(self, first: int = 0) -> pl.Series:
        """The ids of the loans from number `first` on."""
        numbers = pl.Series(np.arange(first, len(self), dtype=np.uint32))
        return numbers.cat.to(self._numbering.dtype).cast(pl.String)

    def numbers(self, ids: pl.Series) -> Array:
        """Each id's number. New ones join the roll."""
        numbers = ids.cast(self._numbering.dtype).to_physical().to_numpy()
        new = int(numbers.max()) + 1 - len(self) if len(ids) else 0
        if new > 0:
            self.earliest = np.append(self.earliest, np.full(new, NO_MONTH, np.int16))
            self.counts = np.append(self.counts, np.zeros(new, np.int64))
        return numbers

    def count(self, loan: Array, month: Array) -> None:
        """Take note of some rows."""
        np.minimum.at(self.earliest, loan, month)
        np.add.at(self.counts, loan, 1)

    def add(self, runs: pl.DataFrame, month: Array) -> Array:
        """Count the rows of these `id_runs`, and give each row's loan."""
        loan = self.numbers(runs["value"])
        if len(loan) < len(month):
            loan = np.repeat(loan, runs["len"].to_numpy())
        self.count(loan, month)
        return loan

    def is_earliest(self, loan: Array, month: Array) -> Array:
        """Which of some rows are of their loans' earliest month so far."""
        found: Array = month == self.earliest.take(loan)
        return found
