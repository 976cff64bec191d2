"""A mortgage's cash: monthly from its real balances, and at the end from its loss figures."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from backtest.money.amortisation import balance_after, instalment
from backtest.months import Array
from backtest.publishers.fannie_mae.layout import COSTS, PROCEEDS
from backtest.publishers.fannie_mae.performance import (
    MOST_MONTHS_LATE,
    RATE_UNITS,
    UNKNOWN,
    Performance,
)
from backtest.tape.core import ARREARS

SERVICING = 0.0035  # the yearly share of the balance that the loss formula leaves out of interest
SLICE_ROWS = 200_000
NEVER = np.iinfo(np.int16).max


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


@dataclass(frozen=True)
class Cash:
    """What the monthly rows come to. Amounts are cents.

    `standing` has each loan at its last row: what was `owed`, the part of that `deferred`, the
    principal `forgiven` by then, the part of that which only a loss's row shows (`forgiven_late`),
    its `annual_rate` and `months_late`, and the month it was `first_late` enough to be a default.

    `changes` has a row whenever a `loan` gets new terms: the `month`, and from then on its
    `annual_rate` and the principal `deferred` and `forgiven`.
    """

    payments: pl.DataFrame
    arrears: pl.DataFrame
    standing: pl.DataFrame
    changes: pl.DataFrame


@dataclass(frozen=True)
class _Slice:
    """Some whole loans' rows, numbered from the slice's first."""

    own: slice  # of the loans
    span: slice  # of the rows
    starts: Array
    last: Array
    counts: Array

    def each_row(self, values: Array) -> Array:
        return np.repeat(values, self.counts)

    def running_maximum(self, values: Array) -> Array:
        """The greatest value so far within each loan."""
        # Each loan is lifted above every 32-bit value of the one before, so one pass serves all.
        lift = self.each_row(np.arange(len(self.starts), dtype=np.int64) << 32)
        greatest: Array = np.maximum.accumulate(values + lift) - lift
        return greatest

    def before(self, values: Array) -> Array:
        """Each row's value in the row before. A loan's first row keeps its own."""
        earlier = np.roll(values, 1)
        earlier[self.starts] = values[self.starts]
        return earlier


def monthly_cash(history: Performance, loans: Mortgages, late_months: int) -> Cash:
    """Payments and final standing, worked out a slice of whole loans at a time."""
    starts = history.starts
    edges = np.searchsorted(starts, np.arange(0, starts[-1], SLICE_ROWS))
    parts = []
    for first, stop in pairwise(np.union1d(edges, len(history.ids))):
        rows = _Slice(
            own=slice(first, stop),
            span=slice(starts[first], starts[stop]),
            starts=starts[first:stop] - starts[first],
            last=loans.last_row[first:stop] - starts[first],
            counts=np.diff(starts[first : stop + 1]),
        )
        parts.append(_cash(history, loans, rows, late_months))
    return Cash(
        payments=pl.concat([part.payments for part in parts], rechunk=False),
        arrears=pl.concat(part.arrears for part in parts),
        standing=pl.concat(part.standing for part in parts),
        changes=pl.concat(part.changes for part in parts),
    )


def _cash(history: Performance, loans: Mortgages, rows: _Slice, late_months: int) -> Cash:
    """A month's cash is the fall in the balance, plus interest for each instalment made.

    The loan is bought in its first month. Forgiven principal lowers the balance but is not cash.
    Deferred principal is within the balance, and bears neither interest nor the servicing fee.
    """
    loan = rows.each_row(np.arange(rows.own.start, rows.own.stop, dtype=np.uint32))
    month = history.rows.month[rows.span]
    late = _months_late(history, rows)
    rate = _rates(history, loans, rows)
    due = month - rows.each_row(month[rows.starts])
    made = _instalments_made(rows, due, late)
    balance = _balances(history, loans, rows, loan, made)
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

    late_in = np.where(live & (late >= late_months), month, NEVER)
    first_late = pl.Series(np.minimum.reduceat(late_in, rows.starts), dtype=pl.Int32)
    # The last row leaves the deferred balance blank.
    deferred[lost] = np.where(deferred[lost] > 0, deferred[lost], deferred_before[lost])
    standing = {
        "owed": owed,
        "deferred": deferred[rows.last],
        "forgiven": forgiven[rows.last],
        "forgiven_late": forgiven_late,
        "annual_rate": rate[rows.last],
        "months_late": late[rows.last],
        "first_late": first_late.replace(NEVER, None),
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
    moved = live & (late != rows.before(late))
    moved[rows.starts] = late[rows.starts] > 0
    moved[rows.last[loans.ended[rows.own]]] = False
    arrears = pl.DataFrame([loan[moved], month[moved], late[moved]], ARREARS, orient="col")
    return Cash(payments.filter(paid), arrears, pl.DataFrame(standing), pl.DataFrame(changes))


def _carried(values: Array, given: Array) -> Array:
    """Fill each gap with the last value given."""
    gaps = np.flatnonzero(~given)
    opens_gap = np.diff(gaps, prepend=-2) > 1
    values[gaps] = values[np.maximum.accumulate(np.where(opens_gap, gaps - 1, 0))]
    return values


def _months_late(history: Performance, rows: _Slice) -> Array:
    late = history.rows.late[rows.span].copy()
    late[rows.starts] = np.maximum(late[rows.starts], 0)
    return _carried(late, late != UNKNOWN)


def _rates(history: Performance, loans: Mortgages, rows: _Slice) -> Array:
    rate = history.rows.rate[rows.span] / RATE_UNITS
    first = rate[rows.starts]
    rate[rows.starts] = np.where(first > 0, first, loans.annual_rate[rows.own])
    return _carried(rate, rate > 0)


def _instalments_made(rows: _Slice, due: Array, late: Array) -> Array:
    """The count since the purchase, which starts below zero for a loan bought in arrears.

    It never falls, so an instalment that is reported, taken back and reported again counts once.
    """
    made = due - late
    made[late == MOST_MONTHS_LATE] = -MOST_MONTHS_LATE  # the count has stopped, so shows no payment
    return rows.running_maximum(made).astype(np.int16)


def _balances(
    history: Performance, loans: Mortgages, rows: _Slice, loan: Array, made: Array
) -> Array:
    """While the file hides a balance it follows the schedule, so no later row has a say in it."""
    balance = history.rows.balance[rows.span].copy()
    shown_at = np.where(balance > 0, np.arange(len(balance)), len(balance))
    first_shown = np.minimum.reduceat(shown_at, rows.starts)
    balance[rows.starts] = loans.funded[rows.own]
    hidden = np.flatnonzero(balance == 0)
    hidden = hidden[hidden < first_shown[loan[hidden] - rows.own.start]]
    funded = loans.funded[loan[hidden]]
    rate = loans.annual_rate[loan[hidden]]
    level = instalment(funded, rate, loans.term_months[loan[hidden]])
    balance[hidden] = np.rint(balance_after(funded, rate, level, np.maximum(made[hidden], 0)))
    return _carried(balance, balance > 0)


def _relief(history: Performance, rows: _Slice) -> tuple[Array, Array]:
    """Each row's deferred principal, and all that was forgiven up to it."""
    relief = history.rows.relief.filter(
        pl.col("at").is_between(rows.span.start, rows.span.stop - 1)
    )
    at = relief["at"].to_numpy() - rows.span.start
    deferred, forgiven = np.zeros((2, rows.counts.sum()), np.int32)
    deferred[at] = relief["deferred"].to_numpy()
    forgiven[at] = relief["forgiven"].to_numpy()
    if relief["forgiven"].sum():
        forgiven = rows.running_maximum(forgiven).astype(np.int32)
    return deferred, forgiven


