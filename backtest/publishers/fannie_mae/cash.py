"""A mortgage's cash: monthly from its real balances, and at the end from its loss figures."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from backtest.money.amortisation import balance_after, instalment
from backtest.months import Array, months_of
from backtest.publishers.fannie_mae.layout import COSTS, PROCEEDS
from backtest.publishers.fannie_mae.performance import UNKNOWN, Performance, months_in
from backtest.tables.cells import Cells

SERVICING = 0.0035  # the yearly share of the balance that the loss formula leaves out of interest
SLICE_ROWS = 200_000


@dataclass(frozen=True)
class Mortgages:
    """What the monthly rows do not say, for each loan of a Performance."""

    funded: Array  # cents
    annual_rate: Array
    term_months: Array
    last_row: Array  # of the zero-balance code, or else the last one
    ended: Array
    credit_event: Array


@dataclass(frozen=True)
class Standing:
    """Each loan at its last row."""

    owed: Array  # cents
    annual_rate: Array
    months_late: Array
    first_late: Array  # the month it first reached the asked lateness, or -1


def monthly_cash(
    rows: Performance, loans: Mortgages, late_months: int
) -> tuple[pl.DataFrame, Standing]:
    """Payments and final standing, worked out a slice of whole loans at a time."""
    edges = np.unique(np.searchsorted(rows.starts, np.arange(0, rows.starts[-1], SLICE_ROWS)))
    edges = np.union1d(edges, len(rows.ids))
    slices = [_slice(rows, loans, a, b, late_months) for a, b in pairwise(edges)]
    standing = (np.concatenate(parts) for parts in zip(*(part[1] for part in slices), strict=True))
    return pl.concat([part[0] for part in slices], rechunk=False), Standing(*standing)


def _carried(values: Array, given: Array) -> Array:
    """Fill each gap with the last value given."""
    gaps = np.flatnonzero(~given)
    opens_gap = np.diff(gaps, prepend=-2) > 1
    values[gaps] = values[np.maximum.accumulate(np.where(opens_gap, gaps - 1, 0))]
    return values


def _slice(
    rows: Performance, loans: Mortgages, first: int, stop: int, late_months: int
) -> tuple[pl.DataFrame, tuple[Array, ...]]:
    """A month's cash is the fall in the balance, plus interest for each instalment made.

    The loan is bought in its first month. While the file hides the balance it follows the
    schedule, so that no month's cash depends on a later row.
    """
    own, span = slice(first, stop), slice(rows.starts[first], rows.starts[stop])
    starts, last = rows.starts[own] - span.start, loans.last_row[own] - span.start
    counts = np.diff(rows.starts[first : stop + 1])
    loan = np.repeat(np.arange(first, stop, dtype=np.uint32), counts)
    month, late, rate = rows.month[span], rows.late[span].copy(), rows.rate[span] / 1e5
    late[starts] = np.maximum(late[starts], 0)
    rate[starts] = np.where(rate[starts] > 0, rate[starts], loans.annual_rate[own])
    late, rate = _carried(late, late != UNKNOWN), _carried(rate, rate > 0)
    made = month - np.repeat(month[starts], counts) - late

    balance = rows.balance[span].copy()
    balance[starts] = loans.funded[own]
    hidden = np.flatnonzero(balance == 0)
    shown = rows.balance[span] > 0
    first_shown = np.minimum.reduceat(np.where(shown, np.arange(len(shown)), len(shown)), starts)
    hidden = hidden[hidden < first_shown[loan[hidden] - first]]
    terms = loans.funded[loan[hidden]], loans.annual_rate[loan[hidden]]
    level = instalment(*terms, loans.term_months[loan[hidden]])
    balance[hidden] = np.rint(balance_after(*terms, level, np.maximum(made[hidden], 0)))
    balance = _carried(balance, balance > 0)

    opening, instalments = np.roll(balance, 1), np.maximum(made - np.roll(made, 1), 0)
    opening[starts], instalments[starts] = balance[starts], 0
    lost, repaid = last[loans.credit_event[own]], last[loans.ended[own] & ~loans.credit_event[own]]
    balance[lost], instalments[lost] = opening[lost], 0
    owed = balance[last]
    later = repaid[~np.isin(repaid, starts)]
    balance[repaid], instalments[later] = 0, month[later] - month[later - 1] + late[later - 1]
    charged = opening * instalments.astype(np.float64)
    principal = opening - balance
    cents = principal + np.rint(charged * np.roll(rate, 1) / 12).astype(np.int32)
    live = np.arange(len(month)) <= np.repeat(last, counts)
    payments = pl.DataFrame(
        {"loan": loan, "month": month, "cents": cents, "principal": principal}
    ).with_columns(months=pl.lit(1, pl.Int16), balance=charged.astype(np.float32))
    reached = np.minimum.reduceat(np.where(live & (late >= late_months), month, 32767), starts)
    standing = (owed, rate[last], late[last], np.where(reached < 32767, reached, -1))
    return payments.filter(live & ((cents != 0) | (principal != 0))), standing


def losses(endings: Cells, owed: Array, annual_rate: Array) -> pl.DataFrame:
    """For each credit event's row: the `cents` that came back, and its `net_loss` in dollars.

    Net loss = balance + lost interest + costs + principal forgiven - proceeds, where lost interest
    runs from the last paid instalment to the disposition. That interest is already missing from
    the monthly cash, so the cash at the end is just proceeds less costs and forgiven principal.
    """
    stated = endings.number("removal_balance").fill_null(endings.number("balance")).fill_null(0)
    balance = np.where(stated > 0, stated, owed / 100)
    last_paid, sold = months_in(endings, "last_paid"), months_in(endings, "disposition")
    months = (months_of(sold) - months_of(last_paid)) * last_paid.is_not_null().to_numpy()
    bearing = balance - endings.total(["non_interest_bearing"]).to_numpy()
    lost_interest = months * (annual_rate - SERVICING) / 12 * bearing
    back = endings.total([*PROCEEDS, *(f"-{name}" for name in (*COSTS, "forgiven"))])
    return pl.DataFrame({"sold": sold}).with_columns(
        cents=(back * 100).round().cast(pl.Int64),
        net_loss=pl.when(sold.is_not_null()).then(
            (pl.Series(balance + lost_interest) - back).round(2)
        ),
    )
