"""Outcomes and monthly cash for loans that have only a status, a date or two and cash totals."""

from dataclasses import dataclass, fields

import numpy as np
import polars as pl

from backtest.money.amortisation import accumulated, balance_after
from backtest.months import Array, months_of
from backtest.tape import by_day
from backtest.tape.accounts import DAYS_HIDDEN_BY_A_MONTH, Accounts
from backtest.tape.contracts import MONTH_DAYS, dates_of, day_numbers
from backtest.tape.core import DEFAULTED, LATE_FROM_DAYS, OPEN, PAID, STATUS, Late, Tape, lateness
from backtest.tape.dating import is_month, plus_months, usable_from
from backtest.tape.partitions import Partitions
from backtest.tape.snapshots import USUAL_LAG_MONTHS, Snapshots
from backtest.workers import in_threads

SLICE_LOANS = 50_000
LEAST_RATE = 1e-6  # keeps a division by the rate finite on interest-free loans


@dataclass(frozen=True)
class _Cash:
    """What each loan's runs of payments are made from. Amounts are cents."""

    loan: Array
    issued: Array
    count: Array  # periods from issue to the last payment
    instalment: Array
    paid: Array
    principal: Array
    funded: Array
    annual_rate: Array
    is_level: Array
    is_bullet: Array

    def take(self, which: Array | slice) -> "_Cash":
        return _Cash(*(getattr(self, field.name)[which] for field in fields(self)))

    def in_parts(self) -> tuple[Array, Array, Array]:
        """How many regular payments were made, the cents of each, and those of the last payment.

        Where the total is too small for the instalments before the last, it is spread evenly.
        """
        regular = np.maximum(self.count - 1, 0)
        evenly = self.paid // np.maximum(self.count, 1)
        level = np.where(self.paid > self.instalment * regular, self.instalment, evenly)
        return regular, level, self.paid - level * regular


def from_totals(accounts: Accounts, snapshots: Snapshots) -> Tape:
    """The tape, with each loan's cash rebuilt from its totals."""
    now = months_of(snapshots.of_loan)
    contracts = accounts.contracts
    late = _lateness(accounts, snapshots)
    count = _payments_made(accounts, snapshots, late)
    cash = _Cash(
        loan=np.arange(len(count)),
        issued=accounts.issued,
        count=count,
        instalment=np.where(contracts.is_bullet, 0, accounts.instalment),
        paid=accounts.paid,
        principal=_principal(accounts, count),
        funded=accounts.funded,
        annual_rate=accounts.annual_rate,
        is_level=contracts.is_level,
        is_bullet=contracts.is_bullet,
    )
    part = accounts.part
    outcomes = _outcomes(accounts, snapshots, count, late)
    runs = []
    notes = [*part.notes, *snapshots.notes]
    if contracts.by_day.any():
        daily = _daily(accounts, cash, now, late)
        runs += by_day.runs_by_age(daily.take(contracts.by_day))
        outcomes = _booked_until(outcomes, accounts.issued + daily.months, contracts.by_day)
        notes.append(by_day.NOTE.format(contracts.by_day.sum()))
        cash = cash.take(~contracts.by_day)
    starts = range(0, len(cash.loan), SLICE_LOANS)
    runs += in_threads(_runs, (cash.take(slice(start, start + SLICE_LOANS)) for start in starts))
    return Tape(
        listings=part.listings,
        outcomes=outcomes,
        cash=Partitions.of(pl.concat(runs, rechunk=True)),
        recoveries=_recoveries(accounts, outcomes["closed"].fill_null(pl.Series(now))),
        layout=part.layout,
        economics=part.economics,
        snapshot=snapshots.newest,
        set_aside=part.set_aside,
        notes=tuple(notes),
    )


def _lateness(accounts: Accounts, snapshots: Snapshots) -> Array:
    """As the file says, or worse where the loan's own payments show it."""
    behind = accounts.months_behind(months_of(snapshots.of_loan))
    missed = np.where(behind > USUAL_LAG_MONTHS, behind - 1, 0)
    late = np.maximum(accounts.part.facts["late"].to_numpy(), lateness(missed))
    if accounts.contracts.is_bullet.any():
        late = np.maximum(late, _lateness_of_bullets(accounts, snapshots))
    deferred = accounts.part.facts["deferred"].to_numpy() & accounts.is_open
    return np.where(deferred, np.maximum(late, Late.DAYS_16_30), late).astype(np.int8)


def _lateness_of_bullets(accounts: Accounts, snapshots: Snapshots) -> Array:
    """By the days since they fell due. Other loans count as current here."""
    contracts = accounts.contracts
    due = day_numbers(_date_after(accounts, contracts.periods))
    due = due + np.where(is_month(accounts.part.listings["issued"]), DAYS_HIDDEN_BY_A_MONTH, 0)
    late = np.digitize(day_numbers(snapshots.of_loan) - due, LATE_FROM_DAYS)
    return np.where(contracts.is_bullet & accounts.still_owes, late, Late.CURRENT)


