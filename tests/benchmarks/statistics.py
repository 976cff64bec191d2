"""Whether the statistics mean what they say, on synthetic tapes where the truth is known."""

import time

import numpy as np
import polars as pl

import backtest
from backtest.features.text import measures
from backtest.synthetic.lending_club import SNAPSHOT, chunks
from tests.benchmarks.harness import SEED, row
from tests.estimates import lift

TAPES = 200
RULES = 50
DRAWS = 2000


def winner_p_value(seed, edge=False, snapshot=SNAPSHOT):
    """The best of 50 random fifths. With `edge`, one of the rules is tipped off about defaults."""
    rows = pl.concat(chunks(4000, seed, snapshot=snapshot))
    heard = pl.Series(np.random.default_rng(seed).random(len(rows)) < 0.7)
    tip = (rows["loan_status"] == "Charged Off") & heard
    rules = [
        backtest.Config.load(backtest.Config(), {"selection": {"share": 0.2, "seed": at}})
        for at in range(RULES)
    ]
    if edge:
        rules[0] = backtest.Config.load(rules[0], {"selection.filter": "tax_liens = 0"})
    comparison = backtest.compare(
        rules,
        rows.with_columns(tax_liens=tip.cast(int)),
        overrides={"walk.start": "2014-01-01", "data.columns.vouched": ["tax_liens"]},
    )
    return comparison.summary["winner_against"]["buy_all"]["p_value"]


def calibration(seed):
    """On a tape seen so late that every loan has ended, so that nothing earned is projected."""
    rows = pl.concat(chunks(500_000, seed, snapshot=SNAPSHOT + 72))
    result = backtest.run("expected-return", rows, overrides={"walk.start": "2012-01-01"})
    truth = result.predictions.join(
        rows.select("true_p_default", loan_id=pl.col("id").cast(str)), "loan_id"
    )
    shares = result.summary["model"]["by_fifth"]
    gaps = ", ".join(f"{100 * (fifth['expected_return'] - fifth['irr']):+.2f}" for fifth in shares)
    row(
        f"seed {seed}",
        f"p_default / true rate {truth['p_default'].mean() / truth['true_p_default'].mean():.3f}",
        f"expected - earned by fifth, best first: {gaps}",
    )


def descriptions():
    from spellchecker import SpellChecker

    rng, words = np.random.default_rng(SEED), sorted(SpellChecker().word_frequency.dictionary)
    text = pl.Series(words).gather(rng.zipf(1.2, 125_000 * 60) % len(words)).reshape((-1, 60))
    stories = "Borrower added on 12/22/11 > " + text.arr.join(" ") + " &amp; more.<br>"
    started = time.perf_counter()
    measures(stories)
    row(
        "Text features for 125,000 descriptions of 60 words",
        f"{time.perf_counter() - started:.1f} s",
    )


def correlated_months():
    """Monthly lifts with a noise of one point, each correlated 0.4 with the last."""
    for months in (18, 42):
        found = sum(lift(seed, months).p_value() < 0.05 for seed in range(DRAWS))
        row(f"No edge over {months} correlated months, significant", f"{found} of {DRAWS}")
    found = sum(lift(seed, 42, edge=0.01).p_value() < 0.05 for seed in range(TAPES))
    row("An edge of one point over 42 correlated months, found", f"{found} of {TAPES}")


def main():
    descriptions()
    correlated_months()
    for seed in (0, SEED):
        calibration(seed)
    row(
        "No edge, called significant",
        f"{sum(winner_p_value(seed) < 0.05 for seed in range(TAPES))} of {TAPES}",
    )
    for loans, snapshot in (("open", SNAPSHOT), ("ended", SNAPSHOT + 72)):
        found = sum(winner_p_value(seed, True, snapshot) < 0.05 for seed in range(20))
        row(f"Planted edge, young loans {loans}, found", f"{found} of 20")
