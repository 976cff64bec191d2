"""Each loan's contract and cash totals as arrays, and what follows from the two."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from backtest.money.amortisation import instalment
from backtest.months import Array, months_of
from backtest.tape.core import OPEN, Late
from backtest.tape.part import Part
from backtest.tape.totals import cents

# A loan that has paid under half of this many instalments or more is behind, whatever its dates.
LEAST_INSTALMENTS_TO_JUDGE = 4
LEAST_LOANS_FOR_A_HOLIDAY = 5
LONGEST_HOLIDAY_MONTHS = 12
IN_STEP_SHARE = 0.7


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
        return months_of(self.part.listings["issued"])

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
        return instalment(self.funded, self.annual_rate, self.term_months)

    @cached_property
    def instalment(self) -> Array:
        """As stated, or else the level payment."""
        stated = self.amount("instalment")
        level = np.rint(self.level_payment).astype(np.int64)
        return np.maximum(np.where(stated > 0, stated, level), 1)

    @cached_property
    def instalments_covered(self) -> Array:
        """How many instalments the cash amounts to, up to the term."""
        count = np.rint(self.paid / self.instalment)
        return np.clip(count, 0, self.term_months).astype(np.int32)

    @cached_property
    def last_paid(self) -> Array:
        """The month of the last payment; of issue, if the row does not say."""
        last_payment = months_of(self.part.facts["last_payment"])
        return np.where(self.stated("last_payment"), last_payment, self.issued)

    @cached_property
    def holiday_months(self) -> int:
        """How long this lender lets borrowers wait before they pay, as most current loans show."""
        dated = self.called_current & self.stated("last_payment")
        unpaid_months = (self.last_paid - self.issued - self.instalments_covered)[dated]
        usual = commonest_pair(unpaid_months) if dated.sum() >= LEAST_LOANS_FOR_A_HOLIDAY else None
        return usual if usual is not None and 0 < usual <= LONGEST_HOLIDAY_MONTHS else 0

    @cached_property
    def underpaid(self) -> Array:
        """Loans with under half of the cash that was due by their last payment."""
        due = np.minimum(self.last_paid - self.issued - self.holiday_months, self.term_months)
        return (due >= LEAST_INSTALMENTS_TO_JUDGE) & (2 * self.instalments_covered < due)

    @cached_property
    def paid_through(self) -> Array:
        """The last month that a loan's own row shows it to have paid for."""
        by_cash = self.issued + self.holiday_months + self.instalments_covered
        return np.where(self.underpaid, by_cash, np.maximum(by_cash, self.last_paid))

    def months_behind(self, now: Array) -> Array:
        """For open loans that still owe something, the months since they were paid through."""
        settled = self.instalments_covered >= self.term_months
        settled |= self.amount("principal") >= self.funded
        return np.where(self.is_open & ~settled, np.maximum(now - self.paid_through, 0), 0)
