from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest

import backtest
from backtest.config import Config
from backtest.errors import ConfigError, LookAheadError
from backtest.portfolio import ceilings, yardsticks
from backtest.portfolio.pricing import price
from backtest.tape.core import STATUS
from backtest.tape.partitions import Partitions
from backtest.tape.rewriting import with_another_future, without_future
from backtest.tape.terms import REPAYMENTS
from backtest.walk.forecasts import NO_MODEL, Forecasts, no_forecasts
from tests import limits_oracle, tapes
from tests.tapes import frame, loan

LONG = {"name": "long", "where": "term_months = 60", "share": 0.5}
BY_RATE = {"selection.rank": "annual_rate"}


def priced(tape, settings, rule=None, start=None):
    """The price stage alone, which is far quicker than a run."""
    forecasts = Forecasts(
        kind=NO_MODEL,
        rows=tape.rows_between(start, None),
        warm_up_loans=0,
        by_loan=no_forecasts(len(tape)),
        frozen=pl.DataFrame(),
        dates=(date.min, date.max),
        planned=None,
        epochs=(),
    )
    return price(tape, forecasts, Config.load("buy-all", settings).strategy, rule)


def ids(tape, picks):
    return set(tape.listings["loan_id"].gather(picks.rows))


@pytest.fixture(scope="module")
def market():
    """Ids 1 to 4 and 7 to 8 are long. Rates fall as ids rise."""
    months = ["Jan-2019"] * 6 + ["Feb-2019"] * 3
    return backtest.load(
        frame(
            *(
                loan(id, month, "Current", int_rate=20 - id, term=36 if id in (5, 6, 9) else 60)
                for id, month in enumerate(months, start=1)
            )
        )
    )


@pytest.fixture(scope="module")
def daily():
    """About a loan a day, of every shape and age, each with a rank of its own."""
    rows = tapes.synthetic(500, daily=True)
    tape = backtest.load(rows)
    rng = np.random.default_rng(0)
    listings = tape.listings.with_columns(
        age_at_purchase=rng.integers(0, 30, len(tape), np.int16),
        repayment_kind=pl.Series(rng.choice(REPAYMENTS.categories, len(tape)), dtype=REPAYMENTS),
    )
    return replace(tape, listings=listings)


def with_luck(tape):
    luck = np.random.default_rng(1).random(len(tape))
    return replace(tape, listings=tape.listings.with_columns(luck=luck))


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, "125679"),
        ({"selection.count": 2}, "1579"),  # the next in rank takes the place
        ({"selection.budget": 80}, "156789"),
        ({"account.starting_cash": 100}, "1256"),
        ({"selection.filter": "id <> '9'"}, "1256"),
        # At half price, a long note of $25 is $50 of principal.
        ({"purchase.price": "CASE WHEN term_months = 60 THEN 0.5 ELSE 1 END"}, "1569"),
        (
            {"selection.count": 4, "selection.caps.term_months": 0.5},
            "125679",
        ),
    ],
)
def test_limits_worked_by_hand(settings, expected, market):
    assert ids(market, priced(market, BY_RATE | {"limits": [LONG]} | settings).picks) == set(
        expected
    )


def test_a_python_rule_is_limited_in_its_own_order(market):
    found = priced(market, {"limits": [LONG]}, lambda batch, _: batch.sort("annual_rate"))
    assert ids(market, found.picks) == set("345689")


@pytest.mark.parametrize(
    ("weight", "lag", "budget"), [("equal", 0, None), ("size", 2, None), ("size", 0, 25_000)]
)
def test_picks_on_a_tape_of_totals_match_the_oracle(weight, lag, budget, daily):
    tape = replace(with_luck(daily), lag_months=lag)
    selection = {"rank": "luck", "count": 2, "weight": weight, "budget": budget}
    settings = {"selection": selection, "limits": [LONG | {"share": 0.2}]}
    start = date(2017, 6, 1)
    found = priced(tape, settings | {"purchase.price": 1.25}, start=start)
    expected, shares = limits_oracle.buy(
        limits_oracle.loans_of(tape)[tape.issued_before(start) :],
        [(0.2, lambda listing: listing["term_months"] == 60 or None)],
        rank=lambda listing: listing["luck"],
        count=2,
        principal=lambda loan: 20 if weight == "equal" else loan.funded,
        price=lambda loan: 1.25,
        budget=budget or 1e99,
        lag=lag,
    )
    (use,) = found.record.limits
    assert ids(tape, found.picks) == expected and use.batches_bound > 5
    assert [use.highest_share, use.last_share] == pytest.approx([*max(shares), *shares[-1]])


