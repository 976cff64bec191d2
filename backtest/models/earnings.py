"""What each resolved loan had earned when it resolved: the target of a model of returns.

A mean of loans' IRRs is no portfolio's return: a loan that pays nothing counts as -100%, however
briefly its money was lent. So a loan's target is its own rate, less what it fell short of that
rate by, spread over the time for which loans of its term are lent on average. That is linear in
cash, so the mean over loans of one term is close to the IRR of their pooled cash.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from backtest.months import Array
from backtest.tape.core import DEFAULTED, Tape
from backtest.tape.economics import FEE_CAP_MONTHS

PRIOR_LOANS = 20  # the weight of all the loans in a term's mean time lent
# For each dollar lent, with cash discounted at the loan's own rate.
EARNINGS = np.dtype(
    [
        ("shortfall", np.float64),  # what fees and default took: 0 for a loan repaid free of fees
        ("months_lent", np.float64),  # for how long the dollar was out
    ]
)


@dataclass(frozen=True)
class _Paid:
    """Each loan's payments for each dollar lent, discounted at its own rate."""

    worth: Array
    charged: Array  # the part that bears the service fee
    timed: Array  # each payment times the loan's age in months
    last_age: Array


def earnings(tape: Tape) -> Array:
    """EARNINGS for each of the tape's loans. Only those of resolved loans mean anything.

    A default gets the assumed recovery. Real recoveries and recorded fees are never read, nor is
    any payment after the month in which the loan resolved.
    """
    costs = tape.economics
    discount = 1 / (1 + tape.listings["annual_rate"].to_numpy() / 12)
    paid = _paid(tape, discount)
    unpaid = 1 - paid.worth
    owed = np.clip(unpaid, 0, discount**paid.last_age)  # never more than was lent
    wait = costs.default_delay_months + costs.recovery_delay_months
    recovered = np.where(tape.status == DEFAULTED, costs.recovery_rate * owed * discount**wait, 0)

    found = np.empty(len(tape), EARNINGS)
    months_owed = paid.timed + owed * paid.last_age
    fees = costs.service_fee * paid.charged + costs.annual_fee / 12 * months_owed
    found["shortfall"] = unpaid + fees - recovered
    found["months_lent"] = np.maximum(months_owed + recovered * wait, 1)
    return found


def yearly_returns(earned: Array, annual_rate: Array, term_months: Array) -> Array:
    """The target of each of these loans, as an effective yearly rate net of fees."""
    years_lent = _usual_months_lent(earned["months_lent"], term_months) / 12
    growth = (1 + annual_rate / 12) ** 12
    return growth * (1 - earned["shortfall"] / years_lent) - 1


def _usual_months_lent(months_lent: Array, term_months: Array) -> Array:
    """For each loan, the mean over those of its term. A rare term leans on all the loans."""
    terms, term_of_loan, loans = np.unique(term_months, return_inverse=True, return_counts=True)
    by_all = terms * (months_lent.sum() / term_months.sum(dtype=np.int64))
    total = np.bincount(term_of_loan, months_lent) + PRIOR_LOANS * by_all
    return (total / (loans + PRIOR_LOANS))[term_of_loan]


def _paid(tape: Tape, discount: Array) -> _Paid:
    runs = _runs_until_resolved(tape)
    loan = runs["loan"].to_numpy()
    months = runs["months"].to_numpy()
    first_age = runs["month"].to_numpy() - tape.issue_months[loan]
    cents = runs["cents"].to_numpy()
    charged_cents = cents
    if "fee_cap" in tape.outcomes.columns:
        capped = np.fmin(cents, tape.outcomes["fee_cap"].to_numpy()[loan])
        charged_cents = np.where(first_age <= FEE_CAP_MONTHS, capped, cents)
    worth, timed = _annuities(discount[loan], first_age, months)
    funded = np.maximum(tape.outcomes["funded"].to_numpy(), 1)

    def for_each_dollar(of_runs: Array) -> Array:
        return np.bincount(loan, of_runs, len(tape)) / funded

    last_age = np.zeros(len(tape), np.int64)
    np.maximum.at(last_age, loan, first_age + months - 1)
    return _Paid(
        worth=for_each_dollar(cents * worth),
        charged=for_each_dollar(charged_cents * worth),
        timed=for_each_dollar(cents * timed),
        last_age=last_age,
    )


def _runs_until_resolved(tape: Tape) -> pl.DataFrame:
    """The resolved loans' runs of payments, up to the month in which each resolved."""
    runs = tape.payments.select("loan", "month", "months", "cents")
    runs = runs.filter(tape.resolved[runs["loan"].to_numpy()])
    last_month = pl.Series(tape.ending_months)
    if "by_age" in tape.outcomes.columns:  # cash that had come may be booked a month later
        last_month += tape.outcomes["by_age"] & tape.outcomes["rebuilt"]
    last_month = last_month.gather(runs["loan"])
    months = pl.min_horizontal("months", last_month - pl.col("month") + 1)
    return runs.with_columns(months=months).filter(pl.col("months") > 0)


def _annuities(discount: Array, first_age: Array, months: Array) -> tuple[Array, Array]:
    """The worth at issue of 1 a month in each run, and the same weighted by the loan's age."""
    worth = np.zeros(len(months))
    timed = np.zeros(len(months))
    factor = discount**first_age
    paying = np.arange(len(months))
    for month in range(months.max(initial=0)):
        paying = paying[months[paying] > month]
        worth[paying] += factor[paying]
        timed[paying] += factor[paying] * (first_age[paying] + month)
        factor[paying] *= discount[paying]
    return worth, timed