def with_losses(loans: pl.DataFrame) -> pl.DataFrame:
    """Add the `cents` that came back from a sale, and the `net_loss` in dollars.

    `loans` has each loan's standing and the figures of its last row. Net loss = balance + lost
    interest + costs + principal forgiven - proceeds, where lost interest runs from the last paid
    instalment to the disposition. That interest is already missing from the monthly cash, so the
    cash at the end is proceeds less costs, less any forgiven principal that only the last row
    shows: until then its fall in the balance had passed for cash.
    """
    balance = pl.col("removal_balance").replace(0, None).fill_null(pl.col("owed") / 100)
    bearing = (balance - pl.col("deferred") / 100).clip(0)
    months = (pl.col("disposition") - pl.col("last_paid")).fill_null(0)
    lost_interest = months * (pl.col("annual_rate") - SERVICING) / 12 * bearing
    net_proceeds = pl.sum_horizontal(PROCEEDS) - pl.sum_horizontal(COSTS)
    net_loss = balance + lost_interest + pl.col("forgiven") / 100 - net_proceeds
    cents = (net_proceeds * 100).round().cast(pl.Int64) - pl.col("forgiven_late")
    sold = (pl.col("ending") == "defaulted") & pl.col("disposition").is_not_null()
    return loans.with_columns(
        cents=pl.when(sold).then(cents),
        net_loss=pl.when(sold).then(net_loss.round(2)),
    )
