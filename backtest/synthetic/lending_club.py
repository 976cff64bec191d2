"""A synthetic Lending Club download: loans live out known hazards, seen from spring 2019."""

from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from backtest.money.amortisation import balance_after, instalment
from backtest.months import Array, first_days, month_of
from backtest.publishers.lending_club import columns as layout
from backtest.synthetic import borrowers

TITLE = "Notes offered by Prospectus (synthetic loans, made by loan-backtest)"
FIRST = month_of(date(2007, 6, 1))
LAST = month_of(date(2018, 12, 1))
SNAPSHOT = LAST + 3
# Thousands of loans a year from 2007 to 2018, roughly as the platform grew.
GROWTH = (1, 2.4, 5.3, 12.5, 22, 53, 135, 236, 421, 434, 444, 495)
CHUNK = 50_000
SHORT_TERM = 36
LONG_TERM = 60
STEADY = np.ones(LAST - FIRST + LONG_TERM + 1)  # an economy with no cycle
LONG_TERMS_FROM = month_of(date(2010, 5, 1))
SURELY_LONG_DOLLARS = 50_000  # the chance of a long term is the amount's share of this
SUB_GRADES_PER_GRADE = len(layout.SUB_GRADES) // len(layout.GRADES)
DAYS_IN_EVERY_MONTH = 28
FICO_DROP = 150  # points, once a borrower stops paying
CHARGED_OFF_AT_MISSED = 5  # monthly payments
RECOVERED_AT_MISSED = 11
MEAN_RECOVERY = 0.1  # of the principal owed
COLLECTION_FEE = 0.17  # of a recovery


class Cycle(NamedTuple):
    """Multiples for each calendar month from FIRST."""

    defaults: Array
    prepayments: Array
    recoveries: Array


def write(path: Path, loans: int, seed: int, daily: bool) -> None:
    """Write the raw download: a title, every field in quotes, and the totals at the end."""
    path.parent.mkdir(parents=True, exist_ok=True)
    funded = 0
    with path.open("wb") as file:
        file.write(f"{TITLE}\n".encode())
        for chunk in chunks(loans, seed, daily):
            rows = chunk.select(layout.FULL_WIDTH)
            rows.write_csv(file, include_header=not funded, quote_style="always")
            funded += int(rows["funded_amnt"].sum())
        file.write(f"\n\nTotal amount funded in policy code 1: {funded}\n".encode())


def chunks(
    loans: int,
    seed: int,
    daily: bool = False,
    snapshot: int = SNAPSHOT,
    economy: Array = STEADY,
    prepayments: Array = STEADY,
    recoveries: Array = STEADY,
) -> Iterator[pl.DataFrame]:
    """The file's rows, with each loan's real chance of default as `true_p_default`.

    `economy` multiplies every loan's chance of stopping in each calendar month from FIRST.
    `prepayments` does the same for its chance of paying off, and `recoveries` for what comes back.
    """
    rng = np.random.default_rng([seed, 0])
    months = np.arange(FIRST, LAST + 1)
    midyears = month_of(date(2007, 7, 1)) + 12 * np.arange(len(GROWTH))
    volume = np.exp(np.interp(months, midyears, np.log(GROWTH)))
    issued = np.repeat(months, rng.multinomial(loans, volume / volume.sum()))
    ids = 100_000 + np.cumsum(rng.integers(1, 60, loans))  # rising, with gaps
    cycle = Cycle(economy, prepayments, recoveries)
    for start in range(0, loans, CHUNK):
        chunk = slice(start, start + CHUNK)
        yield _rows(rng, ids[chunk], issued[chunk], seed, daily, snapshot, cycle)