def test_picks_under_two_limits_match_the_oracle(tape, monkeypatch):
    monkeypatch.setattr(ceilings, "STRETCH", 16)
    tape = with_luck(tape)
    limits = [LONG | {"share": 0.2}, {"name": "grade", "column": "grade", "share": 0.3}]
    selection = {"rank": "luck", "count": 30, "weight": "size"}
    start = date(2018, 1, 1)
    found = priced(tape, {"selection": selection, "limits": limits}, start=start)
    expected, shares = limits_oracle.buy(
        limits_oracle.loans_of(tape)[tape.issued_before(start) :],
        [(0.2, lambda each: each["term_months"] == 60 or None), (0.3, lambda each: each["grade"])],
        rank=lambda listing: listing["luck"],
        count=30,
        principal=lambda loan: loan.funded,
    )
    assert ids(tape, found.picks) == expected
    assert [use.last_share for use in found.record.limits] == pytest.approx(shares[-1])
    assert all(use.loans_passed_over for use in found.record.limits)


def test_recorded_balances_are_used_once_they_are_published():
    """Loan 1 repays half at once in February. With a month's lag, that is known from April."""
    offers = [(1, "Jan", 60), (2, "Jan", 36), (3, "Mar", 60), (4, "Apr", 60)]
    rows = (loan(id, f"{month}-2019", "Current", term=term) for id, month, term in offers)
    tape = backtest.load(frame(*rows))
    february = limits_oracle.month(date(2019, 2, 1))
    paid = {"loan": 0, "month": february, "months": 1, "cents": 60000, "principal": 60000}
    recorded = replace(
        tape,
        outcomes=tape.outcomes.with_columns(rebuilt=False),
        cash=Partitions.of(pl.DataFrame([paid | {"balance": 0}], tape.payments.schema)),
    )
    settings = {"limits": [LONG | {"share": 0.6}]}
    for lag, expected in [(0, "123"), (1, "124"), (2, "12")]:
        assert ids(tape, priced(replace(recorded, lag_months=lag), settings).picks) == set(expected)

    # Labelled a default at once, loan 1 is held for as long as its books stay open.
    first = pl.int_range(pl.len()) == 0
    labelled = recorded.outcomes.with_columns(
        status=pl.when(first).then(pl.lit("defaulted", STATUS)).otherwise("status"),
        known=pl.when(first).then(date(2019, 2, 1)),
    )
    for closed, expected in [(None, "12"), (february, "123")]:
        outcomes = labelled.with_columns(closed=pl.when(first).then(pl.lit(closed, pl.Int32)))
        unpaid = replace(recorded, outcomes=outcomes, cash=Partitions())
        assert ids(tape, priced(unpaid, settings).picks) == set(expected)


@pytest.mark.parametrize("change", [without_future, with_another_future])
def test_picks_do_not_depend_on_their_future(change, daily):
    tape = replace(daily, lag_months=1)
    limits = [LONG | {"share": 0.3}, {"name": "grade", "column": "grade", "share": 0.3}]
    settings = BY_RATE | {"selection.share": 0.5, "selection.weight": "size", "limits": limits}
    whole = priced(tape, settings)
    day = date(2017, 9, 12)
    other = priced(change(tape, day), settings)
    early = [each.picks.rows[each.picks.rows < tape.issued_before(day)] for each in (whole, other)]
    assert len(early[0]) > 50 and np.array_equal(*early)
    ours, theirs = (each.record.limits[0].share_by_month for each in (whole, other))
    assert ours["2017-08-01"] == theirs["2017-08-01"]


@pytest.mark.parametrize(
    "limits",
    [
        [{"name": "state", "column": "addr_state", "share": 0.1}],
        [LONG | {"share": 0.6}, {"name": "short", "where": "term_months = 36", "share": 0.6}],
    ],
)
def test_an_empty_portfolio_gets_going_one_loan_at_a_time(limits, daily):
    found = priced(daily, {"limits": limits}, start=date(2016, 1, 1))
    use = found.record.limits[0]
    assert len(found.picks.rows) > 0.7 * len(found.desk.offer.rows)
    assert sum(each.batches_rounded_up for each in found.record.limits) > 0
    assert use.last_share < use.share + 0.01


def test_the_yardsticks_keep_to_the_limits(market):
    found = priced(market, BY_RATE | {"limits": [LONG], "account.starting_cash": 50})
    desk = found.desk
    is_long = market.listings["term_months"].to_numpy() == 60
    twin = desk.buy_all_account.picks
    for picks in (desk.buy_all, yardsticks.highest_rates(desk, (4, 2)), twin):
        assert picks.dollars[is_long[picks.rows]].sum() == pytest.approx(picks.dollars.sum() / 2)
    assert len(desk.buy_all.rows) == 6 and twin.dollars.sum() == pytest.approx(50)


