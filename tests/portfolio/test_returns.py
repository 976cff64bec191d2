import polars as pl
import pytest

import backtest
from backtest.errors import DataError
from tests import oracle, tapes
from tests.tapes import frame, loan

# $1,200 at 1% a month over two months: 609.01, then 609.02.
TWO_MONTHS = {"term": "2", "installment": 609.01}
GOOD = loan(1, "Jan-2010", last="Mar-2010", total=1218.03, **TWO_MONTHS)
BAD = loan(
    2,
    "Jan-2010",
    "Charged Off",
    "Feb-2010",
    709.01,
    total_rec_prncp=597.01,
    recoveries=100,
    collection_recovery_fee=20,
    **TWO_MONTHS,
)


def test_the_money_is_the_oracles(rows, tape):
    result = backtest.run("buy-all", tape, overrides={"valuation.method": "write-down"})
    flows = oracle.portfolio(rows.to_dicts(), oracle.month("Mar-2019"))
    assert result.cashflows["net"].to_list() == pytest.approx(flows, abs=1e-6)
    assert (result.roi, result.irr) == pytest.approx(
        (sum(flows) / (25 * len(rows)), oracle.irr(flows))
    )


def test_measures_worked_by_hand():
    summary = backtest.run(
        "buy-all", frame(GOOD, BAD), overrides={"selection.weight": "size"}
    ).summary
    ours, fees, lost = summary["portfolio"], 18.2704, 602.99
    profit, months = 18.03 + 12 - fees - lost + 80, (1200 + lost) + (1200 + 5 * lost)
    assert ours["roi"] == pytest.approx(profit / 2400)
    assert ours["net_annualized_return"] == pytest.approx((1 + profit / months) ** 12 - 1)
    assert ours["bridge"]["interest"] == pytest.approx(12 * 30.03 / months)
    assert (ours["charge_off_rate"], ours["loss_rate"], ours["weighted_rate"]) == pytest.approx(
        (0.5, (lost - 80) / 2400, 0.12)
    )
    assert ours["average_life_years"] == pytest.approx(months / 2400 / 12)
    stress = summary["stress"]
    assert stress["higher_losses"]["roi"] == pytest.approx((profit - (lost - 80) / 2) / 2400)
    assert stress["lower_recoveries"]["roi"] == pytest.approx((profit - 40) / 2400)
    assert stress["higher_fees"]["roi"] == pytest.approx((profit - fees) / 2400)
    assert stress["break_even_loss_multiple"] == pytest.approx(1 + profit / (lost - 80))


def test_write_downs_go_by_lateness():
    statuses = ["Current", "In Grace Period", "Late (16-30 days)", "Late (31-120 days)", "Default"]
    loans = frame(*(loan(at, "Dec-2019", status) for at, status in enumerate(statuses)))
    result = backtest.run("buy-all", loans, overrides={"valuation.method": "write-down"})
    ours = result.summary["portfolio"]
    assert (ours["valued"], ours["valued_share"]) == (25 * (5 - 0.28 - 0.59 - 0.77 - 0.86), 1)


def test_under_as_of_a_loan_whose_payments_stopped_is_late():
    values = backtest.run(
        "buy-all", frame(BAD), overrides={"data.as_of": "2010-06-01", "selection.weight": "size"}
    ).summary["portfolio"]["by_valuation"]
    assert (values["par"]["valued"], values["write-down"]["valued"]) == (
        602.99,
        round(602.99 * 0.23, 2),
    )


def test_projection_comes_closer_than_par_to_what_loans_went_on_to_earn():
    tape = backtest.load(tapes.synthetic(120_000, seed=3))
    then = backtest.run("buy-all", tape, overrides={"data.as_of": "2015-01-01"}).summary[
        "portfolio"
    ]["by_valuation"]
    final = backtest.run("buy-all", tape, overrides={"walk.end": "2014-12-01"}).irr
    assert abs(then["projected"]["irr"] - final) < min(0.005, abs(then["par"]["irr"] - final))


def test_every_strategy_values_a_loan_alike(tape):
    halves = [
        backtest.run("buy-all", tape, overrides={"selection.filter": f"dti {test} 18"}).summary
        for test in (">", "<=")
    ]
    assert sum(half["portfolio"]["valued"] for half in halves) == pytest.approx(
        halves[0]["buy_all"]["valued"], abs=0.02
    )


def test_random_picks_of_the_same_mix_earn_what_a_pure_grade_bet_does(tape, tmp_path):
    months = pl.date_range(tape.listings["issued"][0], tape.snapshot, "1mo", eager=True)
    months.to_frame("DATE").with_columns(GS3=2.5).write_csv(tmp_path / "GS3.csv")
    summary = backtest.run(
        "buy-all",
        tape,
        overrides={"selection.filter": "grade = 'C'", "report.yield_series": tmp_path / "GS3.csv"},
    ).summary
    assert summary["yardsticks"]["random_same_mix"]["irr"] == pytest.approx(
        summary["portfolio"]["irr"]
    )
    assert summary["yardsticks"]["yield_series"]["irr"] == pytest.approx(0.025)


def test_a_tape_stripped_of_open_loans_earns_what_its_matured_vintages_do(rows, tape):
    stripped = rows.filter(pl.col("loan_status").is_in(["Fully Paid", "Charged Off"]))
    matured = "(term = 36 AND issued <= '2015-10-01') OR (term = 60 AND issued <= '2013-10-01')"
    whole, left = (
        backtest.run("buy-all", tape, overrides={"selection.filter": matured}),
        backtest.run("buy-all", stripped),
    )
    assert left.positions.equals(whole.positions) and left.irr == pytest.approx(
        whole.irr, abs=1e-12
    )
    assert any("open loans were removed" in note for note in left.summary["notes"])
    with pytest.raises(DataError, match="open loans were removed"):
        backtest.run("buy-all", stripped.filter(tapes.day("issue_d").dt.year() > 2016))
