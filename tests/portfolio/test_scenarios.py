from datetime import date

import numpy as np
import pytest

import backtest
from backtest.config.scenarios import Scenario, Valuation
from backtest.money.returns import irr
from backtest.months import first_day
from backtest.portfolio.book import Book
from backtest.portfolio.picks import Picks
from backtest.portfolio.pool import Pool
from backtest.portfolio.runoff import Runoffs
from backtest.portfolio.scenarios import course_of
from backtest.report.sections import scenarios as report
from tests import lenders, tapes

# The hundredths of a cohort that stop, and then the tenths of the rest that pay off, in month 2.
COHORTS = {"real": (10, 2), "worse": (20, 1), "better": (5, 4)}


def runoffs_of(tape, as_of=None, method="projected"):
    book = Book.of(tape, as_of, Valuation(method=method))
    everything = Picks(np.arange(len(book.tape)), book.funded / 100)
    return Runoffs(Pool.by_issue_month(book, everything))


def cohort(stopping, paying_off):
    """Equal loans, in which later months go alike for any that are left: half stop in month 5."""
    rest = 2000 - 20 * stopping
    early = rest * paying_off // 10
    fates = [("Default", 1)] * 20 * stopping + [("Repaid", 2)] * early
    fates += [("Default", 4), ("Repaid", 12)] * ((rest - early) // 2)
    each = {fate: lenders.row(0, date(2020, 1, 5), *fate) for fate in set(fates)}
    rows = tapes.frame(*(each[fate] | {"id": place} for place, fate in enumerate(fates)))
    settings = lenders.MAPPING | {"data.snapshot": "2024-01-01"}
    return runoffs_of(backtest.load(rows, overrides=settings))


@pytest.mark.parametrize(
    ("name", "defaults", "prepayments"), [("worse", 2, 0.5), ("better", 0.5, 2)]
)
def test_a_shock_gives_the_cash_of_a_tape_on_which_it_happened(name, defaults, prepayments):
    shock = {"defaults": defaults, "prepayments": prepayments, "start": "2020-03", "months": 1}
    priced = course_of(cohort(*COHORTS["real"]), Scenario(name=name, **shock))
    happened = course_of(cohort(*COHORTS[name]))
    assert priced.net == pytest.approx(happened.net, abs=5)  # of $2 million; each loan's is rounded
    assert priced.eligible == pytest.approx(happened.eligible, abs=5)


def bullets(in_ten):
    """Ten a month. So many of each ten are not repaid when they fall due."""
    fates = [("Default", 11, 0)] * in_ten + [("Repaid", 6, 1060)] * (10 - in_ten)
    rows = [
        {"id": f"{month}-{place}", "issued": date(2020, month, 5), "amount": 1000, "rate": 12}
        | {"term": 6, "status": status, "paid": paid}
        | {"closed": lenders.months_after(date(2020, month, 5), ends)}
        for month in range(1, 5)
        for place, (status, ends, paid) in enumerate(fates)
    ]
    settings = lenders.MAPPING | {"data.snapshot": "2024-01-01", "data.repayment": "bullet"}
    return runoffs_of(backtest.load(tapes.frame(*rows), overrides=settings))


def test_more_defaults_fall_on_the_bullets_that_are_due():
    priced = course_of(bullets(1), Scenario(name="x", defaults=3))
    assert priced.net == pytest.approx(course_of(bullets(3)).net, abs=0.01)


@pytest.mark.parametrize(
    ("as_of", "method"),
    [(None, "projected"), (date(2017, 7, 1), "projected"), (None, "write-down")],
)
def test_a_shock_of_1_changes_nothing(tape, as_of, method):
    runoffs = runoffs_of(tape, as_of, method)
    pool = runoffs.pool
    same = course_of(runoffs, Scenario(name="all but 1", defaults=1 + 1e-13, start="2009-01"))
    assert same.net == pytest.approx(pool.net.sum(axis=0), abs=1e-4)
    assert same.net_losses == pytest.approx(pool.net_losses.sum(), abs=1e-4)
    assert same.eligible == pytest.approx(course_of(runoffs).eligible, abs=1e-4)


@pytest.fixture(scope="module")
def runoffs(tape):
    return runoffs_of(tape)


@pytest.mark.parametrize(("defaults", "prepayments"), [(0, 1), (100, 1), (3, 0), (0.5, 100)])
def test_no_shock_makes_or_loses_principal(defaults, prepayments):
    free = [
        {"id": place, "issued": issued, "amount": 1200, "rate": 0, "term": 12, "status": status}
        | {"closed": lenders.months_after(issued, made + wait), "paid": paid}
        for place, (issued, status, made, wait, paid) in enumerate(
            (date(2020, month, 5), *fate)
            for month in (1, 2, 9)
            for fate in [("Default", 3, 5, 300), ("Repaid", 4, 0, 1200), ("Default", 10, 5, 1000)]
        )
    ]
    settings = lenders.MAPPING | {"data.snapshot": "2024-01-01"}
    runoffs = runoffs_of(backtest.load(tapes.frame(*free), overrides=settings))
    course = course_of(runoffs, Scenario(name="x", defaults=defaults, prepayments=prepayments))
    assert course.net.sum() == pytest.approx(-course.net_losses, abs=1e-6)
    assert (course.net_losses == 0) == (defaults == 0)


def test_recoveries_are_scaled_in_the_months_in_which_they_come(runoffs):
    pool = runoffs.pool
    course = course_of(runoffs, Scenario(name="x", recoveries=0.25, start="2018-01", months=24))
    years = np.array([first_day(pool.book.origin + month).year for month in range(pool.book.width)])
    recovered = pool.with_projected("recoveries").sum(axis=0) * np.isin(years, (2018, 2019))
    assert recovered.sum() > 0
    assert course.net == pytest.approx(pool.net.sum(axis=0) - 0.75 * recovered, abs=1e-4)


def test_a_shock_without_a_date_falls_when_it_is_worst():
    runoffs = runoffs_of(
        backtest.load(lenders.book(10, date(2021, 1, 20)), overrides=lenders.MAPPING)
    )
    scenario = Scenario(name="x", defaults=3, months=3)
    by_start = [irr(course_of(runoffs, scenario, start).net) for start in range(1, 14)]
    assert max(by_start) - min(by_start) > 0.01
    assert irr(course_of(runoffs, scenario).net) == pytest.approx(min(by_start))


def test_each_yardstick_has_the_scenarios_and_the_debt_of_a_run_that_buys_the_same():
    rows = [
        lenders.row(f"{rate}-{place}", date(2020, 1, 5), *fate, rate=rate)
        for rate, bad in ((8, 1), (20, 2))
        for place, fate in enumerate([("Default", 3)] * bad + [("Repaid", 12)] * (20 - bad))
    ]
    settings = lenders.MAPPING | {"financing": {"advance_rate": 0.5, "rate": 0.04}}
    low, high = (
        backtest.run(
            {"selection": {"filter": only}}, tapes.frame(*rows), overrides=settings
        ).summary
        for only in ("annual_rate < 0.1", "annual_rate > 0.1")
    )
    for key, same in (("highest_rate", high), ("random_same_mix", low)):
        theirs = low["scenarios"]["recession"]["yardsticks"][key]
        assert theirs["irr"] == pytest.approx(same["scenarios"]["recession"]["irr"])
        assert low["financing"]["yardsticks"][key]["irr"] == pytest.approx(same["financing"]["irr"])


def test_the_recession_is_changed_by_name_and_tells_of_a_real_one():
    settings = {"scenarios.recession.defaults": 3, "scenarios.recession.start": "2020-03"}
    settings["scenarios.later"] = {"defaults": 2, "start": "2030-01"}
    loans = lenders.book(6, date(2021, 1, 20))
    result = backtest.run("buy-all", loans, overrides=lenders.MAPPING | settings)
    shock = result.summary["scenarios"]["recession"]["shock"]
    assert (shock["defaults"], shock["months"], shock["start"]) == (3, 24, "2020-03-01")
    (told,) = report.answers(result.typed_summary)
    assert told.count("on top of the real US recession of 2020") == 1
    assert told.endswith("The strategy held no loans in those months.")


def test_the_first_screen_says_when_a_shock_cannot_reach_the_open_loans():
    settings = lenders.MAPPING | {"valuation.method": "par"}
    result = backtest.run("buy-all", lenders.book(2, date(2020, 4, 20)), overrides=settings)
    (told,) = report.answers(result.typed_summary)
    assert "a shock reaches only the months before" in told


def test_recoveries_typed_as_a_percent_are_refused():
    with pytest.raises(backtest.BacktestError, match=r"such as 0\.5 for half"):
        backtest.Config.load({"scenarios": [{"name": "x", "recoveries": 50}]})
