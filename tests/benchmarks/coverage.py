"""How often an interval shown on an earlier date held the IRR that its loans finally earned."""

import os
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

import backtest
from backtest.synthetic.lending_club import SNAPSHOT, STEADY, chunks
from tests.benchmarks.harness import row

FILTERS = (
    "amount > 0",
    "grade = 'A'",
    "grade IN ('B', 'C')",
    "grade >= 'D'",
    "purpose = 'debt_consolidation'",
    "purpose = 'small_business'",
    "inq_last_6mths = 0",
    "dti > 15",
)
REAL_DATES = [date(year, month, 1) for year in range(2009, 2014) for month in (1, 7)][1:]
TAPES = 100
LOANS = 60_000
YEARLY_MOVE = 0.2  # in the log of the default rate, as on US banks' credit cards


def cases(tape, days):
    """For each date and filter: whether the interval held, and its half-width."""
    configs = [{"name": text, "selection": {"filter": text}} for text in FILTERS]
    for day in days:
        then = backtest.compare(configs, tape, overrides={"data.as_of": day}).table
        final = backtest.compare(configs, tape, overrides={"walk.end": day - timedelta(1)}).table
        yield (
            then.join(final.select("name", final="irr"), "name")
            .drop_nulls("irr_low")
            .select(
                held=pl.col("final").is_between("irr_low", "irr_high"),
                half_width=(pl.col("irr_high") - pl.col("irr_low")) / 2,
            )
        )


def show(name, tables):
    table = pl.concat(tables)
    held = table["held"]
    row(
        name,
        f"{held.sum()} of {len(held)} held ({held.mean():.1%})",
        f"median half-width {100 * table['half_width'].median():.2f} points",
    )


def cycles(rng):
    """Three waves of 4 to 12 years, scaled so that a year's mean moves by YEARLY_MOVE."""
    periods = rng.uniform(48, 144, 3)
    months = np.arange(len(STEADY))[:, None]
    waves = np.sin(2 * np.pi * (months / periods + rng.random(3))).sum(axis=1)
    move = np.sqrt((2 * (np.sinc(12 / periods) * np.sin(12 * np.pi / periods)) ** 2).sum())
    return np.exp(waves * YEARLY_MOVE / move)


def synthetic_cases(seed):
    rng = np.random.default_rng([seed, 2])
    rows = pl.concat(chunks(LOANS, seed, snapshot=SNAPSHOT + 72, economy=cycles(rng)))
    days = [date(int(year), int(rng.integers(1, 13)), 1) for year in rng.integers(2012, 2019, 2)]
    return pl.concat(cases(backtest.load(rows), days))


def main():
    if folder := os.environ.get("BACKTEST_REAL_DATA"):
        tape = backtest.load(Path(folder) / "lending-club/LoanStats3a.csv.zip")
        by_date = list(cases(tape, REAL_DATES))
        for day, table in zip(REAL_DATES, by_date, strict=True):
            show(f"LoanStats3a as of {day}", [table])
        show("LoanStats3a", by_date)
    show("Synthetic, with cycles", map(synthetic_cases, range(TAPES)))
