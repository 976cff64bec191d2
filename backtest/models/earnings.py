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
from backtest.tape.partitions import Runs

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
    rows = np.flatnonzero(tape.resolved)
    outcomes = tape.outcomes
    last_month = tape.ending_months
    if "by_age" in outcomes.columns:  # cash that had come may be booked a month later
        last_month += (outcomes["by_age"] & outcomes["rebuilt"]).fill_null(False).to_numpy()
    cap = outcomes.get_column("fee_cap", default=pl.Series(np.full(len(tape), np.inf))).to_numpy()
    by_loan = (each[rows] for each in (tape.issue_months, last_month, discount, cap))
    sums = np.zeros((4, len(tape)))
    for places, own in tape.cash.map(_sums, *by_loan, rows=rows):
        sums[:, rows[places]] = own
    worth, charged, timed = sums[:3] / np.maximum(outcomes["funded"].to_numpy(), 1)
    return _Paid(worth, charged, timed, last_age=sums[3].astype(np.int64))


def _sums(runs: Runs, issued: Array, last_month: Array, discount: Array, cap: Array) -> Array:
    """The fields of `_Paid` in cents, from each loan's runs up to its `last_month`."""
    months = np.minimum(runs.months, runs.each_run(last_month) - runs.month + 1)
    at = np.flatnonzero(months > 0)
    loan = runs.owner[at]
    months = months[at]
    cents = runs.cents[at]
    first_age = runs.month[at] - issued[loan]
    charged = np.where(first_age <= FEE_CAP_MONTHS, np.fmin(cents, cap[loan]), cents)
    worth, timed = _annuities(discount[loan], first_age, months)
    last_age = np.zeros(len(issued), np.int64)
    np.maximum.at(last_age, loan, first_age + months - 1)
    of_runs = cents * worth, charged * worth, cents * timed
    return np.array([*(np.bincount(loan, each, len(issued)) for each in of_runs), last_age])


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
