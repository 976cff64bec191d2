"""The size of the default recession, how near a priced shock is to a real one, and the time taken.

`python -m tests.benchmarks.scenarios size accuracy speed` runs any of the three.
"""

import os
import sys
import time
from dataclasses import replace
from datetime import date
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl

import backtest
from backtest.config.scenarios import Valuation
from backtest.months import month_of
from backtest.portfolio import yardsticks
from backtest.portfolio.book import Book
from backtest.portfolio.pricing import price
from backtest.results.financing_summary import summarise_financing
from backtest.results.purchase_summary import summarise_purchase
from backtest.results.scenarios_summary import summarise_scenarios
from backtest.synthetic import borrowers, lending_club
from tests.benchmarks.harness import LARGE, SEED, row, synthetic

PERIODS = [(2008, 2009), (2008, 2008), (2009, 2009), (2010, 2010)]
LATER_YEARS = (2011, 2014)
AGE_BAND_MONTHS = 6
SHOCKED_LOANS = 300_000
EQUAL_LOG_RISK = 0.6
LONG_AFTER = lending_club.SNAPSHOT + 72  # every loan has ended, and every recovery has come
SHOCKS = [
    {"defaults": 2, "start": date(2016, 1, 1), "months": 24},
    {"defaults": 3, "start": date(2018, 1, 1), "months": 12},
    {"defaults": 0.5, "start": date(2016, 1, 1), "months": 24},
    {"prepayments": 2, "start": date(2016, 1, 1), "months": 24},
    {"prepayments": 0.5, "start": date(2016, 1, 1), "months": 24},
    {"defaults": 2, "prepayments": 0.5, "recoveries": 0.5, "start": date(2017, 1, 1), "months": 24},
    {"defaults": 2, "start": date(2007, 6, 1), "months": 240},
    {"defaults": 0, "start": date(2007, 6, 1), "months": 240},
]
FIVE = [
    {"name": "worst year", "defaults": 3, "months": 12},
    {"name": "from now", "defaults": 2, "recoveries": 0.5, "start": "2019-04", "months": 18},
    {"name": "refinancing", "prepayments": 2, "months": 24},
    {"name": "rates", "cdr": [[1, 0.02], [12, 0.1]], "cpr": 0.2, "severity": 0.9},
    {"name": "loss", "cumulative_net_loss": 0.1, "loss_timing": [0.4, 0.4, 0.2]},
]


def loan_months(book):
    """A row for each month in which a 36-month loan was paying. Longer ones began in 2010."""
    conduct = book.conduct
    defaulted = ~book.is_open & (book.unpaid > 0)
    recoveries = book.tape.recoveries
    loans = pl.DataFrame(
        {
            "grade": book.grade.of_loan,
            "issued": book.issued + book.origin,
            "life": np.where(defaulted, conduct.missed_from, conduct.last_paid) - book.issued,
            "defaulted": defaulted,
            "prepaid": conduct.prepaid > 0,
            "lost": book.unpaid,
            "recovered": np.bincount(
                recoveries["loan"], recoveries["cents"] - recoveries["fee"], len(book.tape)
            ),
        }
    ).filter(book.tape.terms.term_months == 36, pl.col("life") > 0)
    months = loans.with_columns(age=pl.int_ranges(1, pl.col("life") + 1)).explode("age")
    ends = pl.col("age") == pl.col("life")
    return months.filter(pl.col("age") <= 36).with_columns(
        pl.col("defaulted", "prepaid") & ends,
        year=1970 + (pl.col("issued") + pl.col("age")) // 12,
        band=(pl.col("age") - 1) // AGE_BAND_MONTHS,
    )


