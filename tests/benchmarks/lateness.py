"""How much sooner a recession shows in forecasts and valuations when lateness is recorded.

Each seed gives the same synthetic mortgages twice: with a crisis that peaks in June 2009, and with
none. A method has seen the crisis once it expects half as much loss again as on the calm tape.
"""

import tempfile
from dataclasses import replace
from datetime import date
from statistics import mean

import numpy as np
import polars as pl

import backtest
from backtest.config.scenarios import Valuation
from backtest.money.returns import irr
from backtest.months import first_day, month_of
from backtest.portfolio.book import Book
from backtest.portfolio.picks import Picks
from backtest.portfolio.pool import Pool
from backtest.tape.core import ARREARS
from tests.benchmarks.harness import row

LOANS = 30_000
SEEDS = (0, 1, 2)
SEEN_AT = 1.5
DAYS = [first_day(month_of(date(2007, 1, 1)) + month) for month in range(30)]
WALK = {"walk.start": DAYS[0], "walk.end": DAYS[-1]}
WHOLE_CYCLE = [date(year, month, 1) for year in range(2006, 2014) for month in (1, 7)]


def mortgages(seed, crisis):
    with tempfile.TemporaryDirectory() as folder:
        backtest.synth(folder, LOANS, format="fannie-legacy", seed=seed, crisis=crisis)
        return backtest.load(folder)


def without_lateness(tape):
    """Late loans are then valued by the write-downs, from their missed payments."""
    layout = replace(tape.layout, records_lateness=False)
    return replace(tape, layout=layout, arrears=ARREARS.to_frame())


def forecasts(tape):
    """The hazard model's mean chance of default in each month, and its AUC."""
    result = backtest.run("expected-return", tape, overrides=WALK)
    by_month = result.predictions.group_by("issued").agg(pl.col("p_default").mean())
    chances = dict(by_month.iter_rows())
    auc = result.summary["model"]["age_adjusted"]["auc_within_month"]
    return np.array([chances.get(day, np.nan) for day in DAYS]), auc


def whole_loans(book, count=None):
    count = count or len(book.tape)
    return Pool(book, Picks(np.arange(count), book.funded[:count] / 100))


def valuations(tape):
    """The loss expected of open loans on each day, and the IRR's mean error over the cycle."""
    losses = []
    for day in DAYS:
        pool = whole_loans(Book.of(tape, day, Valuation()))
        losses.append(pool.projected.charged_off.sum() / pool.owed.sum())
    final = Book.of(tape, None, Valuation())
    errors = []
    for day in WHOLE_CYCLE:
        then = whole_loans(Book.of(tape, day, Valuation()))
        errors.append(irr(then.net[0]) - irr(whole_loans(final, len(then.rows)).net[0]))
    return np.array(losses), 100 * np.abs(errors).mean()


def seen_in(crisis, calm):
    """The place in DAYS from which three months running show the crisis."""
    above = crisis >= SEEN_AT * calm
    return int(np.argmax(above[:-2] & above[1:-1] & above[2:]))


def main():
    pairs = [(mortgages(seed, True), mortgages(seed, False)) for seed in SEEDS]
    for name, measure, change, quality in (
        ("Model, with lateness", forecasts, lambda tape: tape, "AUC within months"),
        ("Model, without", forecasts, without_lateness, "AUC within months"),
        ("Valuation, by roll rates", valuations, lambda tape: tape, "points of IRR off"),
        ("Valuation, by write-downs", valuations, without_lateness, "points of IRR off"),
    ):
        found = [[measure(change(tape)) for tape in pair] for pair in pairs]
        places = [seen_in(crisis[0], calm[0]) for crisis, calm in found]
        in_crisis, in_calm = (mean(each[1] for each in side) for side in zip(*found, strict=True))
        row(
            name,
            "seen in " + ", ".join(f"{DAYS[place]:%Y-%m}" for place in places),
            f"{quality}: {in_crisis:.3f} with the crisis, {in_calm:.3f} without",
        )
