"""Outcomes and monthly cash for loans that have only a status, a date or two and cash totals."""

from dataclasses import dataclass, fields

import numpy as np
import polars as pl

from backtest.money.amortisation import accumulated, balance_after
from backtest.months import Array, months_of
from backtest.tape.accounts import Accounts
from backtest.tape.core import DEFAULTED, OPEN, PAID, STATUS, Late, Tape, lateness
from backtest.tape.dating import plus_months, usable_from
from backtest.tape.snapshots import USUAL_LAG_MONTHS, Snapshots
from backtest.workers import in_threads

SLICE_LOANS = 50_000
LEAST_RATE = 1e-6  # keeps a division by the rate finite on interest-free loans


@dataclass(frozen=True)
class _Cash:
    """What each loan's runs of payments are made from. Amounts are cents."""

    loan: Array
    issued: Array
    count: Array  # months from issue to the last payment
    instalment: Array
    paid: Array
    principal: Array
    funded: Array
    annual_rate: Array

    def take(self, which: slice) -> "_Cash":
        return _Cash(*(getattr(self, field.name)[which] for field in fields(self)))


def from_totals(accounts: Accounts, snapshots: Snapshots) -> Tape:
    """The tape, with each loan's cash rebuilt from its totals."""
    now = months_of(snapshots.of_loan)
    late = _lateness(accounts, now)
    count = _payments_made(accounts, now, late)
    outcomes = _outcomes(accounts, snapshots, count, late)
    cash = _Cash(
        loan=np.arange(len(count)),
        issued=accounts.issued,
        count=count,
        instalment=accounts.instalment,
        paid=accounts.paid,
        principal=_principal(accounts, count),
        funded=accounts.funded,
        annual_rate=accounts.annual_rate,
    )
    starts = range(0, len(count), SLICE_LOANS)
    runs = in_threads(_runs, (cash.take(slice(start, start + SLICE_LOANS)) for start in starts))
    part = accounts.part
    return Tape(
        listings=part.listings,
        outcomes=outcomes,
        payments=pl.concat(runs, rechunk=True),
        recoveries=_recoveries(accounts, outcomes["closed"].fill_null(pl.Series(now))),
        layout=part.layout,
        economics=part.economics,
        snapshot=snapshots.newest,
        set_aside=part.set_aside,
        notes=(*part.notes, *snapshots.notes),
    )


def _lateness(accounts: Accounts, now: Array) -> Array:
    """As the file says, or worse where the loan's own payments show it."""
    behind = accounts.months_behind(now)
    missed = np.where(behind > USUAL_LAG_MONTHS, behind - 1, 0)
    late = np.maximum(accounts.part.facts["late"].to_numpy(), lateness(missed))
    deferred = accounts.part.facts["deferred"].to_numpy() & accounts.is_open
    return np.where(deferred, np.maximum(late, Late.DAYS_16_30), late).astype(np.int8)


def _payments_made(accounts: Accounts, now: Array, late: Array) -> Array:
    """Months from issue to the last payment. Without its date, as far as the loan's cash goes."""
    closed = months_of(accounts.part.facts["closed"])
    until = np.where(accounts.stated("closed"), closed, now) - accounts.issued
    begun = -(-accounts.paid // accounts.instalment)
    current = accounts.is_open & (late == Late.CURRENT)
    covered = np.where(current, np.maximum(accounts.instalments_covered, begun > 0), begun)
    paid_to_the_end = ~accounts.is_open & (accounts.status != DEFAULTED) & (begun > 0)
    guess = np.where(paid_to_the_end, until, np.clip(covered, 0, until))
    return np.where(accounts.stated("last_payment"), accounts.last_paid - accounts.issued, guess)


def _principal(accounts: Accounts, count: Array) -> Array:
    """The principal repaid: as stated, or else as equal payments would have repaid it."""
    funded = accounts.funded
    monthly = accounts.paid / np.maximum(count, 1)
    left = np.rint(balance_after(funded, accounts.annual_rate, monthly, count))
    principal = np.where(accounts.stated("principal"), accounts.amount("principal"), funded - left)
    return np.where(accounts.status == PAID, funded, np.clip(principal, 0, funded)).astype(np.int64)


def _outcomes(accounts: Accounts, snapshots: Snapshots, count: Array, late: Array) -> pl.DataFrame:
    facts = accounts.part.facts
    status = accounts.status
    defaulted = status == DEFAULTED
    ended = pl.Series(defaulted | (status == PAID))
    now = months_of(snapshots.of_loan)
    seen = usable_from(snapshots.of_loan)

    last_payment = plus_months(accounts.part.listings["issued"], count)
    last_payment = facts["last_payment"].fill_null(last_payment)
    delay = np.where(defaulted, accounts.part.economics.default_delay_months, 0)
    ending = facts["closed"].fill_null(plus_months(last_payment, delay))
    if accounts.part.layout.lacks:  # the outcomes may have no dates, so none is known sooner
        ending = snapshots.of_loan
    known = usable_from(ending).clip(None, seen.top_k(1)[0])  # rule 9
    closed = pl.Series(np.minimum(months_of(ending), now))

    paid_to = np.maximum(accounts.issued + count, now - USUAL_LAG_MONTHS)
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

    The remainder comes `count` months after issue. Where the total is too small for the
    instalments before it, it is spread evenly instead.
    """
    regular = np.maximum(cash.count - 1, 0)
    evenly = cash.paid // np.maximum(cash.count, 1)
    level = np.where(cash.paid > cash.instalment * regular, cash.instalment, evenly)
    last = cash.paid - level * regular
    left = balance_after(cash.funded, cash.annual_rate, level, regular)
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
    return runs.filter(pl.col("months") > 0, (pl.col("cents") != 0) | (pl.col("principal") != 0))


def _in_pairs(first: Array, second: Array | int, kind: type) -> Array:
    """Each loan's value for its first run, and then for its second."""
    pairs: Array = np.empty((len(first), 2), kind)
    pairs[:, 0] = first
    pairs[:, 1] = second
    return pairs.ravel()
