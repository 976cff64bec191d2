"""The Tape, which keeps listings and outcomes apart, and the History that it shows at a date."""

from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from enum import IntEnum
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from backtest.config.data import Data
from backtest.config.learning import Costs
from backtest.money.terms import Terms
from backtest.months import Array, first_day, month_of, months_of
from backtest.tape import past
from backtest.tape.economics import Economics
from backtest.tape.layout import Layout
from backtest.tape.partitions import PAYMENTS, Partitions, Runs
from backtest.tape.series import Published
from backtest.tape.terms import terms_of
from backtest.workers import Workers

STATUS = pl.Enum(["open", "paid", "defaulted", "removed"])
OPEN, PAID, DEFAULTED, REMOVED = range(4)
LATE_FROM_DAYS = (1, 16, 31, 121)  # the days at which each Late after CURRENT begins
LATE_FROM_MISSED = (1, 1, 2, 5)  # and the missed payments
NEVER = np.iinfo(np.int16).max  # as a month
FIRST_COLUMNS = ("loan_id", "issued", "amount", "annual_rate", "term_months")
ARREARS = pl.Schema(
    {"loan": pl.UInt32, "month": pl.Int16, "months_late": pl.Int8, "missing": pl.Boolean}
)


class Late(IntEnum):
    """How far behind an open loan is, in the bands of days that write-downs go by."""

    CURRENT = 0
    GRACE = 1
    DAYS_16_30 = 2
    DAYS_31_120 = 3
    OVER_120 = 4


