"""Returns by slice, and the split of the lift, against the slow oracle."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import backtest
from backtest import Result
from backtest.errors import ConfigError, LookAheadError
from backtest.portfolio import slice_estimates
from backtest.portfolio.estimating import estimates
from backtest.portfolio.pool import Pool
from backtest.portfolio.slices import sliced
from backtest.study.sliced import run_and_slice
from tests import oracle, slice_oracle, tapes

WRITTEN_DOWN = {"valuation.method": "write-down"}


@pytest.fixture(scope="module")
def run(tape):
    return backtest.run("highest-rate", tape, overrides=WRITTEN_DOWN | {"walk.start": "2016-01-01"})


@pytest.fixture(scope="module")
def offered(rows):
    return rows.filter(tapes.day("issue_d").dt.year() >= 2016).to_dicts()


@pytest.fixture(scope="module")
def snapshot(tape):
    return oracle.month(f"{tape.snapshot:%b-%Y}")


def test_slices_and_the_split_of_the_lift_match_the_oracle(run, offered, snapshot):
    ids = set(run.positions["loan_id"])
    picks = defaultdict(list)
    everything = defaultdict(list)
    for row in offered:
        key = (row["home_ownership"], row["dti"] > 20)
        everything[key].append(row)
        if str(row["id"]) in ids:
            picks[key].append(row)
    table = run.by("home_ownership", "dti > 20")
    assert table.select("home_ownership", "dti > 20").rows() == sorted(everything)
    mix, selection = slice_oracle.mix_and_selection(picks, everything, snapshot)
    for row in table.iter_rows(named=True):
        key = (row["home_ownership"], row["dti > 20"])
        for prefix, loans in (("", picks[key]), ("buy_all_", everything[key])):
            for name, value in slice_oracle.measures(loans, snapshot).items():
                assert row[prefix + name] == pytest.approx(value, abs=1e-7), (key, prefix + name)
        assert row["thin"] == (len(picks[key]) < 100)
        assert row["mix"] == pytest.approx(mix[key], abs=1e-8)
        assert row["selection"] == pytest.approx(selection[key], abs=1e-8)


@pytest.mark.parametrize(
    "settings",
    [
        {"data.as_of": "2016-07-01", "selection.weight": "size"},
        {"valuation.method": "par", "account.starting_cash": 3000},
    ],
)
def test_rows_add_up_to_the_portfolio_and_the_lift(tape, settings):
    result = backtest.run("highest-rate", tape, overrides=settings)
    ours, theirs = result.summary["portfolio"], result.summary["buy_all"]
    stored = map(pl.DataFrame, result.summary["research"]["by"].values())
    for table in (result.by("loan_to_income"), result.by("mths_since_last_delinq"), *stored):
        for prefix, whole in (("", ours), ("buy_all_", theirs)):
            for name in ("loans", "invested", "profit"):
                assert table[prefix + name].sum() == pytest.approx(whole[name], abs=0.00501)
            lost = (table[prefix + "net_loss"] * table[prefix + "invested"]).sum()
            assert lost / whole["invested"] == pytest.approx(whole["net_loss"])
        lift = table["mix"].sum() + table["selection"].sum()
        assert lift == pytest.approx(ours["irr"] - theirs["irr"], abs=1e-10)
    (whole,) = result.by("1").iter_rows(named=True)
    interval = result.summary["uncertainty"]["irr"]
    assert [whole["irr_low"], whole["irr_high"]] == pytest.approx(interval)


def test_pooling_in_parts_changes_no_interval(run, monkeypatch):
    monkeypatch.setattr(slice_estimates, "PART_PICKS", 300)
    monkeypatch.setattr(slice_estimates, "MOST_CELLS", 1)
    priced = run.workings.priced
    is_long = priced.desk.book.tape.listings["term_months"].to_numpy()[priced.picks.rows] > 36
    expected = estimates(Pool.by_issue_month(priced.desk.book, priced.picks, is_long, 2))
    found = run.by("term_months").select("irr_low", "irr_high").to_numpy()
    assert found == pytest.approx(np.array([each.interval() for each in expected]))


def test_reweighting_slices_is_all_mix(tape):
    settings = {"selection.filter": "grade IN ('A', 'D')"}
    table = backtest.run("buy-all", tape, overrides=settings).by("grade")
    assert table["selection"].abs().max() < 1e-12 and abs(table["mix"].sum()) > 1e-4
    passed_over = table.row(by_predicate=pl.col("grade") == "B", named=True)
    assert (passed_over["loans"], passed_over["irr"], passed_over["thin"]) == (0, None, True)


def test_picking_within_buy_alls_mix_is_all_selection():
    loans = []
    for purpose, last in (("car", "Mar-2012"), ("house", None), ("house", None)):
        repaid = {"last": "Jan-2013", "total": 1279.42, "dti": 10}
        lost = {"status": "Charged Off", "last": last, "total": 213.24 if last else 0, "dti": 30}
        for ending in (repaid, lost):
            loans.append(tapes.loan(len(loans) + 1, "Jan-2012", purpose=purpose, **ending))
    result = backtest.run(
        "buy-all", tapes.frame(*loans), overrides={"selection.filter": "dti < 20"}
    )
    table = result.by("purpose")
    assert table["mix"].abs().max() < 1e-12 and table["selection"].min() > 0.001


@given(
    st.lists(st.none() | st.floats(-1e9, 1e9, width=32) | st.integers(0, 40), min_size=1)
    | st.lists(st.integers(-300, 300).map(lambda n: n / 100), min_size=30, unique=True),
    st.sampled_from([pl.Float32, pl.Float64]),
)
def test_every_number_is_in_the_band_that_its_label_names(numbers, kind):
    values = pl.Series("x", numbers, dtype=kind, strict=False)
    slices = sliced(values)
    assert set(slices.of_loan) == set(range(len(slices)))
    as_written = values.cast(pl.String).cast(pl.Float64)
    for number, label in zip(as_written, slices.labels["x"].gather(slices.of_loan), strict=True):
        assert slice_oracle.holds(label, number)
    assert (np.diff(slices.of_loan[values.arg_sort(nulls_last=True)]) >= 0).all()


def test_bands_end_on_round_numbers_and_a_common_value_leaves_room_for_the_rest():
    labels = sliced(pl.Series("x", range(7, 80_000, 13))).labels["x"].to_list()
    assert labels[:2] == ["under 10,000", "10,000 to <20,000"] and labels[-1] == "70,000 and over"
    assert len(sliced(pl.Series([0] * 10_000 + list(range(1, 200))))) == 8


def test_categories_keep_their_own_order_and_rare_ones_share_a_row(run):
    assert run.by("emp_length")["emp_length"].to_list()[:2] == ["< 1 year", "1 year"]
    table = run.by("loan_id")
    others = run.summary["buy_all"]["loans"] - 99
    assert table.select("loan_id", "buy_all_loans").row(-1) == (f"({others:,} others)", others)
    assert len(table) == 100


@pytest.mark.parametrize(
    ("columns", "error", "said"),
    [
        ([], ConfigError, "one column"),
        (["dti", "dti"], ConfigError, "two different"),
        (["irr"], ConfigError, "has a column 'irr'"),
        (["purpos"], ConfigError, "Did you mean 'purpose'"),
        (["p_default"], ConfigError, "no model"),
        (["total_pymnt"], LookAheadError, "look-ahead"),
    ],
)
def test_what_cannot_be_sliced_by_is_refused(run, columns, error, said):
    with pytest.raises(error, match=said):
        run.by(*columns)


def test_the_command_writes_its_own_table_and_over_no_other_file(loans_file, tmp_path):
    def sliced_to(name, by):
        return run_and_slice("highest-rate", loans_file, by, tmp_path / name, under=tmp_path)

    sliced_to("slices.csv", ['"grade"'])
    found = sliced_to("slices.csv", ["vintage", "term"])
    written = pl.read_csv(tmp_path / "slices.csv")
    assert written.columns[:3] == ["vintage", "term", "loans"] and written.equals(found.table)
    assert "from mix" in repr(found) and "2018, 60" in repr(found)
    assert Result.open(found.result.folder).by("vintage", "term").equals(found.table)
    assert run_and_slice(found.result.folder, None, ["vintage", "term"]).table.equals(found.table)
    (tmp_path / "mine.csv").write_text("loans,irr\n1,2\n")
    with pytest.raises(ConfigError, match="not a table of slices"):
        sliced_to("mine.csv", ["grade"])


def test_the_report_shows_the_figures_of_by_and_an_older_summary_goes_without(run):
    bars = run.figures()["Returns by purpose"].data
    table = run.by("purpose")
    assert list(bars[0].y) == table["irr"].to_list()
    assert list(bars[1].y) == pytest.approx(table["buy_all_irr"].to_list())
    older = replace(run, typed_summary=replace(run.typed_summary, research=None))
    assert "Returns by purpose" not in older.figures()
    assert older.sizing().equals(run.sizing())


def test_inspect_shows_buy_alls_returns_beside_default_rates(tape, rows, snapshot):
    inspection = backtest.inspect(tape, overrides=WRITTEN_DOWN)
    found = inspection.summary["returns"]["grade"][4]
    expected = slice_oracle.measures(rows.filter(grade="E").to_dicts(), snapshot)
    assert found.pop("label") == "E" and found == pytest.approx(expected, abs=1e-7)
    assert f"{expected['irr']:.2%}" in repr(inspection)