def _rows(
    rng: np.random.Generator,
    ids: Array,
    month: Array,
    seed: int,
    daily: bool,
    snapshot: int,
    economy: Cycle,
) -> pl.DataFrame:
    n = len(ids)
    people = borrowers.draw(rng, month, seed)
    amount = np.asarray(people.columns["loan_amnt"])
    long_term = (month >= LONG_TERMS_FROM) & (rng.random(n) < amount / SURELY_LONG_DOLLARS)
    term = np.where(long_term, LONG_TERM, SHORT_TERM)
    # The lender's view sets the sub-grade, which is three steps worse for a long term.
    step = 9 + 11.5 * people.lender_view + np.where(long_term, 3, 0)
    step = np.clip(step, 0, len(layout.SUB_GRADES) - 1).astype(int)
    # In percent: a base, so much for each step, and a repricing every six months.
    rate = np.round(6.2 + 0.66 * step + 0.5 * np.sin(month // 6), 2)
    cycle = 0.07 * np.sin(month / 14)  # credit quality drifts between vintages
    log_risk = people.log_risk + cycle + np.where(long_term, 0.1, 0)
    ahead = month - FIRST + 1 + np.arange(LONG_TERM)[:, None]
    risk = np.exp(log_risk) * economy.defaults[ahead]
    made, stops, p_default = _lives(rng, risk, economy.prepayments[ahead], step, term)
    recovery = economy.recoveries.take(month - FIRST + made + RECOVERED_AT_MISSED, mode="clip")
    fico_drop = pl.Series(np.where(stops, FICO_DROP, 0))
    day = rng.integers(0, DAYS_IN_EVERY_MONTH, n)  # always drawn, so that the loans are the same
    if not daily:
        day[:] = 0

    def spelled(months: Array) -> pl.Series:
        days = (first_days(months).to_physical() + day).cast(pl.Date)
        distinct = days.unique()
        return days.replace_strict(distinct, distinct.dt.strftime("%Y-%m-%d" if daily else "%b-%Y"))

    cash, paid_months = _cash(
        rng, amount, rate / 100, term, made, stops, snapshot - month, recovery
    )
    frame = pl.DataFrame(people.columns | cash).with_columns(
        id=ids,
        funded_amnt=amount,
        funded_amnt_inv=amount,
        term=pl.format(" {} months", pl.Series(term)),
        int_rate=pl.format(" {}%", pl.Series(rate)),
        revol_util=pl.format("{}%", "revol_util"),
        grade=pl.Series(layout.GRADES).gather(step // SUB_GRADES_PER_GRADE),
        sub_grade=pl.Series(layout.SUB_GRADES).gather(step),
        issue_d=spelled(month),
        earliest_cr_line=spelled(np.asarray(people.columns["earliest_cr_line"])),
        last_pymnt_d=pl.when(pl.Series(paid_months > 0)).then(spelled(month + paid_months)),
        last_credit_pull_d=spelled(np.full(n, snapshot)),
        out_prncp_inv="out_prncp",
        total_pymnt_inv="total_pymnt",
        last_fico_range_high=pl.col("fico_range_high") - fico_drop,
        last_fico_range_low=pl.col("fico_range_low") - fico_drop,
        url=pl.format("https://example.com/synthetic/loan?id={}", pl.Series(ids)),
        policy_code=1,
        pymnt_plan=pl.lit("n"),
        hardship_flag=pl.lit("N"),
        debt_settlement_flag=pl.lit("N"),
        disbursement_method=pl.lit("Cash"),
        true_p_default=p_default,
    )
    empty = [name for name in layout.FULL_WIDTH if name not in frame.columns]
    return frame.with_columns(pl.lit(None, pl.String).alias(name) for name in empty)


def _lives(
    rng: np.random.Generator, risk: Array, haste: Array, step: Array, term: Array
) -> tuple[Array, Array, Array]:
    """Payments made, whether the borrower then stopped paying, and the true chance of that.

    `risk` scales the chance of stopping and `haste` that of prepaying, in each month of age.
    """
    age = np.arange(LONG_TERM)[:, None]
    # The monthly chance of stopping climbs through the first year, then slowly fades.
    stop = 0.0058 * (1 - np.exp(-(age + 1) / 5)) * np.exp(-age / 90) * risk
    stop[age >= term] = 0
    # That of prepaying climbs for 30 months, and is higher for dear loans and short ones.
    prepay = (0.007 + 0.0005 * np.minimum(age, 30)) * np.exp(0.01 * (step - 10)) * SHORT_TERM / term
    prepay = np.where(age >= term - 1, 1, prepay * haste)
    alive = np.cumprod((1 - stop) * (1 - prepay), axis=0)
    p_default = stop[0] + (alive[:-1] * stop[1:]).sum(axis=0)
    end = (alive > rng.random(len(term))).sum(axis=0)
    stop = stop[end, np.arange(len(end))]
    prepay = prepay[end, np.arange(len(end))]
    stops = rng.random(len(term)) < stop / (stop + (1 - stop) * prepay)
    return np.where(stops, end, end + 1), stops, p_default


def _cash(
    rng: np.random.Generator,
    amount: Array,
    rate: Array,
    term: Array,
    made: Array,
    stops: Array,
    age: Array,
    recovery: Array,
) -> tuple[dict[str, Array], Array]:
    """The status and totals that the snapshot shows, and the payments made by then."""
    paid_months = np.minimum(made, age)
    payment = np.ceil(instalment(amount, rate, term) * 100) / 100
    owed = balance_after(amount, rate, payment, paid_months).round(2)
    repaid = ~stops & (made <= age)
    missed = np.where(stops, age - paid_months, 0)
    charged_off = missed >= CHARGED_OFF_AT_MISSED
    before_last = balance_after(amount, rate, payment, np.maximum(paid_months - 1, 0))
    payoff = before_last * (1 + rate / 12)
    last = np.select([repaid, paid_months > 0], [payoff, payment], 0).round(2)
    total = payment * np.maximum(paid_months - 1, 0) + last
    principal = np.where(repaid, amount, amount - owed)
    recovered_share = np.minimum(rng.exponential(MEAN_RECOVERY, len(age)) * recovery, 1)
    recovered = np.where(missed >= RECOVERED_AT_MISSED, owed * recovered_share, 0).round(2)
    statuses = {
        "Charged Off": charged_off,
        "Late (31-120 days)": missed > 1,
        "Late (16-30 days)": missed == 1,
        "Fully Paid": repaid,
    }
    columns = {
        "installment": payment,
        "loan_status": np.select(list(statuses.values()), list(statuses), "Current"),
        "out_prncp": np.where(repaid | charged_off, 0, owed),
        "total_pymnt": (total + recovered).round(2),
        "total_rec_prncp": principal.round(2),
        "total_rec_int": (total - principal).round(2),
        "total_rec_late_fee": np.zeros(len(age), int),
        "recoveries": recovered,
        "collection_recovery_fee": (COLLECTION_FEE * recovered).round(2),
        "last_pymnt_amnt": last,
    }
    return columns, paid_months