def _date_after(accounts: Accounts, periods: Array) -> pl.Series:
    """The day on which so many of each loan's periods have passed."""
    contracts = accounts.contracts
    monthly = plus_months(accounts.part.listings["issued"], periods)
    if not contracts.by_day.any():
        return monthly
    days = dates_of(contracts.issue_day + periods.astype(np.int32) * contracts.period_days)
    return days.zip_with(pl.Series(contracts.by_day), monthly)


def _payments_made(accounts: Accounts, snapshots: Snapshots, late: Array) -> Array:
    """Periods from issue to the last payment. Without its date, as far as the loan's cash goes.

    A bullet that has not been repaid keeps to its schedule until the period before it is due.
    """
    facts = accounts.part.facts
    contracts = accounts.contracts
    until = accounts.periods_to_end(facts["closed"].fill_null(snapshots.of_loan))
    begun = -(-accounts.paid // accounts.instalment)
    current = accounts.is_open & (late == Late.CURRENT)
    covered = np.where(current, np.maximum(accounts.instalments_covered, begun > 0), begun)
    covered = np.where(contracts.is_bullet, contracts.periods - (begun == 0), covered)
    paid_to_the_end = ~accounts.is_open & (accounts.status != DEFAULTED) & (begun > 0)
    guess = np.where(paid_to_the_end, until, np.clip(covered, 0, until))
    dated = accounts.periods_to_end(facts["last_payment"])
    return np.where(accounts.stated("last_payment"), dated, guess)


def _principal(accounts: Accounts, count: Array) -> Array:
    """The principal repaid: as stated, or else what the cash leaves after interest."""
    contracts = accounts.contracts
    funded = accounts.funded
    each = accounts.paid / np.maximum(count, 1)
    repaid = funded - np.rint(balance_after(funded, contracts.rate, each, count))
    if not contracts.is_level.all():
        if_bullet = np.rint(accounts.paid / (1 + contracts.rate / 12 * count))
        otherwise = accounts.paid - accounts.instalment * count
        repaid = np.select(
            [contracts.is_level, contracts.is_bullet], [repaid, if_bullet], otherwise
        )
    principal = np.where(accounts.stated("principal"), accounts.amount("principal"), repaid)
    return np.where(accounts.status == PAID, funded, np.clip(principal, 0, funded)).astype(np.int64)


def _daily(accounts: Accounts, cash: _Cash, now: Array, late: Array) -> by_day.DailyCash:
    """Every loan's cash by the day, which means something only for those that keep to days."""
    facts = accounts.part.facts
    contracts = accounts.contracts
    regular, level, last = cash.in_parts()
    repaid_on = facts["closed"].zip_with(pl.Series(accounts.status == PAID), facts["last_payment"])
    end = facts["last_payment"].fill_null(repaid_on)
    by_count = cash.count * contracts.period_days
    last_day = np.where(end.is_null(), by_count, accounts.days_until(end))

    age = last_day / MONTH_DAYS
    still_paying = accounts.is_open & (late == Late.CURRENT)
    months = np.where(cash.paid > 0, np.ceil(age), np.minimum(age, accounts.term_months - 1))
    months = np.where(still_paying & (cash.paid > 0), np.rint(age), months)
    months = np.where(accounts.is_open, np.minimum(months, now - accounts.issued), months)

    # A bullet's simple interest compounds only from one loan to the next.
    periods = np.where(contracts.is_bullet, contracts.periods, 1)
    days = np.maximum(periods * contracts.period_days, 1)
    return by_day.DailyCash(
        loan=cash.loan,
        issue_day=contracts.issue_day,
        period_days=contracts.period_days,
        regular=np.where(contracts.is_bullet, 0, regular),
        level=level,
        last=last,
        last_day=last_day,
        months=months.astype(np.int64),
        funded=cash.funded,
        principal=cash.principal,
        monthly_log_yield=np.log1p(contracts.rate / 12 * periods) * MONTH_DAYS / days,
        is_bullet=contracts.is_bullet,
        still_paying=still_paying,
    )


def _booked_until(outcomes: pl.DataFrame, month: Array, by_age: Array) -> pl.DataFrame:
    """A loan whose cash is placed by its age stays on the books until the last of it."""
    last = pl.when(pl.Series(by_age)).then(pl.Series(month, dtype=pl.Int32))
    return outcomes.with_columns(
        closed=pl.when(pl.col("closed") < last).then(last).otherwise("closed"),
        stopped=pl.when(pl.col("stopped") < last).then(last).otherwise("stopped"),
        paid_to=pl.when(pl.col("paid_to").is_not_null()).then(pl.coalesce(last, "paid_to")),
        by_age=by_age,
    )


def _outcomes(accounts: Accounts, snapshots: Snapshots, count: Array, late: Array) -> pl.DataFrame:
    facts = accounts.part.facts
    status = accounts.status
    defaulted = status == DEFAULTED
    ended = pl.Series(defaulted | (status == PAID))
    now = months_of(snapshots.of_loan)
    seen = usable_from(snapshots.of_loan)

    last_payment = facts["last_payment"].fill_null(_date_after(accounts, count))
    if (bad_bullets := defaulted & accounts.contracts.is_bullet).any():  # they stop at maturity
        maturity = _date_after(accounts, accounts.contracts.periods)
        last_payment = last_payment.clip(maturity, None).zip_with(
            pl.Series(bad_bullets), last_payment
        )
    delay = np.where(defaulted, accounts.part.economics.default_delay_months, 0)
    ending = facts["closed"].fill_null(plus_months(last_payment, delay))
    if accounts.part.layout.lacks:  # the outcomes may have no dates, so none is known sooner
        ending = snapshots.of_loan
    known = usable_from(ending).clip(None, seen.top_k(1)[0])  # rule 9
    closed = pl.Series(np.minimum(months_of(ending), now))

    paid_to = np.maximum(accounts.contracts.month_after(count), now - USUAL_LAG_MONTHS)
    fee_share = facts["service_fees"] / np.maximum(accounts.paid, 1)
    return pl.select(
        status=pl.Series(STATUS.categories, dtype=STATUS)[status],
        known=pl.when(pl.Series(status != OPEN)).then(known),
        seen=seen,
        performance_count=(
            pl.when(ended).then(months_of(ending)).otherwise(now) - accounts.issued + 1
        ).cast(pl.Int32),
        funded=accounts.funded,
        stopped=pl.when(pl.Series(defaulted)).then(closed).cast(pl.Int32),
        closed=pl.when(ended).then(closed).cast(pl.Int32),
        late=late,
        paid_to=pl.when(pl.Series(accounts.is_open & (late == Late.CURRENT)))
        .then(paid_to)
        .cast(pl.Int32),
        rebuilt=True,
        fee_share=fee_share,
    )


def _recoveries(accounts: Accounts, month: pl.Series) -> pl.DataFrame:
    table = pl.DataFrame(
        {
            "cents": accounts.amount("recovered"),
            "fee": accounts.amount("recovery_fee"),
            "month": month.cast(pl.Int32),
            "assumed": accounts.status == DEFAULTED,
        }
    )
    return table.with_row_index("loan").filter((pl.col("cents") != 0) | (pl.col("fee") != 0))


def _runs(cash: _Cash) -> pl.DataFrame:
    """Two runs a loan that add up to `paid`: the instalment each month, then the remainder.

    The remainder comes `count` months after issue. A bullet's months without cash are kept, since
    they show that it missed nothing, and bear the yearly fee.
    """
    regular, level, last = cash.in_parts()
    left = balance_after(cash.funded, cash.annual_rate, level, regular)
    left = np.where(cash.is_level, left, cash.funded)
    scheduled = np.clip(np.rint(cash.funded - left), cash.principal - last, cash.principal)
    early = np.where(regular > 0, scheduled, 0).astype(np.int64)
    # The balance falls by a share of `early` that grows at the loan's rate.
    grown = np.maximum(accumulated(cash.annual_rate, regular), 1)
    monthly_rate = np.maximum(cash.annual_rate, LEAST_RATE) / 12
    repaid = (grown / np.maximum(regular, 1) - 1) / monthly_rate / grown
    mean_balance = cash.funded - early * np.clip(repaid, 0, 1)
    runs = pl.DataFrame(
        {
            "loan": _in_pairs(cash.loan, cash.loan, np.uint32),
            "month": _in_pairs(cash.issued + 1, cash.issued + cash.count, np.int16),
            "months": _in_pairs(regular, 1, np.int16),
            "cents": _in_pairs(level, last, np.int64),
            "principal": _in_pairs(early, cash.principal - early, np.int64),
            "balance": _in_pairs(mean_balance, cash.funded - early, np.float32),
        }
    )
    waiting = pl.Series(np.repeat(cash.is_bullet & (cash.count > 0), 2))
    has_cash = (pl.col("cents") != 0) | (pl.col("principal") != 0)
    return runs.filter(pl.col("months") > 0, has_cash | waiting)


def _in_pairs(first: Array, second: Array | int, kind: type) -> Array:
    """Each loan's value for its first run, and then for its second."""
    pairs: Array = np.empty((len(first), 2), kind)
    pairs[:, 0] = first
    pairs[:, 1] = second
    return pairs.ravel()
