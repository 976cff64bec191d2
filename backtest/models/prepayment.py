"""How fast loans repay early, for models that learn only whether a loan defaults.

The loans that have resolved are mostly those that ended early, so speeds are counted on all loans,
open ones too: payoffs over the months in which a loan is known to have been paying.
"""

from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from backtest.money import speeds
from backtest.months import Array, month_of
from backtest.tape.core import DEFAULTED, NEVER, PAID, Tape

ASSUMED_CPR = 0.15
BANDS = 6  # of age, each an equal share of the term
LONGEST_MONTHS = 120  # longer loans are banded as if they ran ten years, then stay in the last
PRIOR_PAYOFFS = 5  # a band leans on the one before it as if that gave this many payoffs
TERM_PRIOR_PAYOFFS = 50  # likewise a term's own speeds, on those of all terms


@dataclass(frozen=True)
class Prepayment:
    """The chance that a paying loan repays in a month, by band. Ledgers store its field names."""

    usual: tuple[float, ...]
    by_term: dict[int, tuple[float, ...]]  # for the terms that have a history of their own

    @classmethod
    def steady(cls, cpr: float) -> Self:
        """The same yearly rate at every age."""
        return cls((float(speeds.monthly(cpr)),) * BANDS, {})

    def monthly(self, term_months: Array, ages: Array) -> Array:
        """The chance at each of these ages in months, which have a column for each loan."""
        term = np.minimum(term_months, LONGEST_MONTHS).astype(np.intp)
        return self._table[term, np.minimum(ages * BANDS // term, BANDS - 1)]

    @cached_property
    def _table(self) -> Array:
        return np.array([self.by_term.get(term, self.usual) for term in range(LONGEST_MONTHS + 1)])


ASSUMED = Prepayment.steady(ASSUMED_CPR)


class Payoffs:
    """A tape's early payoffs and months at risk of one, as running totals by calendar month."""

    def __init__(self, tape: Tape) -> None:
        delay = tape.economics.months_to_label
        # A month is judged once every loan that had stopped paying by then is known to have.
        self._first_judged_in = int(tape.issue_months[0]) + delay + tape.lag_months + 1
        issued, term, age, months, prepaid, loans = _lives(tape, delay).to_numpy().T
        self._terms, place = np.unique(term, return_inverse=True)
        shape = (int((issued + months).max(initial=0)) + 2, len(self._terms), BANDS)

        def counted(month: Array, band: Array | int, count: Array) -> Array:
            cells = np.ravel_multi_index((month, place, band), shape)
            return np.bincount(cells, count, np.prod(shape)).reshape(shape)

        last_band = np.clip((age + months - 1) * BANDS // term, 0, BANDS - 1)
        self._payoffs = counted(issued + months, last_band, loans * prepaid).cumsum(axis=0)

        # The months that each loan spent below each band, and then in all.
        first_ages = np.ceil(np.arange(BANDS)[:, None] * term / BANDS).astype(np.int64)
        spent = [*np.clip(first_ages - age, 0, months), months]
        changes = np.zeros(shape)
        for band in range(BANDS):
            changes += counted(issued + 1 + spent[band], band, loans)
            changes -= counted(issued + 1 + spent[band + 1], band, loans)
        self._at_risk = changes.cumsum(axis=0).cumsum(axis=0)

    def speeds_on(self, day: date) -> Prepayment:
        """The speeds that were known as this day's month began."""
        month = min(month_of(day) - self._first_judged_in, len(self._payoffs) - 1)
        if month < 0:
            return ASSUMED
        payoffs = self._payoffs[month]
        at_risk = self._at_risk[month]
        speed = ASSUMED.usual[0]
        usual = []
        for count, months in zip(payoffs.sum(axis=0), at_risk.sum(axis=0), strict=True):
            speed = float((count + PRIOR_PAYOFFS) / (months + PRIOR_PAYOFFS / speed))
            usual.append(speed)
        own = (payoffs + TERM_PRIOR_PAYOFFS) / (at_risk + TERM_PRIOR_PAYOFFS / np.array(usual))
        seen = at_risk.any(axis=1)
        by_term = zip(self._terms[seen].tolist(), map(tuple, own[seen].tolist()), strict=True)
        return Prepayment(tuple(usual), dict(by_term))


def _lives(tape: Tape, delay_months: int) -> pl.DataFrame:
    """Loans counted by their month of issue, term, age, months at risk, and whether they prepaid.

    A loan is at risk in each month that it pays, but for its last, when all is due anyway. One
    that skips a month is watched no further, since at the time it looked to be gone.
    """
    terms = tape.terms
    ended = tape.ending_months
    watched = ended != NEVER  # to their end
    last_month = np.where(watched, ended, tape.last_seen_months)
    gaps = tape.gaps.group_by("loan").agg(pl.col("month").min())
    skipping = gaps["loan"].to_numpy()
    last_month[skipping] = gaps["month"].to_numpy() - 1
    watched[skipping] = False

    repaid = watched & (tape.status == PAID)
    last_month -= np.where(~watched | (tape.status == DEFAULTED), delay_months, 0)
    months = np.maximum(last_month - tape.issue_months, np.where(repaid, 1, 0))
    lives = pl.DataFrame(
        {
            "issued": tape.issue_months - tape.issue_months[0],
            "term": np.minimum(terms.term_months, LONGEST_MONTHS),
            "age": np.minimum(terms.age_months, LONGEST_MONTHS),
            "months": np.minimum(months, terms.months_left - 1),
            "prepaid": repaid & (months < terms.months_left),
        }
    )
    lives = lives.filter(~tape.outcomes["unfinished"])
    return lives.group_by(lives.columns).len().cast(pl.Int64)
