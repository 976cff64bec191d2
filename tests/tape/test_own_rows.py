"""A loan's facts come from its own row, and how rows are filed makes no difference."""

from contextlib import suppress
from datetime import date

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import backtest
from backtest.errors import DataError
from backtest.publishers import reading
from backtest.tape import rebuilding
from tests import tapes
from tests.lenders import MAPPING, book, mapped, row
from tests.tapes import day, decided_by, frame, loan

pytestmark = pytest.mark.usefixtures("bare_runs")

BUY_ALL = {"model.kind": "none", "selection": {}}
QUICK = tapes.QUICK | {"model.kind": "logistic", "walk.step": "1y"}


@pytest.fixture(scope="module")
def small():
    return tapes.synthetic(1200, seed=3)


@pytest.fixture(scope="module")
def prosper():
    return tapes.as_prosper(tapes.synthetic(900, seed=4, daily=True))


def filed(rows, places, folder, **options):
    for (place,), part in rows.with_columns(place=places).group_by("place"):
        part.drop("place").write_csv(folder / f"{place}.csv", **options)
    return folder


def earned(data, config="buy-all", **overrides):
    result = backtest.run(config, data, overrides=BUY_ALL | overrides)
    return result.summary["buy_all"]


def test_each_date_is_judged_alone():
    rows = [loan(1, "2010-01-15", last="Jun-2010", total=1250)]
    rows += [loan(2, "2010-01-15", "Charged Off", "Mar-2010", 213.24)]
    rows += [loan(3, "2018-01-15", last="2018-06-20", total=1250)]
    known = backtest.load(frame(*rows)).outcomes["known"].to_list()
    assert known == [date(2010, 7, 1), date(2010, 9, 1), date(2018, 6, 21)]


def test_the_audit_catches_a_reader_that_judges_dates_by_the_whole_file(small, monkeypatch):
    honest = rebuilding.usable_from

    def by_the_file(days):
        monthly = (days.dt.day() == 1).all()
        return honest(days) if monthly else days.dt.offset_by("1d")

    weekly = QUICK | {"walk.step": "1w", "walk.start": "2018-07-01", "walk.refit": "always"}
    found = backtest.audit("safe-high-yield", small, overrides=weekly)
    assert found.passed and "own rows were changed" in repr(found)
    monkeypatch.setattr(rebuilding, "usable_from", by_the_file)
    assert backtest.audit("safe-high-yield", small, overrides=weekly).verdict == "look-ahead"


def test_later_spellings_change_no_earlier_pick_and_na_is_a_region():
    regions = ["North", "NA", "NORTH", "NORTH", "NORTH"]
    rows = mapped(*(row(at, date(2020, at + 1, 5), region=name) for at, name in enumerate(regions)))
    features = MAPPING | {"data.columns.categories": "region"}
    tape = backtest.load(rows, overrides=features)
    assert tape.listings["region"].to_list() == ["North", "NA", "North", "North", "North"]
    picks = backtest.run("buy-all", tape, overrides={"selection.filter": "region = 'North'"})
    assert picks.positions["loan_id"].to_list() == ["0", "2", "3", "4"]


def test_a_rate_saved_as_a_fraction_is_read_in_its_own_row():
    rows = [loan(1, "Jan-2019", "Current", int_rate=0.12, revol_util=0.5)]
    rows += [loan(2, "Jan-2019", "Current", int_rate="12%", revol_util="0.5%")]
    listings = backtest.load(frame(*rows)).listings
    assert listings.select("int_rate", "revol_util").rows() == [(12, 50), (12, 0.5)]


@pytest.mark.parametrize("status", ["Current", "Fully Paid", "Late (31-120 days)"])
@pytest.mark.parametrize("typed", ["Mar-2029", "Apr-2019"])
def test_one_mistyped_credit_pull_moves_nothing(status, typed, small):
    first = pl.col("id") == small.filter(loan_status=status)["id"][0]
    pulled = pl.when(first).then(pl.lit(typed)).otherwise("last_credit_pull_d")
    assert earned(small.with_columns(last_credit_pull_d=pulled)) == earned(small)


def test_a_current_loan_is_valued_from_its_own_last_payment():
    """With no loss and no fee, every such loan earns its rate: 1% a month."""
    rows = [row(at, date(2020, 1, 5), "Live", paid_for=9 + at % 3) for at in range(12)]
    for columns in ({}, {"data.columns.last_payment": "last"}):
        settings = MAPPING | columns | {"data.snapshot": "2020-12-20", "valuation.method": "par"}
        result = backtest.run("buy-all", mapped(*rows), overrides=settings)
        assert result.irr == pytest.approx(1.01**12 - 1, abs=1e-5)


