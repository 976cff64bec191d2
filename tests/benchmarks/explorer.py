"""The workbench: how soon a change has its figures, and whether its verdict holds."""

import os
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

import backtest
from backtest import Idea
from backtest.publishers.lending_club.columns import FULL_WIDTH
from backtest.synthetic.lending_club import SNAPSHOT, chunks
from tests.benchmarks.harness import LARGE, SEED, command, fresh, row, settings, synthetic
from tests.tapes import day

NO_EDGE_TAPES = 200
EDGE_TAPES = 50
FILTERS = 50
LOANS = 30_000
FIRST_YEAR = 2014  # of five
TAGS = 10_007  # a prime, so that each multiplier shuffles the tags
FIFTH = TAGS // 5
# By snapshot: the share of the planted fifth's bad loans that it must shed to gain two points.
SHED = {SNAPSHOT: 0.33, SNAPSHOT + 72: 0.32}


def five_years(seed, loans, snapshot):
    """Each loan has a random tag, in a column that nothing else reads."""
    rows = pl.concat(chunks(int(1.2 * loans), seed, snapshot=snapshot)).select(FULL_WIDTH)
    rows = rows.filter(day("issue_d").dt.year() >= FIRST_YEAR).sample(loans, seed=seed)
    return rows.with_columns(tax_liens=np.random.default_rng(seed).integers(0, TAGS, loans))


def with_edge(rows, seed, shed):
    """Some bad loans leave the lowest fifth of the tags."""
    rng = np.random.default_rng([seed, 1])
    is_bad = ~rows["loan_status"].is_in(["Fully Paid", "Current"]).to_numpy()
    leaves = is_bad & (rng.random(len(rows)) < shed)
    elsewhere = rng.integers(FIFTH, TAGS, len(rows))
    return rows.with_columns(tax_liens=np.where(leaves, elsewhere, rows["tax_liens"]))


def fifths(seed):
    """Unrelated filters. The first takes the lowest tags."""
    multipliers = np.random.default_rng([seed, 2]).choice(range(50, TAGS - 50), FILTERS - 1, False)
    return [f"tax_liens * {each} % {TAGS} < {FIFTH}" for each in (1, *multipliers)]


def thresholds(_):
    """Related filters, as when a slider is moved."""
    return [f"tax_liens < {each:.0f}" for each in np.linspace(TAGS / 20, TAGS * 0.9, FILTERS)]


def search(rows, filters):
    """The first filter's trial, and that of the best once all have been tried."""
    folder = fresh("explorer-search")
    tape = backtest.load(rows)
    backtest.run("buy-all", tape, folder)
    bench = backtest.workbench(folder, tape)
    tried = [bench.price(Idea(filter=each)) for each in filters]
    return tried[0], bench.price(max(tried, key=lambda trial: trial.irr).idea)


def no_edge(filters, snapshot, seeds, loans=LOANS // 5):
    best = [search(five_years(seed, loans, snapshot), filters(seed))[1] for seed in seeds]
    fooled = sum(trial.verdict.is_luck is False for trial in best)
    row(f"No edge, the best of {FILTERS} {filters.__name__}, not luck", f"{fooled} of {len(best)}")


def planted_edge(snapshot, seeds):
    tapes = (with_edge(five_years(seed, LOANS, snapshot), seed, SHED[snapshot]) for seed in seeds)
    searches = [search(rows, fifths(seed)) for rows, seed in zip(tapes, seeds, strict=True)]
    edge = np.mean([planted.lift for planted, _ in searches])
    found = sum(best.idea == one.idea and not best.verdict.is_luck for one, best in searches)
    young = "open" if snapshot == SNAPSHOT else "ended"
    row(
        f"An edge of {100 * edge:.2f} points, young loans {young}, found",
        f"{found} of {len(seeds)}",
    )


def changes(bench):
    """Each differs from the one before it."""
    idea = bench.own
    yield "First figures", idea
    yield "A number", (idea := idea.where("dti < 20"))
    yield "Categories", (idea := idea.where("purpose <> 'car' AND addr_state NOT IN ('CA', 'NV')"))
    yield "Rank", (idea := replace(idea, rank="expected_return"))
    yield "Share", (idea := replace(idea, share=None))
    yield "Price", (idea := replace(idea, price=1.02))
    yield "Price by grade", (idea := replace(idea, price="IF(grade = 'A', 1.01, 0.99)"))
    yield "Dates", replace(idea, start=bench.dates[0].replace(year=bench.dates[0].year + 1))


def seconds(call, *arguments):
    started = time.perf_counter()
    call(*arguments)
    return f"{time.perf_counter() - started:.2f}"


def speed(label, data, *pairs):
    folder = fresh("explorer-speed")
    command("run", "safe-high-yield", "--data", data, "--out", folder, *settings(*pairs))
    started = time.perf_counter()
    bench = backtest.workbench(folder)
    times = [f"Opening {time.perf_counter() - started:.2f}"]
    times += [f"{name} {seconds(bench.price, idea)}" for name, idea in changes(bench)]
    row(f"{label}, seconds", *times, f"A chart {seconds(bench.by, bench.own, 'purpose')}")


def main():
    if real := os.environ.get("BACKTEST_REAL_DATA"):
        speed("LoanStats3a", Path(real) / "lending-club/LoanStats3a.csv.zip")
    speed(f"{LARGE:,} loans", synthetic(LARGE))
    speed(f"{LARGE:,} loans, bought from 2015", synthetic(LARGE), "walk.start=2015-01-01")
    seeds = range(SEED, SEED + NO_EDGE_TAPES)
    no_edge(fifths, SNAPSHOT, seeds)
    no_edge(thresholds, SNAPSHOT + 72, seeds[: NO_EDGE_TAPES // 2])
    for snapshot in SHED:
        planted_edge(snapshot, seeds[:EDGE_TAPES])
