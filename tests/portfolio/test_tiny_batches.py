from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import backtest
from backtest.portfolio import yardsticks
from tests import tapes
from tests.portfolio.test_limits import ids, priced

FIFTH = {"selection.rank": "annual_rate", "selection.share": 0.2}
LOANS = 1500


@pytest.fixture(scope="module")
def loans():
    return backtest.load(tapes.synthetic(LOANS, daily=True))


def dealt(tape, a_day, rate=None):
    """The same loans, on offer at random at about so many a day."""
    days = np.sort(np.random.default_rng(0).integers(0, LOANS / a_day, LOANS))
    listings = tape.listings.with_columns(issued=np.datetime64("2004-01-01") + days)
    if rate is not None:
        listings = listings.with_columns(annual_rate=rate)
    return replace(tape, listings=listings)


def mean_rate(tape, picks):
    return tape.listings["annual_rate"].gather(picks.rows).mean()


def top_fifth_of_each_month(tape):
    month = pl.col("issued").dt.truncate("1mo")
    place = pl.col("annual_rate").rank("ordinal", descending=True).over(month)
    return tape.listings.filter(place <= (pl.len().over(month) / 5).round())["annual_rate"].mean()


RATE = pl.col("annual_rate")
TREND = pl.int_range(pl.len()) / LOANS


@pytest.mark.parametrize(
    ("a_day", "rate"),
    [
        (1.5, None),
        (8, None),
        (40, None),
        (2, (RATE * 10).round() / 10),  # three rates in all
        (2, RATE + 0.15 * TREND),
        (2, RATE + 0.15 * (1 - TREND)),
    ],
)
def test_the_best_fifth_is_near_each_months_best_fifth(a_day, rate, loans):
    tape = dealt(loans, a_day, rate)
    picks = priced(tape, FIFTH).picks
    assert mean_rate(tape, picks) == pytest.approx(top_fifth_of_each_month(tape), abs=0.01)
    assert len(picks.rows) / LOANS == pytest.approx(0.2, abs=0.015)


def test_picks_match_a_count_of_the_better_recent_loans(loans):
    days = [date(2004, 1, 2) + timedelta(at // 2) for at in range(LOANS)]
    rates = np.random.default_rng(2).random(LOANS)
    tape = replace(loans, listings=loans.listings.with_columns(issued=pl.Series(days), luck=rates))
    expected = []
    for start in range(2, LOANS, 2):  # the first day has no recent loans, and is worth no pick
        rivals = rates[max(start - 100, 0) : start + 2]
        places = (len(rivals) + start - 2) // 5 - len(expected)
        expected += [at for at in (start, start + 1) if (rivals >= rates[at]).sum() <= places]
    found = priced(tape, FIFTH | {"selection.rank": "luck"})
    assert sorted(found.picks.rows) == expected


@pytest.mark.parametrize("settings", [{"selection.rank": None}, {"selection.filter": "dti < 15"}])
def test_a_fifth_is_bought_with_a_filter_or_no_rank(settings, loans):
    picks = priced(dealt(loans, 2), FIFTH | settings).picks
    assert len(picks.rows) / LOANS == pytest.approx(0.2, abs=0.015)


def test_a_cap_is_shared_among_the_latest_picks(loans):
    tape = dealt(loans, 2)
    picks = priced(tape, FIFTH | {"selection.caps.grade": 0.25}).picks
    grades = tape.listings["grade"].gather(picks.rows)
    assert len(grades) > 0.15 * LOANS
    for start in range(0, len(grades) - 100, 20):
        assert grades.slice(start, 100).value_counts()["count"].max() <= 26


@pytest.mark.parametrize("settings", [{"selection.count": 1}, {"selection.budget": 30}])
def test_a_count_or_a_budget_bounds_each_day_and_does_not_lower_the_bar(settings, loans):
    tape = dealt(loans, 8)
    picks = priced(tape, FIFTH | settings).picks
    assert tape.listings["issued"].gather(picks.rows).is_unique().all()
    assert ids(tape, picks) < ids(tape, priced(tape, FIFTH).picks)


def test_the_no_model_rule_takes_high_rates_at_the_strategys_pace(loans):
    tape = dealt(loans, 2)
    at_random = priced(tape, {"selection.share": 0.2})
    counts = yardsticks.counts_by_batch(at_random.desk, at_random.picks)
    rule = yardsticks.highest_rates(at_random.desk, counts, 0.2)
    assert mean_rate(tape, rule) == pytest.approx(top_fifth_of_each_month(tape), abs=0.01)
    assert len(rule.rows) == pytest.approx(sum(counts), abs=10)

    own = priced(tape, FIFTH)
    counts = yardsticks.counts_by_batch(own.desk, own.picks)
    assert np.array_equal(yardsticks.highest_rates(own.desk, counts, 0.2).rows, own.picks.rows)


def test_reasons_agree_with_the_picks(loans):
    settings = {"selection.caps.grade": 0.25, "walk.start": "2018-06-01"}
    result = backtest.run("highest-rate", loans, overrides=settings)
    found = [result.explain(id) for id in loans.listings["loan_id"].tail(60)]
    for each in found:
        stopped = ", but " in each.reason or "no room" in each.reason
        assert each.picked != stopped and ("too small" in each.reason or "tiny" in each.reason)
    assert {each.limit for each in found} == {"selection.share", "selection.caps"}
