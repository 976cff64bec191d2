"""A synthetic servicing tape of new and seasoned auto loans, under the SEC's field names."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from backtest.money.amortisation import balance_after, instalment
from backtest.months import Array, first_day, first_days, month_of
from backtest.synthetic.borrowers import STATES

FIRST = month_of(date(2017, 1, 1))
ORIGINATOR = "SYNTHETIC LENDER"
ID = "assetNumber"
PERIOD = "reportingPeriodEndingDate"
FIRST_ID = 10_000_000
MEAN_SCORE = 690
MEAN_PAYMENT_TO_INCOME = 0.09
OLDEST_MONTHS = 30  # at purchase
MONTHLY_DEFAULT = 0.002  # for an average borrower, before age is allowed for
AGES = (0, 12, 24, 60)
DEFAULTS_BY_AGE = (0.3, 1.5, 1.2, 0.5)
MONTHLY_PREPAYMENT = 0.013
MONTHLY_SLIP = 0.01  # the chance that an average borrower misses one payment, and makes it up
MONTHS_TO_RECOVERY = 3
RECOVERY_SHARES = (0.2, 0.6)
DAYS_IN_A_MONTH = 30
PAID_CODE, CHARGED_OFF_CODE = 1, 4


@dataclass(frozen=True, kw_only=True)
class Pool:
    """What a tape is made to show. A yearly `cpr` or `cdr` holds for every loan and month.

    By the standard formulas, a month's defaults are a share of the opening performing balance, and
    its prepayments a share of that balance after scheduled principal. Without a `cdr`, defaults
    follow each loan's age and features, and some sound borrowers fall a month behind.
    """

    months: int = 60
    buying_months: int = 36  # loans join in each of the first so many
    seasoned_share: float = 0.5
    cpr: float | None = None
    cdr: float | None = None
    months_to_charge_off: int = 5  # from the last payment; at 1, no loan is ever late


USUAL = Pool()


def rows(loans: int, seed: int = 0, pool: Pool = USUAL) -> pl.DataFrame:
    """The whole tape, by loan and then by month."""
    return pl.concat(months(loans, seed, pool)).sort(ID, maintain_order=True)


def write(path: Path, loans: int, seed: int, pool: Pool = USUAL) -> None:
    """One long file if the path ends in `.csv`, and otherwise a folder with a file a month."""
    if path.suffix == ".csv":
        path.parent.mkdir(parents=True, exist_ok=True)
        rows(loans, seed, pool).write_csv(path)
        return
    path.mkdir(parents=True, exist_ok=True)
    for old in filter(is_synthetic, path.glob("synthetic_????-??.csv")):
        old.unlink()
    for month, frame in enumerate(months(loans, seed, pool), FIRST):
        if len(frame):
            frame.write_csv(path / f"synthetic_{first_day(month):%Y-%m}.csv")


def is_synthetic(path: Path) -> bool:
    """Whether `write` made this file."""
    with path.open("rb") as file:
        top = file.read(2000)
    return top.startswith(ID.encode()) and ORIGINATOR.encode() in top


def months(loans: int, seed: int = 0, pool: Pool = USUAL) -> Iterator[pl.DataFrame]:
    """Each month's rows. A loan has none after it ends, but for the month of a recovery."""
    rng = np.random.default_rng([seed, 3])
    joins = FIRST + rng.integers(0, pool.buying_months, loans)
    seasoned = rng.random(loans) < pool.seasoned_share
    originated = joins - 1 - np.where(seasoned, rng.integers(1, OLDEST_MONTHS + 1, loans), 0)
    listings, risk = _listings(rng, originated)
    amount = listings["originalLoanAmount"].to_numpy()
    rate = listings["originalInterestRatePercentage"].to_numpy()
    term = listings["originalLoanTerm"].to_numpy()
    level = instalment(amount, rate, term).round(2)
    owed = balance_after(amount, rate, level, joins - 1 - originated).round(2)
    recovery_share = rng.uniform(*RECOVERY_SHARES, loans)
    behind = np.zeros(loans, np.int64)
    stopped = np.zeros(loans, bool)
    lost = np.zeros(loans)
    recovered_in = np.zeros(loans, np.int64)
    for month in range(FIRST, FIRST + pool.months):
        age = month - originated
        live = (joins <= month) & (owed > 0)
        performing = live & ~stopped
        stops, prepays, slips = _events(rng, pool, age, risk)
        stopped |= performing & stops
        pays = live & ~stopped & (prepays | ~slips | (behind > 0))
        interest = np.where(pays, owed * rate / 12 * (behind + 1), 0).round(2)
        scheduled = np.minimum(level * (behind + 1) - interest, owed)
        principal = np.where(pays, np.where(prepays | (age >= term), owed, scheduled), 0).round(2)
        behind = np.where(live & ~pays, behind + 1, 0)
        written_off = stopped & (behind >= pool.months_to_charge_off)
        charged_off = np.where(written_off, owed, 0)
        closing = (owed - principal - charged_off).round(2)
        lost += charged_off
        recovered_in[written_off] = month + MONTHS_TO_RECOVERY
        recovers = recovered_in == month
        code = pl.Series(np.where(lost > 0, CHARGED_OFF_CODE, PAID_CODE))
        figures = {
            PERIOD: pl.lit(f"{first_day(month + 1) - timedelta(1):%m-%d-%Y}"),
            "reportingPeriodBeginningLoanBalanceAmount": owed,
            "reportingPeriodActualEndBalanceAmount": closing,
            "actualPrincipalCollectedAmount": principal,
            "totalActualAmountPaid": (principal + interest).round(2),
            "recoveredAmount": np.where(recovers, lost * recovery_share, 0).round(2),
            "chargedoffPrincipalAmount": charged_off,
            "currentDelinquencyStatus": behind * DAYS_IN_A_MONTH,
            "zeroBalanceCode": pl.when(pl.Series(closing == 0)).then(code),
        }
        yield listings.with_columns(**figures).filter(live | recovers)
        owed = closing


