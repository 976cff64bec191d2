"""Monthly cash for loans that keep to days or weeks, placed by the loan's age.

By the calendar, a 14-day loan would be repaid in no time or after a month, as its dates fell. So a
payment is shared between the whole months of age on either side of it, in the shares that keep its
worth at the loan's own rate. A loan that pays as agreed then has exactly its yield.
"""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
import polars as pl

from backtest.money.amortisation import LEAST_RATE
from backtest.months import Array, months_of
from backtest.tape.contracts import MONTH_DAYS, dates_of
from backtest.workers import in_threads

SLICE_LOANS = 5_000
NOTE = (
    "Loans that pay by the week, or in one sum after some days: {:,}. Cash is monthly, so each "
    "payment is shared between the two nearest months of the loan's age, which keeps its yield. "
    "An account cannot lend that cash again for a month or two, so it earns less than a real one."
)


@dataclass(frozen=True)
class DailyCash:
    """Each loan's regular payments, one a period, and then its last one. Amounts are cents."""

    loan: Array
    issue_day: Array
    period_days: Array
    regular: Array  # how many
    level: Array
    last: Array
    last_day: Array  # counted from issue
    months: Array  # the age by which all of it is booked
    funded: Array
    principal: Array  # repaid in all
    monthly_log_yield: Array
    is_bullet: Array
    still_paying: Array

    def take(self, which: Array | slice) -> Self:
        """Some of the loans."""
        return replace(self, **{f.name: getattr(self, f.name)[which] for f in fields(self)})


def runs_by_age(cash: DailyCash) -> list[pl.DataFrame]:
    """Rows of `Tape.payments`: one for each loan and month, adding up to what each loan paid."""
    starts = range(0, len(cash.loan), SLICE_LOANS)
    return in_threads(_runs, (cash.take(slice(start, start + SLICE_LOANS)) for start in starts))


def _runs(cash: DailyCash) -> pl.DataFrame:
    cents = _cents_by_age(cash)
    principal, opening = _principal_by_age(cash, cents)
    within = np.arange(cents.shape[1]) <= cash.months[:, None]
    owner, age = np.nonzero(within & ((cents != 0) | (principal != 0) | (opening != 0)))
    return pl.DataFrame(
        {
            "loan": cash.loan[owner].astype(np.uint32),
            "month": (months_of(dates_of(cash.issue_day))[owner] + age).astype(np.int16),
            "months": np.ones(len(owner), np.int16),
            "cents": cents[owner, age],
            "principal": principal[owner, age],
            "balance": opening[owner, age].astype(np.float32),
        }
    )


def _payments(cash: DailyCash) -> tuple[Array, Array, Array]:
    """Every payment's loan, day from issue, and cents."""
    counts = cash.regular + 1
    owner = np.repeat(np.arange(len(counts)), counts)
    number = np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner] + 1
    is_last = number == counts[owner]
    day = np.where(is_last, cash.last_day[owner], number * cash.period_days[owner])
    return owner, day, np.where(is_last, cash.last[owner], cash.level[owner])


def _cents_by_age(cash: DailyCash) -> Array:
    """Whole cents, with a row for each loan and a column for each month of age."""
    owner, day, cents = _payments(cash)
    age, fraction = np.divmod(day / MONTH_DAYS, 1)
    log_yield = np.maximum(cash.monthly_log_yield, LEAST_RATE)[owner]
    later_share = np.expm1(-log_yield * fraction) / np.expm1(-log_yield)
    # Nothing is booked over a month before it came, so an account need only wait that long.
    issue_day = cash.issue_day[owner]
    earliest = months_of(dates_of(issue_day + day)) - months_of(dates_of(issue_day)) - 1
    width = int(cash.months.max()) + 1
    flows = np.zeros(len(cash.loan) * width)
    for month, share in ((age, 1 - later_share), (age + 1, later_share)):
        booked = np.clip(month.astype(np.int64), earliest, cash.months[owner])
        flows += np.bincount(owner * width + booked, cents * share, len(flows))
    so_far = np.rint(np.cumsum(flows.reshape(-1, width), axis=1)).astype(np.int64)
    return np.diff(so_far, axis=1, prepend=0)


def _principal_by_age(cash: DailyCash, cents: Array) -> tuple[Array, Array]:
    """The principal in each month's cash, and what was owed during that month.

    Cash pays accrued interest first. A loan's last month makes up its principal in all, unless it
    is still paying: then what it owes stays in step with its booked cash, to be projected from.
    """
    principal = np.zeros_like(cents)
    opening = np.zeros_like(cents)
    owed = cash.funded.copy()
    monthly_yield = np.expm1(cash.monthly_log_yield)
    for age, paid in enumerate(cents.T):
        opening[:, age] = owed if age else 0
        if_bullet = paid * np.exp(-cash.monthly_log_yield * age)
        otherwise = paid - opening[:, age] * monthly_yield
        repaid = np.minimum(np.rint(np.where(cash.is_bullet, if_bullet, otherwise)), owed)
        is_last = (age == cash.months) & ~cash.still_paying
        principal[:, age] = np.where(is_last, cash.principal - (cash.funded - owed), repaid)
        owed -= principal[:, age]
    return principal, opening
