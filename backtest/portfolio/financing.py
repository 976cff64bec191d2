"""Debt against a pool's eligible principal, and what is left for the equity."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Self

import numpy as np

from backtest.config.financing import Financing
from backtest.errors import DataError
from backtest.money.equity import Fit, sure_irr
from backtest.months import Array, first_day
from backtest.portfolio.book import Book
from backtest.portfolio.pool import Pool
from backtest.portfolio.shocks import Course
from backtest.tables.series import read_series


@dataclass(frozen=True, kw_only=True)
class Equity:
    """What the owner of financed loans put in and got back."""

    irr: float | None  # null unless `rates_that_fit` is "one"
    rates_that_fit: Fit
    profit: float
    peak_equity: float  # the most that was ever put in and not yet paid back
    worst_month: date | None  # in which most was put in
    worst_month_cash: float
    largest_shortfall: float  # the most put in within a month, beyond its share of new loans
    peak_debt: float
    interest: float


@dataclass(frozen=True)
class Facility:
    """A lender's terms. `base` is a yearly rate for each of the `months`, as a book counts them."""

    advance_rate: float
    spread: float
    months: Array
    base: Array
    name: str | None  # of the series

    @classmethod
    def of(cls, terms: Financing, book: Book) -> Self:
        """Nothing is read of a series that was not known on the valuation day."""
        if terms.series is None:
            return cls(terms.advance_rate, 0, np.array([0]), np.array([terms.rate]), None)
        series = read_series(terms.series, keyed=False)
        months = series["month"].to_numpy() - book.origin
        known = months <= book.seen_to.max() + book.tape.lag_months
        base = series["value"].to_numpy()[known] / 100
        name = Path(terms.series).name
        return cls(terms.advance_rate, terms.spread or 0, months[known], base, name)

    def equity(self, pool: Pool, course: Course) -> Equity:
        """At each month's end the debt is brought to its share of the eligible principal.

        Interest and any shortfall come out of the month's cash. If that is too little, the
        equity pays the rest: the lender loses nothing.
        """
        origin = pool.book.origin
        debt = self.advance_rate * course.eligible
        opening = np.append(0, debt[:-1])
        interest = np.append(0, self._interest(debt, origin)[:-1])
        cash = course.net + debt - opening - interest
        own_share = pool.total(pool.dollars - self.advance_rate * pool.principal)
        shortfall = -cash - np.pad(np.maximum(own_share, 0), (0, len(cash) - len(own_share)))
        irr, rates_that_fit = sure_irr(cash)
        cents = cash.round(2)
        worst = int(cents.argmin())
        return Equity(
            irr=irr,
            rates_that_fit=rates_that_fit,
            profit=_dollars(cash.sum()),
            peak_equity=_dollars((-np.cumsum(cash)).max(initial=0)),
            worst_month=first_day(origin + worst) if cents[worst] < 0 else None,
            worst_month_cash=_dollars(min(cash[worst], 0)),
            largest_shortfall=_dollars(shortfall.max(initial=0)),
            peak_debt=_dollars(debt.max()),
            interest=_dollars(interest.sum()),
        )

    def _interest(self, debt: Array, origin: int) -> Array:
        """For the month after each. Its rate is the latest that is dated before it begins."""
        owing = np.flatnonzero(debt)
        latest = np.searchsorted(self.months, owing, side="right") - 1
        if len(owing) and latest[0] < 0:
            first = first_day(origin + int(owing[0]))
            raise DataError(
                f"financing.series: {self.name} begins after {first:%Y-%m}, when the first loans "
                "were on offer. Give a longer series, or start later with walk.start."
            )
        interest = np.zeros(len(debt))
        interest[owing] = debt[owing] * (self.base[latest] + self.spread) / 12
        return interest


def _dollars(amount: float) -> float:
    return round(float(amount), 2) + 0.0  # never -0.0