def size():
    """Events in a period, over those that the later years' rates by grade and age would give."""
    path = Path(os.environ["BACKTEST_REAL_DATA"]) / "lending-club/LoanStats3a.csv.zip"
    months = loan_months(Book.of(backtest.load(path), None, Valuation()))
    later = months.filter(pl.col("year").is_between(*LATER_YEARS))
    usual = later.group_by("grade", "band").agg(
        usual_defaulted=pl.col("defaulted").mean(), usual_prepaid=pl.col("prepaid").mean()
    )
    row("Years", "Defaults", "Multiple", "Payoffs", "Multiple", "Recovered")
    for years in [*PERIODS, LATER_YEARS]:
        own = months.filter(pl.col("year").is_between(*years)).join(usual, ["grade", "band"])
        cells = []
        for event in ("defaulted", "prepaid"):
            cells += [own[event].sum(), f"{own[event].sum() / own[f'usual_{event}'].sum():.2f}"]
        bad = own.filter("defaulted")
        row(years, *cells, f"{bad['recovered'].sum() / bad['lost'].sum():.1%}")


def generated(loans, shock=None, seed=SEED):
    """A synthetic tape whose loans have all ended, with the shock built into their lives."""
    shock = shock or {"start": date(2000, 1, 1), "months": 0}
    since = np.arange(len(lending_club.STEADY)) + lending_club.FIRST - month_of(shock["start"])
    within = (since >= 0) & (since < shock["months"])
    keys = ("defaults", "prepayments", "recoveries")
    multiples = [np.where(within, shock.get(key, 1), 1) for key in keys]
    chunks = lending_club.chunks(loans, seed, False, LONG_AFTER, *multiples)
    return backtest.load(pl.concat(chunks).drop("true_p_default"))


def accuracy():
    _compare(SHOCKS)
    print("With every borrower as risky as the next:")
    draw = borrowers.draw

    def alike(rng, month, seed):
        return replace(draw(rng, month, seed), log_risk=np.full(len(month), EQUAL_LOG_RISK))

    with patch.object(borrowers, "draw", alike):
        _compare([SHOCKS[1], SHOCKS[6]])


def _compare(shocks):
    named = [{"name": str(place), **shock} for place, shock in enumerate(shocks)]
    steady = backtest.run("highest-rate", generated(SHOCKED_LOANS), overrides={"scenarios": named})
    row("Shock", "Picks: priced", "generated", "Buy-all: priced", "generated")
    row("none", *(f"{steady.summary[part]['irr']:.2%}" for part in ("portfolio", "buy_all")))
    for place, shock in enumerate(shocks):
        ours = steady.summary["scenarios"][str(place)]
        real = backtest.run("highest-rate", generated(SHOCKED_LOANS, shock)).summary
        figures = ours, real["portfolio"], ours["buy_all"], real["buy_all"]
        name = ", ".join(f"{key} {value}" for key, value in shock.items())
        row(name, *(f"{each['irr']:.2%}" for each in figures))


def speed():
    """What each part adds to a run of highest-rate, whose pools are made in any case."""
    desk = backtest.run("highest-rate", synthetic(LARGE)).workings.priced.desk
    debt = {"financing.advance_rate": 0.8, "financing.rate": 0.05}
    cases = {
        "the default recession": ({}, [summarise_scenarios]),
        "and five scenarios and the price table": (
            {"scenarios": FIVE},
            [summarise_scenarios, summarise_purchase],
        ),
        "and debt": (
            {"scenarios": FIVE} | debt,
            [summarise_scenarios, summarise_purchase, summarise_financing],
        ),
    }
    for name, (settings, parts) in cases.items():
        config = backtest.Config.load("highest-rate", settings)
        priced = price(desk.tape, desk.forecasts, config.strategy)
        assert priced.estimate and priced.desk.buy_all_estimate
        others = yardsticks.others(priced.desk, priced.picks, config.selection.share)
        assert all(each.pool.net.any() for each in others.values())
        wall, cpu = time.perf_counter(), time.process_time()
        for part in parts:
            part(config, priced, *([] if part is summarise_purchase else [others]))
        row(
            name, f"{time.perf_counter() - wall:.2f} s", f"{time.process_time() - cpu:.2f} s of CPU"
        )


def main():
    size()
    accuracy()
    speed()


if __name__ == "__main__":
    for part in sys.argv[1:] or ["main"]:
        globals()[part]()
