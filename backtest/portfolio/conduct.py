"""How each loan kept to its contract: when it missed payments, and what it repaid early."""

from dataclasses import dataclass

import numpy as np

from backtest.money.terms import Repayment
from backtest.months import Array
from backtest.portfolio.cash import Partition, Payments
from backtest.tape.core import Tape
from backtest.tape.spans import begins_a_loan, ends_a_loan


@dataclass(frozen=True)
class Pauses:
    """Times when a loan missed two payments or more in a row, and then paid again."""

    loan: Array
    missed_from: Array
    resumed: Array
    owed: Array


@dataclass(frozen=True)
class Conduct:
    """By loan. Amounts are whole loans' cents, and months are counted as in a book."""

    last_paid: Array  # the month of purchase, if it never paid
    missed_from: Array  # the first month after that in which a payment fell due
    prepaid: Array  # the principal in its payoff that was not yet due
    prepaid_cash: Array  # the same, with a bullet's interest
    pauses: Pauses


def conduct_of(tape: Tape, cash: Payments, unpaid: Array) -> Conduct:
    """`unpaid` is each loan's principal that has not come back."""
    origin = int(tape.issue_months[0])
    is_bullet = tape.terms.repayment == Repayment.BULLET
    first_due = tape.issue_months + np.where(is_bullet, tape.terms.months_left, 1)
    last_paid = tape.issue_months.copy()
    prepaid = np.zeros(len(tape))
    prepaid_cash = np.zeros(len(tape))
    pauses = [np.empty((4, 0), np.int64)]
    for runs in cash.partitions:
        paying = np.flatnonzero(runs.cents > 0)
        loan = runs.loan[paying].astype(np.intp)
        end = runs.month[paying] + runs.months[paying] - 1
        is_first = begins_a_loan(loan)
        missed_from = np.maximum(np.where(is_first, 0, np.roll(end, 1) + 1), first_due[loan])
        paused = np.flatnonzero(runs.month[paying] > missed_from + 1)
        if len(paused):
            resumed = paying[paused]
            months = missed_from[paused] - origin, runs.month[resumed] - origin
            pauses.append(np.array([loan[paused], *months, _owed_before(tape, runs, resumed)]))

        last = np.flatnonzero(ends_a_loan(loan))
        last_paid[loan[last]] = end[last]
        last = last[(unpaid[loan[last]] == 0) & (runs.months[paying[last]] == 1)]
        principal = runs.principal[paying[last]]
        early = _not_yet_due(tape, loan[last], end[last])
        prepaid[loan[last]] = principal * np.minimum(early, 1)
        prepaid_cash[loan[last]] = principal * early
    return Conduct(
        last_paid=last_paid - origin,
        missed_from=np.maximum(last_paid + 1, first_due) - origin,
        prepaid=prepaid,
        prepaid_cash=prepaid_cash,
        pauses=Pauses(*np.concatenate(pauses, axis=1)),
    )


def _owed_before(tape: Tape, runs: Partition, at: Array) -> Array:
    """The principal that the loans of these runs owed as the runs began."""
    before = np.cumsum(runs.principal) - runs.principal
    firsts = np.flatnonzero(begins_a_loan(runs.loan))
    first = firsts[np.searchsorted(firsts, at, side="right") - 1]
    owed: Array = tape.outcomes["funded"].to_numpy()[runs.loan[at]] - (before[at] - before[first])
    return owed


def _not_yet_due(tape: Tape, rows: Array, month: Array) -> Array:
    """What clears these loans after that month's own payment, for each dollar owed before it."""
    bought = tape.terms.take(rows)
    terms = bought.after(month - 1 - tape.issue_months[rows], bought.annual_rate)
    return np.where(terms.months_left > 1, next(terms.schedule(1)).payoff, 0)
