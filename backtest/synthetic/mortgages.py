"""Synthetic mortgages of 2004 to 2012 with a crisis in them, before any agency lays them out."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl

from backtest.money.amortisation import balance_after, instalment
from backtest.months import Array, month_of
from backtest.synthetic.borrowers import STATES

FIRST_YEAR = 2004
FIRST = month_of(date(FIRST_YEAR, 1, 1))
QUARTERS = 36
CRISIS = month_of(date(2009, 6, 1))
SNAPSHOT = month_of(date(2016, 12, 1))
SELLER = "SYNTHETIC LENDER"
CHUNK = 10_000
MEAN_SCORE = 735
MEAN_LTV = 72
MEAN_DTI = 35
INSURED_ABOVE_LTV = 80
MONTHLY_PREPAYMENT = 0.016
MONTHLY_SLIP = 0.004  # the chance that a typical borrower begins a spell of missed payments
SLIPS_ON = 0.4  # the chance that such a spell lasts another month, outside the crisis
LONGEST_SLIP_MONTHS = 9
CRISIS_MONTHS = 16  # from its worst to about a third of that
FORECLOSURE_COST = 0.04  # of the balance


@dataclass(frozen=True)
class Chunk:
    """Some of a quarter's loans, and their months. `loan` in `months` is a row of `loans`."""

    quarter: str  # as 2004Q1
    first: int  # how many of the quarter's loans came before these
    loans: pl.DataFrame
    months: pl.DataFrame


def chunks(count: int, seed: int, crisis: bool) -> Iterator[Chunk]:
    """So many mortgages, a quarter after another."""
    rng = np.random.default_rng([seed, 2])
    ids = 100_000_000_000 + np.cumsum(rng.integers(1, 9999, count))  # rising, with gaps
    for quarter, own in enumerate(np.array_split(ids, QUARTERS)[:count]):
        name = f"{FIRST_YEAR + quarter // 4}Q{quarter % 4 + 1}"
        for first in range(0, len(own), CHUNK):
            loans = _acquisitions(rng, own[first : first + CHUNK], FIRST + 3 * quarter)
            yield Chunk(name, first, loans, _months(rng, loans, crisis))


