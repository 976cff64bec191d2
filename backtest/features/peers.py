"""Loans that defaulted, set against their peers: those of the same month, term and price."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from backtest.months import Array
from backtest.tape.core import DEFAULTED, OPEN, PAID, Late, Tape

MOST_DEFAULTS = 8_000  # enough to measure an AUC to within 0.005
MOST_OTHERS = 20_000
LEAST_LOANS = 10  # of each outcome
LEAST_OPEN_SHARE = 0.2  # for the repaid loans to be a comparison of their own
MOST_RATE_BANDS = 8
LOANS_IN_A_BAND = 6


@dataclass(frozen=True)
class Peers:
    """A sample of a tape's loans, in sets that are alike. Loans are compared only within a set.

    Those of one month have had the same time to default, so the tape's age misleads no comparison.
    """

    rows: Array
    bad: Array
    sets: Array  # numbered in order of issue
    rates: Array  # each loan's annual rate
    vintages: Array  # as `sets`, but by month and term alone
    months: Array

    @cached_property
    def rate_spread(self) -> float:
        """The standard deviation of the rate among loans of one month and term."""
        loans = np.bincount(self.vintages)
        usual = np.bincount(self.vintages, self.rates) / loans
        squares = np.square(self.rates - usual[self.vintages]).sum()
        return float(np.sqrt(squares / max(len(self.rows) - len(loans), 1)))


def comparisons(tape: Tape, among: Array) -> list[Peers]:
    """Among these rows: bad loans against all others and, where many are open, against the repaid.

    A loan over 30 days late counts as bad, since a column that was updated later shows it so.
    """
    status = tape.status[among]
    is_open = status == OPEN
    late = is_open & (tape.outcomes["late"].to_numpy()[among] >= Late.DAYS_31_120)
    defaulted = status == DEFAULTED
    repaid = status == PAID
    sides = [(defaulted | late, repaid | (is_open & ~late))]
    if is_open.sum() > LEAST_OPEN_SHARE * len(among):
        sides.append((defaulted, repaid))
    return [
        _peers(tape, _thinned(among[bad], MOST_DEFAULTS), _thinned(among[good], MOST_OTHERS))
        for bad, good in sides
        if min(bad.sum(), good.sum()) >= LEAST_LOANS
    ]


def open_against_ended(tape: Tape, among: Array) -> Peers | None:
    """Among these rows, with the open loans as the bad ones. None if either kind is rare."""
    is_open = tape.status[among] == OPEN
    if min(is_open.sum(), (~is_open).sum()) < LEAST_LOANS:
        return None
    ended = _thinned(among[~is_open], MOST_OTHERS)
    return _peers(tape, _thinned(among[is_open], MOST_OTHERS), ended)


def _thinned(rows: Array, most: int) -> Array:
    """Evenly spaced rows. Thinning one outcome moves neither an AUC nor an odds ratio."""
    if len(rows) <= most:
        return rows
    return rows[np.linspace(0, len(rows) - 1, most).astype(int)]


def _peers(tape: Tape, bad: Array, good: Array) -> Peers:
    rows = np.concatenate([bad, good])
    loans = tape.listings.select("annual_rate", "term_months")[rows]
    loans = loans.with_columns(month=tape.issue_months[rows])
    bands = (pl.len() // LOANS_IN_A_BAND).clip(1, MOST_RATE_BANDS)
    band = (pl.col("annual_rate").rank("min") - 1) * bands // pl.len()
    loans = loans.with_columns(band=band.over("month", "term_months"))

    def numbered(*names: str) -> Array:
        return loans.select(pl.struct(names).rank("dense") - 1).to_series().to_numpy().astype(int)

    return Peers(
        rows=rows,
        bad=np.arange(len(rows)) < len(bad),
        sets=numbered("month", "term_months", "band"),
        rates=loans["annual_rate"].to_numpy(),
        vintages=numbered("month", "term_months"),
        months=loans["month"].to_numpy(),
    )