@pytest.mark.parametrize("layout", ["Lending Club", "mapped", "mapped, with a snapshot column"])
def test_stacked_downloads_are_each_valued_as_last_seen(layout, small, tmp_path):
    old = tapes.downloaded_on(tapes.synthetic(3000, seed=5), date(2016, 1, 1))
    old = old.with_columns(pl.col("id") + 10**8)
    rows = pl.concat([old, small], how="vertical_relaxed")
    config, overrides = "buy-all", {"valuation.method": "par"}
    if layout != "Lending Club":
        config = "prosper"
        rows = tapes.as_prosper(rows).with_columns(seen=rows["last_credit_pull_d"])
        overrides |= {"data.columns.snapshot": "seen"} if "column" in layout else {}
    apart = [earned(part, config, **overrides) for part in (rows[: len(old)], rows[len(old) :])]
    result = backtest.run(config, rows, overrides=BUY_ALL | overrides)
    flows = [
        backtest.run(config, part, overrides=BUY_ALL | overrides).cashflows
        for part in (rows[: len(old)], rows[len(old) :])
    ]
    valued = pl.concat(flows).group_by("month").agg(pl.col("valued").sum()).sort("month")
    assert result.cashflows["valued"].to_list() == pytest.approx(valued["valued"].to_list(), abs=1)
    assert result.summary["buy_all"]["profit"] == pytest.approx(
        sum(each["profit"] for each in apart), abs=0.02
    )
    assert any("several snapshots" in note for note in result.summary["notes"])
    files = filed(rows, np.arange(len(rows)) < len(old), tmp_path)
    assert earned(files, config, **overrides) == result.summary["buy_all"]


@settings(max_examples=8)
@given(
    layout=st.sampled_from(["Lending Club", "no ids", "resolved", "mapped", "mapped, no ids"]),
    by=st.sampled_from(["year", "status", "chance"]),
    seed=st.integers(0, 99),
)
def test_any_split_into_files_gives_the_same_result(
    layout, by, seed, small, prosper, tmp_path_factory
):
    config = backtest.Config.load("prosper" if "mapped" in layout else "buy-all")
    rows, issued, status = small, day("issue_d"), "loan_status"
    if "mapped" in layout:
        rows, issued, status = prosper, pl.col("LoanOriginationDate"), "LoanStatus"
    if layout == "mapped, no ids":
        config = backtest.Config.load(config, {"data.columns.id": None})
    elif layout == "no ids":
        rows = rows.with_columns(id=None)
    elif layout == "resolved":
        rows = rows.filter(pl.col(status).is_in(["Fully Paid", "Charged Off"]))
    places = {
        "year": (issued.dt.year() + seed) // 3,
        "status": pl.col(status),
        "chance": pl.Series(np.random.default_rng(seed).integers(4, size=len(rows))),
    }
    files = filed(rows, places[by], tmp_path_factory.mktemp("split"))
    assert earned(files, config) == earned(rows, config)


def test_a_file_that_hides_its_date_order_takes_that_of_the_others(tmp_path):
    rows = mapped(row(1, date(2020, 2, 3)), row(2, date(2020, 4, 25)))
    rows = rows.with_columns(pl.col("issued", "closed").str.to_date())
    files = filed(rows, pl.col("id"), tmp_path, date_format="%d/%m/%Y")
    issued = backtest.load(files, overrides=MAPPING).listings["issued"].to_list()
    assert issued == [date(2020, 2, 3), date(2020, 4, 25)]


def test_a_resolved_tape_split_by_status_keeps_its_defaults(tmp_path):
    rows = book(months=24, snapshot=date(2024, 1, 1))
    files = filed(rows, pl.col("status"), tmp_path)
    assert earned(files, **MAPPING)["loans"] == len(rows)


