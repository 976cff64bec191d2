"""What loans have still to pay under their contracts, whatever their shape and age."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from enum import IntEnum
from typing import Self

import numpy as np

from backtest.money.amortisation import instalment
from backtest.months import Array


class Repayment(IntEnum):
    """How a loan's principal comes back."""

    LEVEL = 0  # in equal monthly payments
    INTEREST_ONLY = 1  # at the end, with interest paid monthly
    BULLET = 2  # at the end, with simple interest for the whole term


@dataclass(frozen=True)
class Due:
    """One month of a schedule, for each dollar of principal that was owed when it began."""

    owed: Array  # principal, as the month begins
    payment: Array
    payoff: Array  # what clears the loan after that payment


@dataclass(frozen=True)
class Terms:
    """Each loan's contract, and how far into it the loan is."""

    annual_rate: Array
    term_months: Array  # in all, from the day on which the loan was made
    age_months: Array
    repayment: Array

    @classmethod
    def new(cls, annual_rate: Array, term_months: Array) -> Self:
        """Level loans that have just been made."""
        zeros = np.zeros(len(annual_rate), np.int16)
        return cls(annual_rate, term_months, zeros, zeros)

    def __len__(self) -> int:
        return len(self.annual_rate)

    @property
    def months_left(self) -> Array:
        """A loan past its term has one month left, in which everything is due."""
        return np.maximum(self.term_months - self.age_months, 1)

    @property
    def entry_months(self) -> Array:
        """The age that curves count a loan from. One past its term is as in its last month."""
        return self.term_months - self.months_left

    def take(self, which: Array | slice) -> Self:
        """Some of the loans, by their places, a mask or a slice."""
        return type(self)(*(getattr(self, field.name)[which] for field in fields(self)))

    def after(self, months: Array, annual_rate: Array) -> Self:
        """The same loans so many months later, at the rates that they bear by then."""
        return replace(self, annual_rate=annual_rate, age_months=self.age_months + months)

    def schedule(self, months: int) -> Iterator[Due]:
        """What is due in each month to come. Past a loan's last month its figures mean nothing."""
        level = instalment(1.0, self.annual_rate, self.months_left)
        monthly_rate = self.annual_rate / 12
        growth = 1 + monthly_rate
        all_level = not self.repayment.any()
        owed = np.ones(len(self))
        for month in range(months):
            owed_after = owed * growth - level
            due = Due(owed, level, owed_after)
            yield due if all_level else self._with_other_shapes(due, month)
            owed = owed_after

    def _with_other_shapes(self, if_level: Due, month: int) -> Due:
        is_level = self.repayment == Repayment.LEVEL
        is_bullet = self.repayment == Repayment.BULLET
        monthly_rate = self.annual_rate / 12
        interest_paid = np.where(is_bullet, 0, monthly_rate)
        interest_owed = np.where(is_bullet, monthly_rate * (self.age_months + month + 1), 0)
        is_last = month >= self.months_left - 1
        payment = interest_paid + np.where(is_last, 1 + interest_owed, 0)
        payoff = np.where(is_last, 0, 1 + interest_owed)
        return Due(
            owed=np.where(is_level, if_level.owed, 1),
            payment=np.where(is_level, if_level.payment, payment),
            payoff=np.where(is_level, if_level.payoff, payoff),
        )
