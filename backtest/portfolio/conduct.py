"""How each loan kept to its contract: when it missed payments, and what it repaid early."""

from dataclasses import dataclass

import numpy as np

from backtest.money.terms import Repayment, Terms
from backtest.months import Array
from backtest.tape.core import Tape
from backtest.tape.partitions import Runs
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


def conduct_of(tape: Tape, unpaid: Array) -> Conduct:
    """`unpaid` is each loan's principal that has not come back."""
    origin = int(tape.issue_months[0])
    is_bullet = tape.terms.repayment == Repayment.BULLET
    first_due = tape.issue_months + np.where(is_bullet, tape.terms.months_left, 1)
    last_paid = tape.issue_months.copy()
    prepaid = np.zeros(len(tape))
    prepaid_cash = np.zeros(len(tape))
    pauses = [np.empty((4, 0), np.int64)]
    funded = tape.outcomes["funded"].to_numpy()
    by_loan = tape.terms, tape.issue_months, first_due, funded, unpaid
    for rows, found in tape.cash.map(_conduct, *by_loan):
        last_paid[rows], prepaid[rows], prepaid_cash[rows], paused = found
        pauses.append(paused)
    loan, missed_from, resumed, owed = np.concatenate(pauses, axis=1)
    return Conduct(
        last_paid=last_paid - origin,
        missed_from=np.maximum(last_paid + 1, first_due) - origin,
        prepaid=prepaid,
        prepaid_cash=prepaid_cash,
        pauses=Pauses(loan, missed_from - origin, resumed - origin, owed),
    )


def _conduct(
    runs: Runs, terms: Terms, issued: Array, first_due: Array, funded: Array, unpaid: Array
) -> tuple[Array, Array, Array, Array]:
    """Some loans' `last_paid`, `prepaid` and `prepaid_cash`, and the columns of their pauses."""
    paying = np.flatnonzero(runs.cents > 0)
    loan = runs.owner[paying]
    month = runs.month[paying]
    end = month + runs.months[paying] - 1
    missed_from = np.maximum(np.where(begins_a_loan(loan), 0, np.roll(end, 1) + 1), first_due[loan])
    paused = np.flatnonzero(month > missed_from + 1)
    owed = _owed_before(runs, paying[paused], funded)
    pauses = np.array([runs.rows[loan[paused]], missed_from[paused], month[paused], owed], np.int64)

    last = np.flatnonzero(ends_a_loan(loan))
    last_paid = issued.copy()
    last_paid[loan[last]] = end[last]
    last = last[(unpaid[loan[last]] == 0) & (runs.months[paying[last]] == 1)]
    paid_off = loan[last]
    principal = runs.principal[paying[last]]
    early = _not_yet_due(terms.take(paid_off), end[last] - issued[paid_off])
    prepaid, prepaid_cash = np.zeros((2, len(issued)))
    prepaid[paid_off] = principal * np.minimum(early, 1)
    prepaid_cash[paid_off] = principal * early
    return last_paid, prepaid, prepaid_cash, pauses


def _owed_before(runs: Runs, at: Array, funded: Array) -> Array:
    """The principal that the loans of these runs owed as the runs began."""
    if not len(at):
        return at
    before = np.cumsum(runs.principal) - runs.principal
    loan = runs.owner[at]
    owed: Array = funded[loan] - (before[at] - before[runs.starts[loan]])
    return owed


def _not_yet_due(bought: Terms, months_held: Array) -> Array:
    """What clears these loans after that month's own payment, for each dollar owed before it."""
    terms = bought.after(months_held - 1, bought.annual_rate)
    return np.where(terms.months_left > 1, next(terms.schedule(1)).payoff, 0)