@pytest.mark.parametrize("amounts", [lambda at: 1000, lambda at: 1000 + at])
def test_monthly_files_each_numbered_from_one_are_refused(amounts, tmp_path):
    rows = mapped(
        *(row(at % 4, date(2020, 1 + at // 4, 5), amount=amounts(at)) for at in range(12))
    )
    with pytest.raises(DataError, match=r"The id 0 is on different loans.*row 2.*row 2"):
        backtest.load(filed(rows, pl.col("issued"), tmp_path), overrides=MAPPING)


def test_without_ids_different_loans_in_different_files_stay_apart(tmp_path):
    rows = book(months=12, snapshot=date(2024, 1, 1))
    files = filed(rows, pl.col("status"), tmp_path)
    tape = backtest.load(files, overrides=MAPPING | {"data.columns.id": None})
    assert len(tape) == len(rows)


def test_without_ids_overlapping_downloads_count_once_or_are_refused(small, tmp_path):
    old = tapes.downloaded_on(small, date(2017, 1, 1))
    stacked = pl.concat([old, small], how="vertical_relaxed").with_columns(id=None)
    assert earned(stacked) == earned(small.with_columns(id=None))
    plain = mapped(*(row(at, date(2020, 1 + at, 5)) for at in range(9)))
    plain[:7].write_csv(tmp_path / "old.csv")
    plain.write_csv(tmp_path / "new.csv")
    with pytest.raises(DataError, match=r"each appear 2 times.*no ids"):
        backtest.load(tmp_path, overrides=MAPPING | {"data.columns.id": None})


CHANGES = {
    "last_pymnt_d": ["2018-12-17", "2019-02-28", "Jun-2025"],
    "last_credit_pull_d": ["2019-03-17", "Mar-2029", "Jan-2010"],
    "issue_d": ["2018-01-17", "Dec-2028", "13/01/2018"],
    "purpose": ["CREDIT_CARD", "NA", "a new one"],
    "int_rate": ["0.12", "6.00%", "12,5"],
    "revol_util": ["0.5", "5000"],
    "loan_status": ["Fully Paid", "Charged Off", "Current"],
    "loan_amnt": ["€40000", "40000"],
    "id": [None],
}


@pytest.fixture(scope="module")
def decided(small):
    return decided_by(backtest.run("safe-high-yield", small, overrides=QUICK), date(2017, 12, 31))


@settings(max_examples=12)
@given(data=st.data(), every=st.sampled_from([1, 7, 10**6]))
def test_later_rows_are_refused_or_move_nothing_earlier(data, every, small, decided):
    column = data.draw(st.sampled_from(sorted(CHANGES)))
    value = pl.lit(data.draw(st.sampled_from(CHANGES[column])), pl.String)
    later = (day("issue_d") >= date(2018, 1, 1)) & (pl.int_range(pl.len()).reverse() % every == 0)
    rows = small.with_columns(
        pl.when(later).then(value).otherwise(pl.col(column).cast(str)).alias(column)
    )
    with suppress(DataError):
        result = backtest.run(
            "safe-high-yield", rows, overrides=QUICK | {"data.unfinished": "keep"}
        )
        assert decided[1] and decided_by(result, date(2017, 12, 31)) == decided


def test_a_file_that_changes_while_it_is_read_is_refused_and_not_cached(tmp_path, monkeypatch):
    path, honest = tmp_path / "loans.csv", reading.read_tables
    first, second = (mapped(row(at, date(2020, 1, 5))).write_csv() for at in ("a", "bb"))
    path.write_text(first)

    def racing(*given):
        path.write_text(second)
        return honest(*given)

    with (
        monkeypatch.context() as patch,
        pytest.raises(DataError, match="changed while it was read"),
    ):
        patch.setattr(reading, "read_tables", racing)
        backtest.load(path, overrides=MAPPING)
    path.write_text(first)
    assert backtest.load(path, overrides=MAPPING).listings["loan_id"].to_list() == ["a"]


def test_the_fingerprint_covers_recovery_fees(small):
    other = small.with_columns(pl.col("collection_recovery_fee") / 2)
    assert backtest.load(other).fingerprint != backtest.load(small).fingerprint


def test_a_folders_other_tables_are_named_and_more_loans_are_not_passed_over(small, tmp_path):
    small[:50].write_csv(tmp_path / "Loan_status.gzip")
    words = {"LoanStatNew": ["loan_amnt", "int_rate"], "Description": ["The amount", "The rate"]}
    pl.DataFrame(words).write_excel(tmp_path / "LCDataDictionary.xlsx")
    (tmp_path / "summary.csv").write_text("status,amount,paid\nRepaid,9000,9900\n")
    (tmp_path / "terms.pdf").write_bytes(b"%PDF-1.4\n")
    for _ in ("cold", "cached"):
        summary = backtest.inspect(tmp_path).summary
        notes = " ".join(summary["notes"])
        assert summary["loans"] == 50 and "LCDataDictionary.xlsx" in notes and "terms.pdf" in notes
        assert str(tmp_path) not in notes
    small[50:60].write_csv(tmp_path / "rest.csv", include_header=False)
    with pytest.raises(DataError, match=r"rest\.csv is not"):
        backtest.load(tmp_path)


def test_amounts_are_shown_in_the_files_currency():
    rows = mapped(row(1, date(2020, 1, 5), amount=2000)).with_columns(pl.col("amount") + " €")
    shown = repr(backtest.run("buy-all", rows, overrides=MAPPING | {"selection.weight": "size"}))
    assert "€2,000" in shown and "$" not in shown
