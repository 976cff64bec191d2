"""A slice of monthly rows as a tape's tables: payments, recoveries, arrears and each standing."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from backtest.money.amortisation import balance_after, instalment
from backtest.money.terms import Repayment
from backtest.months import Array
from backtest.publishers.servicing.balances import Contracts, Periods, is_level
from backtest.publishers.servicing.endings import Lives
from backtest.publishers.servicing.streaming import UNKNOWN_DAYS, ServicingRows
from backtest.tape.core import OPEN, REMOVED, lateness
from backtest.tape.monthly import Histories, Slice, carried
from backtest.tape.monthly.lateness import (
    DAYS_IN_A_MONTH,
    MOST_MONTHS_LATE,
    bands_from_days,
    months_from_bands,
    months_from_days,
)
from backtest.tape.partitions import Partitions
from backtest.tape.storing import Store

BY_LOAN = ("recoveries", "arrears", "write_downs")


@dataclass(frozen=True)
class Cash:
    """Each table's `loan` is a place in the histories. Amounts are cents.

    `loans` has a row for each: whether it was `bought`, or `never_funded`; whether that was `after`
    its `first` month; the cents `funded`; its `last` month, and its `status`, `late` and `owed`
    then; whether it `closed`; and the last month of its first `unbroken` run of rows.
    `write_downs` has the cents `forgiven` so far, in each `month` of a partial charge-off.
    """

    loans: pl.DataFrame
    payments: Partitions
    recoveries: pl.DataFrame
    arrears: pl.DataFrame
    write_downs: pl.DataFrame

    @classmethod
    def joined(cls, parts: Sequence["Cash"]) -> "Cash":
        """The cash of loans that follow on from each other."""
        tables = {
            name: pl.concat((getattr(part, name) for part in parts), how="vertical_relaxed")
            for name in ("loans", *BY_LOAN)
        }
        return cls(payments=Partitions.joined(part.payments for part in parts), **tables)

    def numbered_from(self, first: int) -> "Cash":
        """With `first` added to each loan's number."""
        tables = {
            name: getattr(self, name).with_columns(pl.col("loan") + first) for name in BY_LOAN
        }
        payments = self.payments.renumbered(first + np.arange(len(self.loans)))
        return Cash(self.loans, payments, **tables)


def cash_of(
    history: Histories[ServicingRows],
    rows: Slice,
    loans: Contracts,
    periods: Periods,
    lives: Lives,
    records_lateness: bool,
    store: Store,
) -> Cash:
    """Principal is the fall in the balance less charge-offs, so what is owed is the tape's own.

    Every month held has a payment, even of nothing, as it bears the yearly fee on its balance.
    """
    ended = lives.status != OPEN
    principal = periods.owed - periods.closing - periods.charged_off
    principal[lives.last[ended]] = lives.last_principal[ended]
    if periods.paid is None:
        cents = _with_interest(rows, loans, periods, lives, principal)
    else:
        cents = periods.paid.copy()
        sold = lives.last[lives.closed & (lives.status == REMOVED)]
        cents[sold] = np.maximum(cents[sold], principal[sold])  # the buyer's money is no payment
    payments = pl.DataFrame(
        {
            "loan": rows.loan,
            "month": periods.month,
            "months": np.ones(len(cents), np.int16),
            "cents": cents,
            "principal": principal,
            "balance": periods.owed.astype(np.float32) * periods.months,
        }
    )
    living = rows.each_row(lives.bought) & ~lives.later
    living[lives.last[ended]] = False
    pays = (cents > 0) & ~lives.later
    if not records_lateness:
        months_late = _months_unpaid(rows, loans, periods, pays)
        late = lateness(months_late[lives.last])
    elif history.rows.days_late is None:
        assert history.rows.late is not None
        bands = history.rows.late[rows.span]
        months_late, late = months_from_bands(rows, bands), bands[lives.last]
    else:
        days = _days_late(history.rows.days_late[rows.span], rows, loans, periods, pays)
        months_late, late = months_from_days(days), bands_from_days(days[lives.last])
    first = rows.starts
    resumes = np.flatnonzero(periods.months > 1)
    unbroken = lives.last.copy()
    np.minimum.at(unbroken, rows.loan[resumes] - rows.own.start, resumes - 1)
    funded = np.where(periods.bought_after, periods.closing[first], periods.owed[first])
    standing = {
        "bought": lives.bought,
        "never_funded": lives.never_funded,
        "after": periods.bought_after,
        "first": periods.month[first].astype(np.int32),
        "funded": funded.astype(np.int64),
        "last": periods.month[lives.last].astype(np.int32),
        "status": lives.status.astype(np.uint8),
        "late": np.where(lives.closed, 0, late).astype(np.int8),
        "owed": (periods.owed - principal - periods.charged_off)[lives.last],
        "closed": lives.closed,
        "unbroken": periods.month[unbroken].astype(np.int32),
    }
    return Cash(
        loans=pl.DataFrame(standing).cast({"owed": pl.Int64}),
        payments=Partitions.of(payments.filter(lives.held), store),
        recoveries=_recoveries(rows, periods, lives),
        arrears=rows.arrears(periods.month, months_late, living),
        write_downs=_write_downs(rows, periods, lives.held & living),
    )


