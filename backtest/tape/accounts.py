"""Each loan's contract and cash totals as arrays, and what follows from the two."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from backtest.months import Array, months_of
from backtest.tape.contracts import Contracts, day_numbers
from backtest.tape.core import OPEN, PAID, Late
from backtest.tape.dating import is_month
from backtest.tape.part import Part
from backtest.tape.totals import cents

# A loan that has paid under half of this many instalments or more is behind, whatever its dates.
LEAST_INSTALMENTS_TO_JUDGE = 4
LEAST_LOANS_FOR_A_HOLIDAY = 5
LONGEST_HOLIDAY_MONTHS = 12
IN_STEP_SHARE = 0.7
DAYS_HIDDEN_BY_A_MONTH = 30
FULL_INTEREST_SHARE = 0.98


def commonest_pair(months: Array) -> int | None:
    """The commonest month, if most of these fall in it or in one beside it.

    Loans that keep to their schedules move in step, give or take the day of the month.
    """
    values, counts = np.unique(months, return_counts=True)
    commonest = int(values[counts.argmax()])
    beside = max((months == commonest + step).sum() for step in (-1, 1))
    return commonest if counts.max() + beside >= IN_STEP_SHARE * len(months) else None


@dataclass(frozen=True)
class Accounts:
    """A view of a Part that was made from Totals. Amounts are cents; months are `month_of`."""

    part: Part

    @cached_property
    def contracts(self) -> Contracts:
        """What each loan was to pay, and when."""
        return Contracts(self.part.listings)

    def stated(self, fact: str) -> Array:
        """Which loans have this fact in their row."""
        return self.part.facts[fact].is_not_null().to_numpy()

    def amount(self, fact: str) -> Array:
        """A cash fact, with 0 where it is not stated."""
        return self.part.facts[fact].fill_null(0).to_numpy()

    @cached_property
    def status(self) -> Array:
        """OPEN, PAID, DEFAULTED or REMOVED, by the file's own word."""
        return self.part.facts["status"].to_numpy()

    @cached_property
    def is_open(self) -> Array:
        """Which loans are still running, late ones among them."""
        return self.status == OPEN

    @cached_property
    def called_current(self) -> Array:
        """Open, and up to date by the file's own word."""
        on_time = self.part.facts["late"].to_numpy() == Late.CURRENT
        return self.is_open & on_time & ~self.part.facts["deferred"].to_numpy()

    @cached_property
    def issued(self) -> Array:
        """The month of issue."""
        return self.contracts.issue_month

    @cached_property
    def annual_rate(self) -> Array:
        """As listed, and as a fraction."""
        return self.part.listings["annual_rate"].to_numpy()

    @cached_property
    def term_months(self) -> Array:
        """As listed, whatever was agreed later."""
        return self.part.listings["term_months"].to_numpy()

    @cached_property
    def funded(self) -> Array:
        """Cents lent: as stated, or else the amount listed."""
        listed = pl.Series(cents(self.part.listings["amount"]))
        return self.part.facts["funded"].fill_null(listed).to_numpy()

    @cached_property
    def paid(self) -> Array:
        """Cents paid without recoveries, with 0 where that is not stated."""
        return self.amount("paid")

    @cached_property
    def level_payment(self) -> Array:
        """The instalment that the amount, rate and term give."""
        return self.contracts.instalment(self.funded)

    @cached_property
    def instalment(self) -> Array:
        """As stated, or else the level payment."""
        stated = self.amount("instalment")
        level = np.rint(self.level_payment).astype(np.int64)
        return np.maximum(np.where(stated > 0, stated, level), 1)

    @cached_property
    def instalments_covered(self) -> Array:
        """How many instalments the cash amounts to, up to the term."""
        count = np.where(self.contracts.is_bullet, 0, np.rint(self.paid / self.instalment))
        return np.clip(count, 0, self.contracts.periods).astype(np.int32)

    @cached_property
    def last_paid(self) -> Array:
        """The month of the last payment; of issue, if the row does not say."""
        last_payment = months_of(self.part.facts["last_payment"])
        return np.where(self.stated("last_payment"), last_payment, self.issued)

    @cached_property
    def holiday_months(self) -> int:
        """How long this lender lets borrowers wait before they pay, as most current loans show."""
        dated = self.called_current & self.stated("last_payment") & ~self.contracts.is_bullet
        unpaid_months = (self.last_paid - self._covered_to)[dated]
        usual = commonest_pair(unpaid_months) if dated.sum() >= LEAST_LOANS_FOR_A_HOLIDAY else None
        return usual if usual is not None and 0 < usual <= LONGEST_HOLIDAY_MONTHS else 0

    @cached_property
    def _covered_to(self) -> Array:
        return self.contracts.month_after(self.instalments_covered)

    @cached_property
    def underpaid(self) -> Array:
        """Loans with under half of the cash that was due by their last payment."""
        due = np.minimum(self.last_paid - self.issued - self.holiday_months, self.term_months)
        return (due >= LEAST_INSTALMENTS_TO_JUDGE) & (2 * (self._covered_to - self.issued) < due)

    @cached_property
    def paid_through(self) -> Array:
        """The last month that a loan's row shows it to have paid for, or to owe nothing in."""
        by_cash = self._covered_to + self.holiday_months
        through = np.where(self.underpaid, by_cash, np.maximum(by_cash, self.last_paid))
        maturity = self.contracts.month_after(self.contracts.periods)
        return np.where(self.contracts.is_bullet, maturity - 1, through)

    @cached_property
    def awaits_principal(self) -> Array:
        """Loans with nothing to pay but their last, large sum. Their silence says nothing."""
        contracts = self.contracts
        all_but_the_last = self.instalments_covered >= contracts.periods - 1
        return contracts.is_bullet | (~contracts.is_level & all_but_the_last)

    @cached_property
    def still_owes(self) -> Array:
        """Open loans whose cash does not show them to have paid everything."""
        settled = self.contracts.is_level & (self.instalments_covered >= self.contracts.periods)
        settled |= self.amount("principal") >= self.funded
        return self.is_open & ~settled

    def months_behind(self, now: Array) -> Array:
        """For open loans that still owe something, the months since they were paid through."""
        return np.where(self.still_owes, np.maximum(now - self.paid_through, 0), 0)

    def days_until(self, end: pl.Series) -> Array:
        """From issue to these dates. Given only a month, cash shows if a loan ran its term."""
        contracts = self.contracts
        days = day_numbers(end) - contracts.issue_day
        full_interest = contracts.interest(self.funded, contracts.periods)
        ran_to_term = self.paid - self.funded >= FULL_INTEREST_SHARE * full_interest
        ran_to_term |= ~self.stated("paid")
        ran_to_term &= (self.status == PAID) & is_month(end).to_numpy()
        hidden = np.where(is_month(self.part.listings["issued"]), DAYS_HIDDEN_BY_A_MONTH, 0)
        term = contracts.periods.astype(np.int32) * contracts.period_days
        nearest = np.clip(term, days - hidden, days + DAYS_HIDDEN_BY_A_MONTH)
        return np.maximum(np.where(ran_to_term, nearest, days), 0)

    def periods_to_end(self, end: pl.Series) -> Array:
        """As `Contracts.periods_until`, with days as `days_until` finds them."""
        contracts = self.contracts
        if not contracts.by_day.any():
            return contracts.periods_until(end)
        periods = np.rint(self.days_until(end) / np.maximum(contracts.period_days, 1))
        return np.where(contracts.by_day, periods.astype(np.int32), contracts.periods_until(end))
