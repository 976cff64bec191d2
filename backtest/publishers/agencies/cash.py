"""A mortgage's monthly cash, from its real balances."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from backtest.money.amortisation import balance_after, instalment
from backtest.months import Array
from backtest.publishers.agencies.performance import (
    MOST_MONTHS_LATE,
    RATE_UNITS,
    REPOSSESSED,
    UNKNOWN,
    Performance,
)
from backtest.tape.core import NEVER
from backtest.tape.monthly import Slice, carried, slices
from backtest.tape.monthly.pieces import within

ROUNDED_TO_CENTS = 100_000


@dataclass(frozen=True)
class Mortgages:
    """What the monthly rows do not say, for each loan of a Performance."""

    amount: Array  # cents lent at origination
    funded: Array  # cents owed when it was bought
    annual_rate: Array
    term_months: Array
    originated: Array  # the month
    ltv: Array  # a fraction; NaN where it is not given
    last_row: Array  # of the zero-balance code, or else the last one
    ended: Array
    credit_event: Array
    rounded_until: Array | None  # the last month whose balance is rounded to thousands


@dataclass(frozen=True)
class Cash:
    """What the monthly rows come to. Amounts are cents.

    `standing` has each loan at its last row: what was `owed`, the part of that `deferred`, the
    principal `forgiven` by then, the part of that which only a loss's row shows (`forgiven_late`),
    its `annual_rate` and `months_late`, the month it was `first_late` enough to be a default, and
    the month its home was `repossessed`, where the rows say so.

    `changes` has a row whenever a `loan` gets new terms: the `month`, and from then on its
    `annual_rate` and the principal `deferred` and `forgiven`.
    """

    payments: list[pl.DataFrame]  # of whole loans
    arrears: pl.DataFrame
    standing: pl.DataFrame
    changes: pl.DataFrame


def monthly_cash(history: Performance, loans: Mortgages, late_months: int) -> Cash:
    """Payments and final standing, worked out a slice of whole loans at a time."""
    parts = [_cash(history, loans, rows, late_months) for rows in slices(history, loans.last_row)]
    return Cash(
        payments=[payments for part in parts for payments in part.payments],
        arrears=pl.concat(part.arrears for part in parts),
        standing=pl.concat(part.standing for part in parts),
        changes=pl.concat(part.changes for part in parts),
    )


def _cash(history: Performance, loans: Mortgages, rows: Slice, late_months: int) -> Cash:
    """A month's cash is the fall in the balance, plus interest for each instalment made.

    The loan is bought in its first month. Forgiven principal lowers the balance but is not cash.
    Deferred principal is within the balance, and bears neither interest nor the servicing fee.
    """
    loan = rows.loan
    month = history.rows.month[rows.span]
    late, repossessed = _months_late(history, rows)
    rate = _rates(history, loans, rows)
    due = month - rows.each_row(month[rows.starts])
    made = _instalments_made(rows, due, late)
    balance = _balances(history, loans, rows, made, repossessed)
    deferred, forgiven = _relief(history, rows)

    opening = rows.before(balance)
    made_before = rows.before(made)
    lost = rows.last[loans.credit_event[rows.own]]
    repaid = rows.last[loans.ended[rows.own] & ~loans.credit_event[rows.own]]
    balance[lost] = opening[lost]
    owed = balance[rows.last]
    balance[repaid] = 0
    instalments = made - made_before
    instalments[lost] = 0
    instalments[repaid] = due[repaid] - made_before[repaid]  # a payoff clears the arrears
    newly_forgiven = forgiven - rows.before(forgiven)
    forgiven_late = np.where(loans.credit_event[rows.own], newly_forgiven[rows.last], 0)
    newly_forgiven[lost] = 0  # it is settled with the loss figures

    deferred_before = rows.before(deferred)
    charged = np.maximum(opening - deferred_before, 0) * instalments.astype(np.float64)
    interest = np.rint(charged * rows.before(rate) / 12).astype(np.int32)
    principal = opening - balance - newly_forgiven
    cents = principal + interest
    live = np.arange(len(month)) <= rows.each_row(rows.last)
    payments = pl.DataFrame({"loan": loan, "month": month, "cents": cents, "principal": principal})
    payments = payments.with_columns(months=pl.lit(1, pl.Int16), balance=charged.astype(np.float32))

    # The last row leaves the deferred balance blank.
    deferred[lost] = np.where(deferred[lost] > 0, deferred[lost], deferred_before[lost])
    standing = {
        "owed": owed,
        "deferred": deferred[rows.last],
        "forgiven": forgiven[rows.last],
        "forgiven_late": forgiven_late,
        "annual_rate": rate[rows.last],
        "months_late": late[rows.last],
        "first_late": _first_month(rows, month, live & (late >= late_months)),
        "repossessed": _first_month(rows, month, live & repossessed),
    }

    changed = (rate != rows.before(rate)) | (deferred != deferred_before) | (newly_forgiven > 0)
    as_listed = np.isclose(rate[rows.starts], loans.annual_rate[rows.own])
    changed[rows.starts] = ~as_listed | (deferred[rows.starts] > 0)
    changed[rows.last[loans.ended[rows.own]]] = False
    at = np.flatnonzero(changed & live)
    forgiven_before_purchase = forgiven[rows.starts][loan[at] - rows.own.start]
    changes = {
        "loan": loan[at],
        "month": month[at],
        "annual_rate": rate[at],
        "deferred": deferred[at],
        "forgiven": forgiven[at] - forgiven_before_purchase,
    }
    paid = live & ((cents != 0) | (principal != 0))
    running = live.copy()
    running[rows.last[loans.ended[rows.own]]] = False
    arrears = rows.arrears(month, late, running)
    return Cash([payments.filter(paid)], arrears, pl.DataFrame(standing), pl.DataFrame(changes))


def _first_month(rows: Slice, month: Array, happens: Array) -> pl.Series:
    """For each loan, the first month in which something happens, if it does."""
    first = np.minimum.reduceat(np.where(happens, month, NEVER), rows.starts)
    return pl.Series(first, dtype=pl.Int32).replace(NEVER, None)


def _months_late(history: Performance, rows: Slice) -> tuple[Array, Array]:
    """Each row's months late, and whether the home is repossessed: then the count runs on."""
    late = history.rows.late[rows.span].copy()
    first = late[rows.starts]
    late[rows.starts] = np.where(first == UNKNOWN, 0, first)
    late = carried(late, late != UNKNOWN)
    repossessed = late == REPOSSESSED
    if repossessed.any():
        month = history.rows.month[rows.span]
        paid_to = month - np.where(repossessed, 1, late)
        counted = ~repossessed
        counted[rows.starts] = True
        late = np.minimum(month - carried(paid_to, counted), MOST_MONTHS_LATE).astype(np.int8)
    return late, repossessed


