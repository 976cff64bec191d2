"""Loans as a reader hands them over, before anything is judged of the tape as a whole."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from backtest.tape.economics import Economics
from backtest.tape.layout import Layout


@dataclass(frozen=True, kw_only=True)
class Part:
    """Some loans, each described by its own row alone.

    `facts` has a row for each listing. It has the fields of `Totals`, with cash in cents, and:
        source, row     where the loan was read
        latest          the last date that the row speaks of
    """

    listings: pl.DataFrame
    facts: pl.DataFrame
    layout: Layout
    economics: Economics
    currency: str | None = None  # the sign that its amounts carried, if any
    headings: Mapping[str, str] = field(default_factory=dict)  # the file's name for each fact
    set_aside: dict[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.listings)

    def where(self, at: int) -> str:
        """The file and row of a loan, for a message."""
        return f"{self.facts['source'][at]}, row {self.facts['row'][at]}"