def _acquisitions(rng: np.random.Generator, ids: Array, first_month: int) -> pl.DataFrame:
    """A quarter's loans. Each figure is drawn about a typical value, within its usual limits."""
    n = len(ids)

    def any_of(*words: str) -> pl.Series:
        return pl.Series(words).gather(rng.integers(len(words), size=n))

    bought = first_month + rng.integers(0, 3, n)
    score = np.clip(rng.normal(MEAN_SCORE, 52, n), 550, 830).astype(int)
    ltv = np.clip(rng.normal(MEAN_LTV, 15, n), 20, 97).astype(int)
    # Rates in percent rise until the crisis nears, then fall. A loan's is in eighths of a point.
    market = np.interp(bought, [FIRST, CRISIS - 18, CRISIS + 42], [5.7, 6.4, 3.7])
    return pl.DataFrame(
        {
            "id": ids,
            "bought": bought,
            "channel": any_of("R", "R", "B", "C"),
            "rate": np.rint((market + (MEAN_SCORE - score) / 300 + rng.normal(0, 0.2, n)) * 8) / 8,
            "amount": (np.exp(rng.normal(12.1, 0.45, n)) // 1000 * 1000).astype(int),
            "term": np.where(rng.random(n) < 0.2, 180, 360),
            "origination": bought - 1,
            "first_payment": bought + 1,
            "ltv": ltv,
            "cltv": np.where(rng.random(n) < 0.1, ltv + 10, ltv),  # a few have a second lien
            "borrowers": rng.integers(1, 3, n),
            "dti": np.clip(rng.normal(MEAN_DTI, 11, n), 5, 64).astype(int),
            "credit_score": score,
            "first_time_buyer": any_of("N", "N", "N", "Y"),
            "purpose": any_of("P", "C", "R"),
            "property_type": any_of("SF", "SF", "SF", "PU", "CO"),
            "occupancy": any_of(*"PPPPPPSI"),
            "state": any_of(*STATES),
            "zip3": any_of(*(f"{area:03}" for area in range(10, 999))),
        }
    ).with_columns(
        seller=pl.lit(SELLER),
        units=1,
        product=pl.lit("FRM"),
        relocation=pl.lit("N"),
        mi_percent=pl.when(pl.col("ltv") > INSURED_ABOVE_LTV).then(25),
    )


def _months(rng: np.random.Generator, loans: pl.DataFrame, crisis: bool) -> pl.DataFrame:
    """Each loan's monthly rows. A bad loan's last has its sale, even one after the snapshot."""
    n = len(loans)
    bought = loans["bought"].to_numpy()
    rate = loans["rate"].to_numpy()
    amount = loans["amount"].to_numpy()
    term = loans["term"].to_numpy()
    # The log relative hazard of default. Purpose "C" is a cash-out refinance.
    risk = loans.select(
        (MEAN_SCORE - pl.col("credit_score")) / 60
        + (pl.col("ltv") - MEAN_LTV) / 25
        + (pl.col("dti") - MEAN_DTI) / 35
        + pl.when(pl.col("purpose") == "C").then(0.4).otherwise(0.0)
        - 0.4 * (pl.col("borrowers") - 1)
    ).to_numpy()[:, 0]
    age = np.arange(1, SNAPSHOT - FIRST + 2)[:, None]
    # The monthly hazard climbs through the first year, and is seven times as high in the crisis.
    times = 1 + 6 * _hardship(bought + age, crisis)
    stop = np.cumsum(0.00025 * np.minimum(age / 12, 1) * times * np.exp(risk), axis=0)
    stops_at = (stop < rng.exponential(size=n)).sum(axis=0)
    leaves_at = np.minimum(1 + rng.geometric(MONTHLY_PREPAYMENT, n), term)
    bad = stops_at < leaves_at
    # A bad loan ends in a foreclosure or a short sale (09, 03) after 8 to 17 months, and is
    # settled up to 14 months later. Any other is prepaid or, rarely, repurchased (01, 06).
    ends_at = np.where(bad, stops_at + rng.integers(8, 18, n), leaves_at)
    code = np.where(bad, rng.choice(["09", "03"], n), rng.choice(["01", "06"], n, p=[0.99, 0.01]))
    sold = bought + ends_at + rng.integers(2, 15, n)
    count = np.minimum(ends_at, SNAPSHOT - bought) + 1

    loan = np.repeat(np.arange(n), count)
    age = np.arange(len(loan)) - np.repeat(np.cumsum(count) - count, count)
    (aside,) = rng.spawn(1)  # so that the crisis changes no later draw
    made = age - _slips(aside, age, risk[loan], _hardship(bought[loan] + age, crisis))
    # A bad loan pays nothing more after it stops, even if it was already behind.
    stop_row = np.arange(len(loan)) - np.maximum(age - stops_at[loan], 0)
    made = made[stop_row]
    level = instalment(amount, rate / 100, term)
    owed = balance_after(amount[loan], rate[loan] / 100, level[loan], made).round(2)
    final = pl.Series(age == ends_at[loan])
    lost = final & pl.Series(bad[loan])
    severity = rng.uniform(0.05, 0.55, n)[loan]  # the share of the balance that a sale loses
    return pl.DataFrame({"loan": loan, "period": bought[loan] + age, "age": age}).with_columns(
        current_rate=rate[loan],
        owed=owed,
        months_late=age - made,
        code=pl.when(final).then(pl.Series(code).gather(loan)),
        last_paid=pl.when(lost).then(bought[loan] + made),
        sold=pl.when(lost).then(sold[loan]),
        costs=pl.when(lost).then((FORECLOSURE_COST * owed).round(2)),
        proceeds=pl.when(lost).then(((1 - severity) * owed).round(2)),
    )


def _hardship(month: Array, crisis: bool) -> Array:
    """From 0 in calm months to 1 at the worst of the crisis."""
    if not crisis:
        return np.zeros(month.shape)
    hardship: Array = np.exp(-(((month - CRISIS) / CRISIS_MONTHS) ** 2))
    return hardship


def _slips(rng: np.random.Generator, age: Array, risk: Array, hardship: Array) -> Array:
    """Each row's months late, in spells that end when the borrower catches up all at once.

    Weak borrowers slip more often. In the crisis spells are three times as common, and longer.
    """
    chance = MONTHLY_SLIP * np.exp(risk / 2) * (1 + 2 * hardship)
    begins = np.flatnonzero((rng.random(len(age)) < chance) & (age > 0))
    months = rng.geometric(1 - SLIPS_ON * (1 + hardship[begins] / 2))
    missed = np.zeros(len(age), bool)
    for later in range(LONGEST_SLIP_MONTHS):
        at = begins[months > later] + later
        at = at[at < len(age)]
        missed[at[age[at] > later]] = True  # a spell does not run on into the next loan
    row = np.arange(len(age))
    last_current = np.maximum.accumulate(np.where(missed, 0, row))
    late: Array = row - last_current
    return late