def test_a_run_says_how_its_limit_bound_and_which_loans_it_stopped(market, tmp_path):
    result = backtest.run("buy-all", market, tmp_path, overrides=BY_RATE | {"limits": [LONG]})
    (use,) = backtest.Result.open(tmp_path).summary["limits"]["each"]
    assert (use["batches_bound"], use["loans_passed_over"], use["highest_share"]) == (2, 3, 0.5)
    assert "bound in 2 of 2 batches" in " ".join(repr(result).split())
    assert "Buying every loan that the limits allow" in " ".join(repr(result).split())
    assert "Loans passed over" in (tmp_path / "report.html").read_text()
    why = result.explain("3")
    assert why.limit == "limits"
    assert why.reason.startswith("limits.long allows 50%") and "would add 25.00" in why.reason
    assert result.by("term_months")["buy_all_loans"].to_list() == [3, 3]

    listings = frame(*(loan(id, "Mar-2019", "Current", term=36 + 24 * (id > 0)) for id in range(3)))
    scored = backtest.score(result, listings)
    assert scored.table["picked"].sum() == 2 and "these picks alone" in scored.notes[-1]


@pytest.mark.parametrize(
    ("limit", "error", "words"),
    [
        ({"where": "term_months"}, ConfigError, r"limits.x.where .* must be true or false"),
        ({"where": "loan_status = 'Current'"}, LookAheadError, "an outcome column"),
        ({"column": "grad"}, ConfigError, "limits.x.column reads 'grad'"),
        ({"column": "term_months"}, ConfigError, "only 2 different values"),
        ({"column": "grade", "where": "dti > 1"}, ConfigError, "either where"),
        ({}, ConfigError, "either where"),
    ],
)
def test_a_faulty_limit_is_refused_before_the_walk(limit, error, words, market, monkeypatch):
    monkeypatch.setattr("backtest.study.running.forecast", None)
    with pytest.raises(error, match=words):
        backtest.run("buy-all", market, overrides={"limits.x": limit | {"share": 0.4}})


@pytest.mark.parametrize(
    ("settings", "stopped_by"),
    [
        ({"selection.filter": "amount < 0"}, {"selection.filter": 9}),
        ({"selection.rank": "nullif(amount, 1200)"}, {"selection.rank": 9}),
        ({"selection.share": 0.1}, {"selection.share": 9}),
        ({"selection.share": 0.1, "selection.budget": 99}, {"selection.share": 9}),
        ({"selection.caps.grade": 0.5}, {"selection.caps": 9}),
        ({"selection.budget": 10}, {"selection.budget": 9}),
        ({"account.starting_cash": 10}, {"cash": 9}),
        ({"market.max_loan_share": 1e-9}, {"market.max_loan_share": 9}),
        (
            {"selection.filter": "term = 60", "limits": [LONG]},
            {"selection.filter": 3, "limits.long": 6},
        ),
    ],
)
def test_the_rules_that_stopped_everything_are_counted(settings, stopped_by, market):
    assert priced(market, settings).record.stopped_by == stopped_by


def test_a_run_or_a_comparison_that_buys_nothing_says_why(market):
    nothing = {"name": "idle", "selection": {}, "limits": [LONG | {"where": "amount > 0"}]}
    words = "9 found no room under limits.long."
    assert words in " ".join(repr(backtest.run(nothing, market)).split())
    compared = " ".join(repr(backtest.compare([nothing, "buy-all"], market)).split())
    assert words in compared and "under that strategy's own limits" in compared


@pytest.mark.parametrize("weight", ["equal", "size"])
def test_half_the_dollars_at_most_are_in_real_long_loans(weight, real_tape):
    settings = BY_RATE | {"selection.share": 0.2, "selection.weight": weight, "limits": [LONG]}
    found = priced(real_tape, settings, start=date(2010, 6, 1))
    bought = real_tape.listings[found.picks.rows].with_columns(dollars=found.picks.dollars)
    long = pl.col("dollars").filter(pl.col("term_months") == 60).sum()
    by_day = bought.group_by("issued").agg(long=long, all=pl.col("dollars").sum()).sort("issued")
    so_far = by_day["long"].cum_sum() / by_day["all"].cum_sum()
    assert 0.45 < so_far.max() <= 0.5
    assert found.record.limits[0].highest_share <= 0.5 + 1e-9