def lateness(missed_payments: Array) -> Array:
    """The Late of loans that have missed so many monthly payments. None is in grace."""
    late: Array = np.digitize(missed_payments, LATE_FROM_MISSED).astype(np.int8)
    return late


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Tape:
    """Loans in canonical order: by issue date, then id.

    `listings` has `loan_id`, `issued`, `amount`, `annual_rate`, `term_months` and the source's
    own columns that were visible at listing. `issued` is the day on which the loan was on offer:
    `tape/terms.py` names the columns of loans that were made earlier, or are not level.

    `outcomes` has a row for each listing:
        key, digest         hashes of the id and of the listing
        status, known       the outcome, and the first day on which it could be used
        seen                the first day that the loan's file says nothing about
        performance_count   the months observed
        funded              cents lent
        stopped, closed     the months in which payments were given up on, and the books closed
        late                an open loan's Late
        rebuilt             whether its cash was rebuilt from totals
        fee_share           recorded service fees over payments, where the source has them
        unfinished          within its term, in a file whose open loans were removed
    and, where cash comes as totals:
        paid_to             the month of a current loan's last payment, from which it is valued
        fee_cap             the most cents of a first-year payment that bear the service fee
    and, where monthly rows show them:
        ending              the status that the money follows, whatever `data.default` labels
        changes             each new `annual_rate`, and cents `deferred` and `forgiven`, by `month`

    `cash` has runs of equal monthly payments, in partitions that may be on disk. `recoveries` has
    `loan` (its row), `month`, `cents`, `fee`, and whether the month is `assumed`.

    Where the layout `records_lateness`, `arrears` has a row whenever a loan's `months_late` at a
    `month`'s end differs from the month before, each loan's together and in order. A loan is
    current until its first row, and has none in or after the month in which it ends. On any
    monthly tape, a live loan that skips months has a `missing` row in the first, and another row
    when it returns. A servicing tape with no such record has the `months_late` that its payments
    imply, which only value its open loans.
    """

    listings: pl.DataFrame
    outcomes: pl.DataFrame
    cash: Partitions
    recoveries: pl.DataFrame
    arrears: pl.DataFrame = field(default_factory=ARREARS.to_frame)
    layout: Layout
    economics: Economics
    snapshot: date
    set_aside: dict[str, int] = field(default_factory=dict)  # loans, by reason
    notes: tuple[str, ...] = ()
    corrections: tuple[str, ...] = ()  # as notes, of what was put right and changes no decision
    fingerprint: str = ""
    series: tuple[Published, ...] = ()  # economic series, to join as features
    read_with: Data = field(default_factory=Data)
    lag_months: int = 0

    def __len__(self) -> int:
        return len(self.listings)

    def __repr__(self) -> str:
        return f"Tape({len(self):,} {self.layout.source} loans, snapshot {self.snapshot})"

    @property
    def payments(self) -> pl.DataFrame:
        """All of `cash` in one table, for a look at a small tape."""
        return self.cash.frame()

    @cached_property
    def issue_days(self) -> Array:
        """Each loan's issue date as `datetime64[D]`, in rising order."""
        return self.listings["issued"].to_numpy()

    @cached_property
    def issue_months(self) -> Array:
        """Each loan's month of issue, numbered as in `months`."""
        return months_of(self.listings["issued"])

    @cached_property
    def terms(self) -> Terms:
        """Each loan's contract, and its age when it was on offer."""
        return terms_of(self.listings)

    @cached_property
    def status(self) -> Array:
        """Each loan's OPEN, PAID, DEFAULTED or REMOVED, as of the snapshot."""
        return self.outcomes["status"].to_physical().to_numpy()

    @cached_property
    def resolved(self) -> Array:
        """Which loans were repaid or defaulted. A removed loan was neither."""
        return (self.status == PAID) | (self.status == DEFAULTED)

    @property
    def last_seen_months(self) -> Array:
        """For each loan, the last month that its file says anything about."""
        return months_of((self.outcomes["seen"].to_physical() - 1).cast(pl.Date))

    @property
    def ending_months(self) -> Array:
        """For each loan, the month whose end made its outcome known, or else NEVER."""
        known = self.outcomes["known"]
        months = months_of((known.to_physical() - 1).cast(pl.Date))
        return np.where(known.is_null().to_numpy(), NEVER, months)

    @cached_property
    def gaps(self) -> pl.DataFrame:
        """Runs of months that a live `loan` skipped: the first `month`, and when it was `back`."""
        loan = pl.col("loan")
        back = pl.when(loan == loan.shift(-1)).then(pl.col("month").shift(-1))
        gaps = self.arrears.with_columns(back=back).filter("missing")
        ended = pl.Series(self.ending_months).gather(gaps["loan"])
        return gaps.select("loan", "month", back=pl.min_horizontal("back", ended))

    @cached_property
    def cents_paid(self) -> Array:
        """Each loan's payments in all, without recoveries."""
        paid = np.zeros(len(self), np.int64)
        for rows, cents in self.cash.map(_cents_paid):
            paid[rows] = cents
        return paid

    def issued_before(self, day: date) -> int:
        """How many loans were issued before a day, which is also the row of the first on it."""
        return int(np.searchsorted(self.issue_days, np.datetime64(day)))

    def rows_between(self, first: date | None, last: date | None) -> range:
        """The loans issued from `first` to `last`, both included. None is no limit."""
        start = self.issued_before(first) if first else 0
        return range(start, self.issued_before(last + timedelta(1)) if last else len(self))

    def published(self, days: pl.Series) -> pl.Series:
        """When the investor sees what could first be known on these days."""
        if not self.lag_months:
            return days
        # A day that the later month lacks moves on to the next month, never back.
        later = days.dt.offset_by(f"{self.lag_months}mo")
        return later.zip_with(later.dt.day() == days.dt.day(), later.dt.offset_by("1d"))

    def before(self, day: date | str) -> "History":
        """What an investor knew as this day began. Text is a date such as "2010-01-31"."""
        return History(date.fromisoformat(day) if isinstance(day, str) else day, self)

    def assuming(self, costs: Costs, lag_months: int) -> Self:
        """The tape under a config's costs and publication lag."""
        economics = replace(self.economics, **costs.model_dump(exclude_none=True))
        closed = self.outcomes["closed"].gather(self.recoveries["loan"])
        due = closed + economics.recovery_delay_months
        now = pl.max_horizontal("month", month_of(self.snapshot))
        month = pl.when("assumed").then(pl.min_horizontal(due, now)).otherwise("month")
        recoveries = self.recoveries.with_columns(month=month)
        return replace(self, economics=economics, recoveries=recoveries, lag_months=lag_months)

    def on(self, workers: Workers) -> Self:
        """The tape, with the sums of its cash left to these workers if they are a cluster."""
        return replace(self, cash=replace(self.cash, cluster=workers)) if workers.remote else self

    def cut(self, day: date, offered: bool = False) -> Self:
        """The tape as it stood as this day began: later loans, outcomes and cash are gone.

        A month's cash counts once the month is over. Unless it is recorded, lateness is read from
        the payments, which carry hindsight where they were rebuilt: it is for valuing, never for a
        model.
        `offered` keeps the loans on offer on the day itself.
        """
        count = self.issued_before(day + timedelta(days=1) if offered else day)
        month = month_of(day) - self.lag_months
        cash = past.cash_before(self, count, month)
        outcomes = self.outcomes.head(count)
        earlier = (pl.col("loan") < count) & (pl.col("month") < month)
        arrears = self.arrears.filter(earlier)
        if self.layout.records_lateness or self.read_with.history:
            missed = past.recorded_months_late(arrears, count)
            if self.layout.records_lateness and self.read_with.history:
                missed += missed > 0  # a loan that is 30 to 59 days late has missed two payments
        else:
            missed = past.payments_missed(self, cash, month)[:count]
        shorter = self.published(outcomes["seen"]) > day
        is_open = (pl.col("closed") >= month).fill_null(True)
        given_up = is_open & pl.col("rebuilt") & pl.Series(missed > 0) & shorter
        seen = day if not self.lag_months else first_day(month)
        outcomes = past.outcomes_known_on(self, outcomes, day).with_columns(
            seen=pl.when(shorter).then(seen).otherwise("seen"),
            closed=pl.when(~is_open).then("closed"),
            stopped=pl.when(pl.col("stopped") < month)
            .then("stopped")
            .when(given_up)
            .then(month - 1),
            late=pl.when(shorter).then(pl.Series(lateness(missed))).otherwise("late"),
        )
        return replace(
            self,
            listings=self.listings.head(count),
            outcomes=outcomes,
            cash=cash,
            recoveries=self.recoveries.filter(earlier),
            arrears=arrears,
            snapshot=min(self.snapshot, seen),
        )