def _events(
    rng: np.random.Generator, pool: Pool, age: Array, risk: Array
) -> tuple[Array, Array, Array]:
    """Which loans would stop paying for good this month, repay in full, or miss one payment."""
    prepayment = MONTHLY_PREPAYMENT if pool.cpr is None else _monthly(pool.cpr)
    if pool.cdr is None:
        default = MONTHLY_DEFAULT * np.interp(age, AGES, DEFAULTS_BY_AGE) * risk
        slip = MONTHLY_SLIP * risk
    else:
        default = np.full(len(age), _monthly(pool.cdr))
        slip = np.zeros(len(age))
    draw = rng.random(len(age))
    stops = draw < default
    return stops, ~stops & (draw < default + prepayment), rng.random(len(age)) < slip


def _monthly(yearly: float) -> float:
    return float(1 - (1 - yearly) ** (1 / 12))


def _listings(rng: np.random.Generator, originated: Array) -> tuple[pl.DataFrame, Array]:
    """The origination fields, and each loan's relative hazard. Rates price only the score."""
    n = len(originated)
    score = np.clip(rng.normal(MEAN_SCORE, 60, n), 480, 850).astype(int)
    payment_to_income = np.clip(rng.normal(MEAN_PAYMENT_TO_INCOME, 0.035, n), 0.01, 0.25)
    amount = np.exp(rng.normal(9.9, 0.4, n)).round(2)
    loan_to_value = rng.uniform(0.7, 1.3, n)
    is_used = rng.random(n) < 0.6
    has_co_obligor = rng.random(n) < 0.3
    rate = np.clip(0.08 + (MEAN_SCORE - score) / 2500 + rng.normal(0, 0.01, n), 0.01, 0.25)
    log_risk = (
        (MEAN_SCORE - score) / 80
        + (payment_to_income - MEAN_PAYMENT_TO_INCOME) / 0.08
        + (loan_to_value - 1)
        + np.where(is_used, 0.1, -0.15)
        + np.where(has_co_obligor, -0.3, 0.1)
    )
    listings = pl.DataFrame(
        {
            ID: FIRST_ID + np.arange(n),
            "originatorName": pl.repeat(ORIGINATOR, n, eager=True),
            "originationDate": first_days(originated).dt.strftime("%m/%Y"),
            "originalLoanAmount": amount,
            "originalLoanTerm": rng.choice([48, 60, 72], n),
            "originalInterestRatePercentage": rate.round(4),
            "obligorCreditScore": score,
            "paymentToIncomePercentage": payment_to_income.round(4),
            "coObligorIndicator": has_co_obligor,
            "obligorGeographicLocation": pl.Series(STATES).gather(
                rng.integers(len(STATES), size=n)
            ),
            "vehicleNewUsedCode": np.where(is_used, 2, 1),
            "vehicleValueAmount": (amount / loan_to_value).astype(int),
        }
    )
    return listings, np.exp(log_risk)
