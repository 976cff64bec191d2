"""Every loan's cash and standing on the valuation date, from which any picks are priced."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np
import polars as pl

from backtest.money.amortisation import mean_principal_delay
from backtest.months import Array, first_day, month_of, months_of
from backtest.portfolio import groups, modifications, projection
from backtest.tape.core import Tape

SLICE_RUNS = 1_000_000
FEE_CAP_MONTHS = 12


@dataclass(frozen=True)
class Runs:
    """Some loans' runs of equal monthly payments, and how many each loan has."""

    counts: Array
    start: Array
    months: Array
    cents: Array
    fee: Array


class Book:
    """Amounts are whole loans' cents. Months are counted from the tape's first issue month."""

    def __init__(self, tape: Tape, as_of: date | None, method: str) -> None:
        """`tape` is already cut at `as_of`, if there is one."""
        self.tape, self.as_of = tape, as_of
        outcomes, runs, terms = tape.outcomes, tape.payments, tape.terms
        self.origin = int(tape.issue_months[0])
        self.issued = tape.issue_months - self.origin
        self.funded = outcomes["funded"].to_numpy()
        self.is_open = outcomes["closed"].is_null().to_numpy()
        self.closed = outcomes["closed"].fill_null(self.origin).to_numpy() - self.origin
        self.vintage, self.grade, self.term = (
            groups.by_vintage(tape),
            groups.by_grade(tape),
            groups.by_term(tape),
        )

        self._runs = {column.name: column.to_numpy() for column in runs}
        self._fee_share = (
            outcomes["fee_share"].to_numpy() if outcomes["fee_share"].count() else None
        )
        self._fee_cap = outcomes["fee_cap"].to_numpy() if "fee_cap" in outcomes.columns else None
        loan = self._runs["loan"]
        firsts = np.flatnonzero(np.append(len(loan) > 0, loan[1:] != loan[:-1]))
        self._first_run, self._run_counts = np.zeros((2, len(tape)), np.int64)
        self._first_run[loan[firsts]], self._run_counts[loan[firsts]] = (
            firsts,
            np.diff(firsts, append=len(loan)),
        )
        repaid, self._repaid_months = self._principal()
        self.unpaid = self.funded - repaid

        # The first month whose cash an open loan's file does not show.
        self.unseen = (
            months_of((outcomes["seen"].to_physical() - 1).cast(pl.Date)) + 1 - self.origin
        )
        if "paid_to" in outcomes.columns:  # a current loan's next payment follows its last one
            after_last = (outcomes["paid_to"] + 1 - self.origin).fill_null(pl.Series(self.unseen))
            self.unseen = np.minimum(self.unseen, after_last.to_numpy())
        self.valued_in = self.unseen - 1
        if as_of:
            now = month_of(as_of) - tape.lag_months - self.origin
            self.valued_in = np.where(
                outcomes["seen"].to_numpy() >= np.datetime64(first_day(now + self.origin)),
                np.minimum(now, self.unseen),
                self.valued_in,
            )
            self.unseen = np.minimum(self.unseen, now)
        self.unseen = np.maximum(self.unseen, self.issued + 1)
        self.valued_in = np.maximum(self.valued_in, self.issued)
        self.standing = modifications.standing_before(tape, self.unseen + self.origin)
        self.owed = np.where(self.is_open, self.unpaid - self.standing.forgiven, 0)
        wait = terms.default_delay_months + terms.recovery_delay_months
        last = max(
            month_of(tape.snapshot) - self.origin, int(self.unseen.max()), int(self.closed.max())
        )
        self.width = last + int(tape.listings["term_months"].to_numpy().max()) + wait + 2
        self.method = "write-down" if method == "projected" and self.too_young else method

    def _principal(self) -> Array:
        """Two rows: each loan's principal repaid, and the same weighted by its age in months."""
        sums, rate = np.zeros((2, len(self.tape))), self.tape.listings["annual_rate"].to_numpy()
        for start in range(0, len(self._runs["loan"]), SLICE_RUNS):
            loan, month, months, principal = (
                self._runs[name][start : start + SLICE_RUNS]
                for name in ("loan", "month", "months", "principal")
            )
            age, long = (month - self.tape.issue_months[loan]).astype(np.float64), months > 1
            age[long] += mean_principal_delay(rate[loan[long]], months[long])
            sums += [
                np.bincount(loan, each, len(self.tape)) for each in (principal, age * principal)
            ]
        return sums

    @cached_property
    def projection(self) -> projection.Projection | None:
        if not self.is_open.any():
            return None
        day = first_day(month_of(self.tape.snapshot) + 1 + self.tape.lag_months)
        return projection.learn(
            self.tape, min(day, self.as_of or day), self.grade.of_loan, self.term.of_loan
        )

    @property
    def too_young(self) -> bool:
        return bool(self.is_open.any()) and self.projection is None

    @cached_property
    def write_down(self) -> Array:
        """The share of each open loan's principal that its lateness writes off."""
        shares: Array = np.array(self.tape.terms.write_downs)[self.tape.outcomes["late"].to_numpy()]
        return shares

    @cached_property
    def deferred_share(self) -> Array:
        """The share of what each open loan owes that bears no interest."""
        shares: Array = np.minimum(self.standing.deferred / np.maximum(self.owed, 1), 1)
        return shares

    @cached_property
    def alike(self) -> Array:
        """Open loans with the same number here have the same projection for each dollar owed."""
        outcomes, listings, rows = (
            self.tape.outcomes,
            self.tape.listings,
            np.flatnonzero(self.is_open),
        )
        traits = (
            *(self.issued, self.unseen, self.grade.of_loan, listings["term_months"].to_numpy()),
            *(outcomes["late"].to_numpy(), outcomes["stopped"].is_null().to_numpy().view(np.int8)),
            (self.standing.annual_rate * 1e8).round().astype(np.int64),
            (self.deferred_share * 1e6).round().astype(np.int64),
        )
        alike = np.zeros(len(self.tape), np.int64)
        alike[rows] = groups.crossed(*(trait[rows] for trait in traits))[1]
        return alike

    @cached_property
    def awaits_recovery(self) -> Array:
        """Charged off so shortly before `as_of` that the assumed recovery date had not come."""
        if self.as_of is None:
            return np.zeros(len(self.tape), bool)
        now = month_of(self.as_of) - self.tape.lag_months - self.origin
        due = self.closed + self.tape.terms.recovery_delay_months >= now
        waiting: Array = due & ~self.is_open & self.tape.outcomes["rebuilt"].to_numpy()
        waiting[self.tape.recoveries["loan"].to_numpy()] = False
        return waiting

    @cached_property
    def principal_months(self) -> Array:
        """The sum of each month's opening principal, until the loan closed or was valued."""
        held = np.where(self.is_open, self.unseen - 1, self.closed) - self.issued
        return self._repaid_months + self.unpaid * held

    def runs_of(self, rows: Array) -> Runs:
        counts, terms = self._run_counts[rows], self.tape.terms
        before = np.cumsum(counts) - counts
        at = np.repeat(self._first_run[rows] - before, counts) + np.arange(counts.sum())
        cents = self._runs["cents"][at]
        month = self._runs["month"][at] - self.origin
        if self._fee_share is not None:
            fee = cents * np.repeat(self._fee_share[rows], counts)
        else:
            fee = self._bearing_the_fee(cents, month, np.repeat(rows, counts)) * terms.service_fee
            if terms.annual_fee:
                fee += self._runs["balance"][at].astype(np.float64) * (terms.annual_fee / 12)
        return Runs(counts, month, self._runs["months"][at], cents, fee)

    def _bearing_the_fee(self, cents: Array, month: Array, loan: Array) -> Array:
        """Where the fee is capped, a payment in a loan's first year bears it only up to the cap."""
        if self._fee_cap is None:
            return cents
        first_year = month - self.issued[loan] <= FEE_CAP_MONTHS
        return np.where(first_year, np.fmin(cents, self._fee_cap[loan]), cents)