@dataclass(frozen=True)
class History:
    """The read-only past: the loans issued before `as_of`, and what was known of them."""

    as_of: date
    _tape: Tape = field(repr=False)

    @cached_property
    def listings(self) -> pl.DataFrame:
        """What the loans showed when on offer, with categories as plain text."""
        return as_text(self._tape.listings.head(self._tape.issued_before(self.as_of)))

    @cached_property
    def outcomes(self) -> pl.DataFrame:
        """`loan_id`, `status`, the date it became `known`, and the months observed."""
        tape = self._tape
        count = tape.issued_before(self.as_of)
        return public_outcomes(
            tape, past.outcomes_known_on(tape, tape.outcomes.head(count), self.as_of)
        )

    @cached_property
    def loans(self) -> pl.DataFrame:
        """The listings beside their outcomes, and whether each loan had `defaulted` so far."""
        defaulted = self.outcomes["status"] == "defaulted"
        return self.listings.with_columns(*self.outcomes, defaulted=defaulted)

    @cached_property
    def payments(self) -> pl.DataFrame:
        """Real payment records: `loan_id`, `known`, `cents`. Rebuilt cash is left out."""
        tape = self._tape
        month = month_of(self.as_of) - tape.lag_months
        is_real = ~tape.outcomes["rebuilt"].head(tape.issued_before(self.as_of))
        found = tape.cash.find(np.flatnonzero(is_real.to_numpy()))
        seen = (pl.col("month") < month) & (pl.col("cents") != 0)
        parts = [PAYMENTS.to_frame(), *(runs.frame().filter(seen) for _, runs in found)]
        rows = pl.concat(parts, how="vertical_relaxed").sort("loan", maintain_order=True)
        known = (rows["month"].to_numpy() + 1 + tape.lag_months).astype("datetime64[M]")
        return rows.select(
            tape.listings["loan_id"].gather(rows["loan"]),
            pl.Series("known", known.astype("datetime64[D]")),
            "cents",
        )


def _cents_paid(runs: Runs) -> Array:
    return runs.each_loan(runs.cents.astype(np.int64) * runs.months)


def as_text(frame: pl.DataFrame) -> pl.DataFrame:
    """Categories as plain text: their type lists values from the future and refuses others."""
    return frame.with_columns(pl.selectors.enum().cast(pl.String))


def public_outcomes(tape: Tape, outcomes: pl.DataFrame) -> pl.DataFrame:
    """The first rows of a tape's outcomes, without its book-keeping."""
    columns: list[pl.Series | pl.Expr] = [
        tape.listings["loan_id"].head(len(outcomes)),
        pl.col("status").cast(pl.String),
        tape.published(outcomes["known"]),
        pl.col("performance_count"),
    ]
    if "foreclosed" in outcomes.columns:
        columns.append(pl.col("foreclosed").is_not_null().alias("foreclosure_status"))
    return outcomes.select(columns)
