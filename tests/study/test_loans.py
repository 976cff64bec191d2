"""Each loan's own result, and portfolios of a few of them."""

from datetime import date
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from scipy.stats import binom

import backtest
from backtest.errors import DataError
from backtest.portfolio import notes
from backtest.portfolio.endings import worth_of_endings
from backtest.study.loans import loan_results, monthly_cash
from tests import oracle, tapes


def worth(cash, loans):
    """Each loan's monthly cash discounted at its own `irr`, over its price."""
    cash = cash.join(loans.select("loan_id", "issued", "irr", price="invested"), "loan_id")
    years = tapes.months_between(pl.col("issued"), pl.col("month")) / 12
    share = pl.col("net") / (1 + pl.col("irr")) ** years / pl.col("price")
    return cash.filter(pl.col("irr") > -0.9999).group_by("loan_id").agg(share.sum())["net"]


def test_each_loans_result_matches_the_oracle(rows, tape):
    found = loan_results(tape, overrides={"valuation.method": "write-down"})
    found = found.rows_by_key("loan_id", named=True, unique=True)
    snapshot = oracle.month(f"{tape.snapshot:%b-%Y}")
    statuses = {"Fully Paid": "paid", "Charged Off": "defaulted"}
    for row in rows.gather_every(17).iter_rows(named=True):
        loan = found[str(row["id"])]
        flows = oracle.portfolio([row], snapshot, note=row["funded_amnt"])
        assert loan["status"] == statuses.get(row["loan_status"], "open")
        assert loan["profit"] == pytest.approx(sum(flows), abs=1e-6)
        if len(flows) > 1:
            assert max(loan["irr"], -0.9) == pytest.approx(oracle.irr(flows), abs=1e-7)


@pytest.mark.parametrize("method", ["projected", "write-down", "par"])
def test_positions_add_up_to_the_portfolio_on_an_earlier_date(rows, tape, method, monkeypatch):
    monkeypatch.setattr(notes, "CHUNK_CELLS", 200_000)
    settings = {"valuation.method": method, "data.as_of": "2016-07-15"}
    result = backtest.run("highest-rate", tape, overrides=settings)
    whole = result.summary["portfolio"]
    for name in ("invested", "received", "valued", "profit"):
        assert result.positions[name].sum() == pytest.approx(whole[name], abs=0.00501)
    statuses = result.positions["status"]
    assert (statuses == "open").sum() == whole["open_loans"]
    lost = rows.filter(tapes.known_by(date(2016, 7, 1)), loan_status="Charged Off")["id"]
    was_lost = result.positions["loan_id"].is_in(lost.cast(pl.String).implode())
    assert (statuses == "defaulted").equals(was_lost)


@pytest.mark.parametrize("data", ["tape", "mortgages"])
def test_a_loans_irr_discounts_its_monthly_cash_to_nothing(data, request):
    tape = backtest.load(request.getfixturevalue(data))
    loans = loan_results(tape).filter((pl.col("status") == "defaulted") | (pl.row_index() % 9 == 0))
    cash = monthly_cash(tape, loans["loan_id"])
    assert set(loans["status"]) >= {"open", "paid", "defaulted"}
    left = worth(cash, loans)
    assert len(left) > 0.9 * len(loans) and left.abs().max() < 1e-7
    profit = cash.group_by("loan_id", maintain_order=True).agg(pl.col("net").sum())["net"]
    assert profit.to_numpy() == pytest.approx(loans["profit"].to_numpy(), abs=1e-5)


def test_loans_that_no_rate_fits():
    frame = tapes.frame(
        tapes.loan(1, "Jan-2012", "Charged Off"),
        tapes.loan(2, "Jan-2012", last="Jan-2012", total=1205),
        tapes.loan(3, "Jan-2012", last="Feb-2012", total=1212),
    )
    one_month = pytest.approx((1.01 * 0.99) ** 12 - 1)
    assert loan_results(frame)["irr"].to_list() == [-1, None, one_month]
    assert monthly_cash(frame, 3)["net"].to_list() == pytest.approx([-1200, 1212 * 0.99])
    assert monthly_cash(frame, []).is_empty()
    with pytest.raises(DataError, match="no loan '4'"):
        monthly_cash(frame, [3, 4])


def test_the_chance_of_a_loss_is_binomial_where_loans_end_in_two_ways():
    # A good loan makes 6.92% less fees, and a bad one, 1 in 20, loses everything.
    good = [tapes.loan(n, "Jan-2012", last="Jan-2013", total=1296) for n in range(1, 115)]
    bad = [tapes.loan(n, "Jan-2012", "Charged Off") for n in range(200, 206)]
    sizes = backtest.run("buy-all", tapes.frame(*good, *bad)).sizing()
    assert sizes["notes"].to_list() == [25, 50, 100]
    flows = [-1200, *[106.62 * 0.99] * 11, (1296 - 11 * 106.62) * 0.99]
    for size in sizes.iter_rows(named=True):
        count = size["notes"]
        affordable = int(count * (1 - 1200 / (1296 * 0.99)))
        assert size["chance_of_loss"] == pytest.approx(binom.sf(affordable, count, 0.05), abs=0.03)
        paying = 1 - binom.median(count, 0.05) / count
        median = oracle.irr([flows[0], *(paying * flow for flow in flows[1:])])
        assert size["irr_median"] == pytest.approx(median, abs=0.002)


@pytest.mark.parametrize("data", ["tape", "mortgages"])
def test_drawn_endings_average_to_the_projection(data, request):
    desk = backtest.run("buy-all", request.getfixturevalue(data)).workings.priced.desk
    held = notes.Notes(desk.book, desk.buy_all)
    shapes = held.tails.shapes
    draws = 20_000
    evenly = SimpleNamespace(random=lambda count: (np.arange(count) + 0.5) / count)
    for kind in range(0, shapes.shape[1], shapes.shape[1] // 4):
        endings = worth_of_endings(held, np.full(draws, kind), np.array([0.005]), evenly)
        projected = shapes[:, kind] @ np.exp(-0.005 * np.arange(len(shapes)))
        assert endings.mean() == pytest.approx(projected, abs=2e-4)
        defaults = 1 - (endings == endings[-1]).mean()
        assert defaults == pytest.approx(held.expected.p_default[kind] % 1, abs=2e-3)


def test_open_loans_spread_about_as_widely_as_they_later_did(tape):
    def spread(settings):
        dates = {"walk.start": "2014-01-01", "walk.end": "2014-12-31"}
        sizes = backtest.run("buy-all", tape, overrides=dates | settings).sizing()
        return sizes["irr_p95"][1] - sizes["irr_p5"][1]

    assert spread({"data.as_of": "2015-01-01"}) == pytest.approx(spread({}), rel=0.25)