def _with_interest(
    rows: Slice, loans: Contracts, periods: Periods, lives: Lives, principal: Array
) -> Array:
    """Where no payments are given: each fall in the balance, and the interest accrued by then."""
    if periods.principal is not None:
        principal = periods.principal
    owed = np.where(lives.held, periods.owed, 0)
    monthly = np.rint(owed * rows.each_row(loans.annual_rate / 12) * periods.months)
    accrued = rows.running_total(monthly.astype(np.int64))
    pays = principal > 0
    settles = pays.copy()
    settles[rows.starts] = True
    settled = carried(np.where(pays, accrued, 0), settles)
    interest = settled - rows.before(settled)
    interest[rows.starts] = settled[rows.starts]
    cents: Array = np.maximum(principal, 0) + interest
    return cents


def _recoveries(rows: Slice, periods: Periods, lives: Lives) -> pl.DataFrame:
    """A payment after the end is one too, unless the row gives the same sum as its recovery."""
    cents = np.where(lives.held | lives.later, periods.recovered, 0)
    if periods.paid is not None:
        at = np.flatnonzero(lives.later)
        cents = cents.astype(np.result_type(cents, periods.paid), copy=False)
        cents[at] += np.where(periods.paid[at] == cents[at], 0, periods.paid[at])
    at = np.flatnonzero(cents)
    recovered = {"loan": rows.loan[at], "cents": cents[at].astype(np.int64)}
    return pl.DataFrame(recovered).with_columns(
        fee=pl.lit(0, pl.Int64), month=periods.month[at], assumed=False
    )


def _write_downs(rows: Slice, periods: Periods, still_open: Array) -> pl.DataFrame:
    at = np.flatnonzero((periods.charged_off != 0) & still_open)
    parts = {"loan": rows.loan[at], "month": periods.month[at], "cents": periods.charged_off[at]}
    forgiven = pl.col("cents").cast(pl.Int64).cum_sum().over("loan")
    return pl.DataFrame(parts).select("loan", "month", forgiven=forgiven)


def _days_late(given: Array, rows: Slice, loans: Contracts, periods: Periods, pays: Array) -> Array:
    """Many lenders leave a current loan's cell empty, so an empty one is read from the payments."""
    is_empty = given == UNKNOWN_DAYS
    if not is_empty.any():
        return given
    days = np.where(is_empty & pays, 0, given)
    days[rows.starts] = np.maximum(days[rows.starts], 0)
    carried(days, days != UNKNOWN_DAYS)
    unpaid = _months_unpaid(rows, loans, periods, pays).astype(np.int16) * DAYS_IN_A_MONTH
    return np.where(is_empty, np.maximum(days, unpaid), days)


def _months_unpaid(rows: Slice, loans: Contracts, periods: Periods, pays: Array) -> Array:
    """Each row's months since its loan paid. One that is ahead of schedule has missed none.

    Nor has one with a single empty month, which can fall between two timely payments.
    """
    never = np.maximum(periods.month[rows.starts] - ~periods.bought_after, loans.originated)
    paid_in = rows.running_maximum(np.where(pays, periods.month, rows.each_row(never)))
    at = np.flatnonzero(periods.month - paid_in > 1)
    loans = loans.take(rows.loan[at] - rows.own.start)
    age = periods.month[at] - loans.originated
    level = instalment(loans.amount, loans.annual_rate, loans.term_months)
    scheduled = balance_after(loans.amount, loans.annual_rate, level, age)
    is_ahead = is_level(loans) & (periods.closing[at] <= scheduled)
    is_bullet = loans.repayment == Repayment.BULLET
    missed = np.where(is_bullet, age - loans.term_months + 1, periods.month[at] - paid_in[at])
    months = np.zeros(len(pays), np.int8)
    months[at] = np.where(is_ahead | (missed <= 1), 0, np.minimum(missed, MOST_MONTHS_LATE))
    return months