def _rates(history: Performance, loans: Mortgages, rows: Slice) -> Array:
    rate = history.rows.rate[rows.span] / RATE_UNITS
    first = rate[rows.starts]
    rate[rows.starts] = np.where(first > 0, first, loans.annual_rate[rows.own])
    return carried(rate, rate > 0)


def _instalments_made(rows: Slice, due: Array, late: Array) -> Array:
    """The count since the purchase, which starts below zero for a loan bought in arrears.

    It never falls, so an instalment that is reported, taken back and reported again counts once.
    """
    made = due - late
    made[late == MOST_MONTHS_LATE] = -MOST_MONTHS_LATE  # the count has stopped, so shows no payment
    return rows.running_maximum(made).astype(np.int16)


def _balances(
    history: Performance, loans: Mortgages, rows: Slice, made: Array, repossessed: Array
) -> Array:
    """While the file hides a balance it follows the schedule, so no later row has a say in it.

    A rounded balance follows the schedule too, as far as its rounding allows. Nothing is repaid on
    a repossessed home.
    """
    loan = rows.loan
    balance = history.rows.balance[rows.span].copy()
    shown_at = np.where(balance > 0, np.arange(len(balance)), len(balance))
    first_shown = np.minimum.reduceat(shown_at, rows.starts)
    hidden = np.flatnonzero(balance == 0)
    hidden = hidden[hidden < first_shown[loan[hidden] - rows.own.start]]
    balance[hidden] = _scheduled(loans, loan[hidden], made[hidden])
    if loans.rounded_until is not None:
        young = history.rows.month[rows.span] <= rows.each_row(loans.rounded_until[rows.own])
        at = np.flatnonzero(young & (balance > 0))
        at = at[balance[at] % ROUNDED_TO_CENTS == 0]
        room = ROUNDED_TO_CENTS // 2
        scheduled = _scheduled(loans, loan[at], made[at])
        balance[at] = np.clip(scheduled, balance[at] - room, balance[at] + room)
    balance[repossessed] = 0
    balance[rows.starts] = loans.funded[rows.own]
    return carried(balance, balance > 0)


def _scheduled(loans: Mortgages, loan: Array, made: Array) -> Array:
    """The cents that these loans owe after so many instalments since their purchase."""
    funded = loans.funded[loan]
    rate = loans.annual_rate[loan]
    level = instalment(funded, rate, loans.term_months[loan])
    owed: Array = np.rint(balance_after(funded, rate, level, np.maximum(made, 0)))
    return owed


def _relief(history: Performance, rows: Slice) -> tuple[Array, Array]:
    """Each row's deferred principal, and all that was forgiven up to it."""
    relief = within(history.rows.relief, rows.span)
    at = relief["at"].to_numpy()
    deferred, forgiven = np.zeros((2, rows.counts.sum()), np.int32)
    deferred[at] = relief["deferred"].to_numpy()
    forgiven[at] = relief["forgiven"].to_numpy()
    if relief["forgiven"].sum():
        forgiven = rows.running_maximum(forgiven).astype(np.int32)
    return deferred, forgiven
