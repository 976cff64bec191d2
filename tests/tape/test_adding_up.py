"""A tape must add up, and one whose open loans were removed is known by its young vintages."""

from contextlib import suppress
from datetime import date, timedelta

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import backtest
from backtest.errors import DataError
from tests import tapes
from tests.lenders import MAPPING, book, mapped, months_after, row
from tests.tapes import day, frame, loan

pytestmark = pytest.mark.usefixtures("bare_runs")

NOW = date(2022, 6, 5)
DATED = MAPPING | {"data.columns.last_payment": "last"}
LATE = pl.col("loan_status").str.starts_with("Late")
RESOLVED = pl.col("loan_status").is_in(["Fully Paid", "Charged Off"])


@pytest.fixture(scope="module")
def small():
    return tapes.synthetic(1200, seed=3)


@pytest.fixture(scope="module")
def lender():
    return book(30, NOW, term=24)


def times(name, factor):
    return (pl.col(name).cast(float) * factor).round(2).alias(name)


def in_row(at, name, value):
    chosen = pl.int_range(pl.len()) == at
    return pl.when(chosen).then(pl.lit(value, str)).otherwise(pl.col(name).cast(str)).alias(name)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (in_row(7, "total_pymnt", "12345678"), r"row 9: loan \d+ paid 12,345,678.00 \(total_pymnt"),
        (times("total_pymnt", 100), "cents"),
        (in_row(7, "funded_amnt", "900000"), "row 9.*more than was asked for"),
        (in_row(7, "funded_amnt", "0"), "row 9.*something was lent"),
        (in_row(7, "collection_recovery_fee", "900000"), "row 9.*collection_recovery_fee"),
        (in_row(1199, "out_prncp", "900000"), "row 1201.*left owing 900,000.00"),
        (in_row(1199, "int_rate", "390%"), "row 1201.*rate is far above"),
        (in_row(1199, "installment", "9"), "row 1201.*half of the interest"),
    ],
)
def test_a_figure_that_no_loan_could_have_is_refused_with_its_row(change, message, small):
    with pytest.raises(DataError, match=message):
        backtest.load(small.with_columns(change))


def test_loans_funded_in_part_need_their_funded_amount(small):
    assert len(backtest.load(small.drop("funded_amnt"))) == len(small)
    asked_more = small.with_columns(pl.col("loan_amnt") * (1 + (pl.col("id") % 50 == 0) / 10))
    assert backtest.load(asked_more).outcomes["funded"].sum() == 100 * small["funded_amnt"].sum()
    with pytest.raises(DataError, match="Add the column funded_amnt"):
        backtest.load(asked_more.drop("funded_amnt"))


@pytest.mark.parametrize("name", ["LP_ServiceFees", "LP_CollectionFees"])
def test_fees_with_the_wrong_sign_are_refused(name, small):
    with pytest.raises(DataError, match=f"{name}.*the sign is wrong"):
        backtest.load(tapes.as_prosper(small).with_columns(-pl.col(name)), "prosper")


@pytest.mark.parametrize("witness", ["instalment", "balance", None])
def test_an_apr_mapped_as_the_rate_is_refused(witness, lender):
    mapping = MAPPING | ({f"data.columns.{witness}": witness} if witness else {})
    rows = lender.filter(pl.col("issued") >= "2020-09") if witness else lender
    assert len(backtest.load(rows, overrides=mapping)) == len(rows)
    with pytest.raises(DataError, match="may be an APR"):
        backtest.load(rows.with_columns(rate=14.5), overrides=mapping)


def test_an_apr_shows_in_the_payments_of_young_loans_alone():
    rows = book(6, date(2020, 7, 5), term=36)
    assert len(backtest.load(rows, overrides=MAPPING)) == len(rows)
    with pytest.raises(DataError, match="may be an APR"):
        backtest.load(rows.with_columns(rate=17), overrides=MAPPING)


@pytest.mark.parametrize(
    ("status", "name", "value", "message"),
    [
        ("Default", "amount", "12345678", "amount is far above"),
        ("Repaid", "amount", "500000", "amount is far above"),
        ("Live", "rate", "129.9", "rate is far above"),
        ("Live", "issued", "1922-01-05", "ten years past its term"),
    ],
)
def test_a_mistyped_term_of_a_mapped_loan_is_refused(status, name, value, message, lender):
    at = (lender["status"] == status).arg_true()[-1]
    with pytest.raises(DataError, match=f"row {at + 2}: .*{message}"):
        backtest.load(lender.with_columns(in_row(at, name, value)), overrides=MAPPING)


def test_cash_from_the_wrong_column_is_refused(lender):
    repaid = lender.filter(status="Repaid")
    with pytest.raises(DataError, match="leaves out the interest"):
        backtest.load(repaid.with_columns(paid="amount"), overrides=MAPPING)
    with pytest.raises(DataError, match="nothing to recover"):
        backtest.load(repaid, overrides=MAPPING | {"data.columns.recoveries": "instalment"})


def test_a_payment_record_far_below_zero_is_refused(tmp_path):
    (tmp_path / "paid.csv").write_text("id,on,sum\n1,2020-02-05,88.85\n1,2020-03-05,-12345678\n")
    records = {"data.payments": tmp_path / "paid.csv", "data.columns.paid": None}
    records["data.payment_columns"] = {"id": "id", "date": "on", "paid": "sum"}
    with pytest.raises(DataError, match=r"paid -12,345,589\.15"):
        backtest.load(mapped(row(1, date(2020, 1, 5), "Default", 2)), overrides=MAPPING | records)


def test_a_payment_holiday_makes_no_loan_late():
    rows = [
        row(age, months_after(NOW, -age), "Live", max(age - 3, 0), last=NOW if age > 3 else None)
        for age in range(1, 13)
    ]
    assert backtest.load(mapped(*rows), overrides=DATED).outcomes["late"].max() == 0


def test_borrowers_who_overpay_do_not_move_the_snapshot():
    rows = [row(age, months_after(NOW, -age), "Live", age + age // 2, term=48) for age in range(24)]
    rows.append(row("new", NOW, "Live", 0))
    tape = backtest.load(mapped(*rows), overrides=MAPPING)
    assert tape.snapshot == NOW and tape.outcomes["late"].max() == 0


def test_a_vintage_from_an_older_download_is_not_late(lender):
    older = [row(f"old {at}", date(2019, 12, 5), "Live", 26, term=36) for at in range(6)]
    tape = backtest.load(pl.concat([lender, mapped(*older)]), overrides=DATED)
    assert tape.outcomes.head(6).select("seen", "late").unique().rows() == [(date(2022, 2, 6), 0)]


def test_bullet_loans_that_are_repaid_early_are_refused():
    rows = [row(at, date(2020, 1, 5), paid_for=12, term=18, paid=1120) for at in range(4)]
    with pytest.raises(DataError, match="bullet"):
        backtest.load(mapped(*rows), overrides=MAPPING)


def test_downloads_stacked_by_column_name_keep_a_renamed_column():
    rows = [loan(1, "Jan-2019", "Current", open_il_6m=3, open_act_il=None)]
    rows += [loan(2, "Jan-2019", "Current", open_il_6m=None, open_act_il=4)]
    assert backtest.load(frame(*rows)).listings["open_act_il"].to_list() == [3, 4]


def test_a_mapped_balance_is_what_is_valued():
    rows = mapped(row(1, date(2022, 1, 5), "Live", 3, balance=750))
    at_par = {"data.columns.balance": "balance", "valuation.method": "par"}
    result = backtest.run("buy-all", rows, overrides=DATED | at_par)
    assert result.summary["buy_all"]["valued"] == 750 / 40


@pytest.mark.parametrize("term", [3, 12, 36])
def test_bullet_loans_are_refused_even_among_level_ones(term):
    bullets = [row(at, date(2020, 1, 5), term=term, paid=1000 + 10 * term) for at in range(6)]
    level = [row(at, date(2020, 1, 5), term=term) for at in range(6, 20)]
    with pytest.raises(DataError, match=r"row 2.*bullet"):
        backtest.load(mapped(*bullets, *level), overrides=MAPPING)


@pytest.mark.parametrize(("unit", "days"), [("days", 1), ("weeks", 7)])
def test_terms_in_days_or_weeks_are_refused(unit, days):
    start = date(2020, 1, 14)
    rows = [
        row(term, start, term=term, closed=start + timedelta(term * days), paid=1010)
        for term in (14, 30, 60)
    ]
    with pytest.raises(DataError, match=f"seems to be in {unit}"):
        backtest.load(mapped(*rows), overrides=MAPPING)


def test_late_fees_extensions_and_a_settlement_are_let_through():
    start = date(2020, 1, 5)
    rows = [row(at, start) for at in range(60)]
    rows += [row(f"fees {at}", start, paid=1066.2 + 15 * at) for at in range(1, 9)]
    rows += [row(f"long {at}", start, closed=date(2021, 7, 5), paid=1110) for at in range(9)]
    rows += [row("settled", start, paid=800)]
    tape = backtest.load(mapped(*rows), overrides=MAPPING)
    assert len(tape) == 78 and "Loan settled paid 800.00" in tape.notes[0]


@pytest.mark.parametrize("mapping", [MAPPING, DATED])
def test_current_loans_that_stopped_paying_are_late_or_refused(mapping, lender):
    stopped = mapped(row("stopped", date(2021, 1, 5), "Live", 3, term=24))
    tape = backtest.load(pl.concat([lender, stopped]), overrides=mapping)
    at = tape.listings["loan_id"].index_of("stopped")
    assert tape.outcomes["late"][at] == 4 and any("valued as late" in note for note in tape.notes)
    hidden = lender.with_columns(pl.col("status").replace("Default", "Live"))
    with pytest.raises(DataError, match="is called current in June 2022, but is paid only through"):
        backtest.load(hidden, overrides=mapping)


def test_the_late_loans_left_in_a_matured_issue_month_are_not_an_older_download(lender):
    start = date(2020, 4, 5)
    left = mapped(*(row(f"left {at}", start, "Live", 22, term=24) for at in range(12)))
    repaid = mapped(*(row(f"repaid {at}", start, term=24) for at in range(400)))
    tape = backtest.load(pl.concat([lender, left, repaid]), overrides=MAPPING)
    assert any("valued as late: 12." in note for note in tape.notes)
    with pytest.raises(DataError, match="left 0 is called current in June 2022"):
        backtest.load(pl.concat([lender, left]), overrides=MAPPING)


def test_a_loan_on_a_hardship_plan_is_valued_as_late():
    paying = loan(1, "Jan-2019", "Current", "Dec-2019", 1172.82, hardship_flag="N")
    paused = loan(2, "Jan-2019", "Current", "Oct-2019", 959.58, out_prncp=300, hardship_flag="Y")
    only = {"selection.filter": "loan_id = '2'", "selection.weight": "size"}
    written_down = {"valuation.method": "write-down"}
    result = backtest.run("buy-all", frame(paying, paused), overrides=only | written_down)
    assert result.summary["portfolio"]["valued"] == pytest.approx(300 * (1 - 0.59))


@pytest.mark.parametrize(
    ("issued", "last", "fee"),
    [("Jan-2017", "Feb-2017", 3.18), ("Jan-2014", "Feb-2014", 100.75)],
)
def test_the_fee_on_an_early_payoff_is_capped_from_2015(issued, last, fee):
    terms = {"loan_amnt": 10_000, "term": "36 months", "int_rate": "9%"}
    rows = frame(loan(1, issued, last=last, total=10_075, **terms))
    result = backtest.run("buy-all", rows, overrides={"selection.weight": "size"})
    assert result.cashflows["fees"].sum() == pytest.approx(fee)


def test_later_listings_spell_the_disbursement_method_their_own_way():
    spellings = ["DirectPay", "DIRECT_PAY", "CASH", "Cash"]
    rows = [
        loan(at, "Jan-2019", "Current", disbursement_method=each)
        for at, each in enumerate(spellings)
    ]
    read = backtest.load(frame(*rows)).listings["disbursement_method"].to_list()
    assert read == ["Directpay", "Directpay", "Cash", "Cash"]


def test_a_file_that_cannot_be_priced_is_counted(small, lender):
    for rows, overrides, needed in (
        (small.drop("total_pymnt", "last_pymnt_d"), {}, "column last_pymnt_d.*column total_pymnt"),
        (lender.drop("paid"), MAPPING, "column 'paid'"),
    ):
        found = backtest.inspect(rows, overrides=overrides)
        defaults = rows.select(pl.col("^(loan_)?status$").is_in(["Charged Off", "Default"]))
        assert found.summary["defaulted"] == defaults.sum_horizontal().sum()
        assert "pricing them needs" in found.summary["notes"][0]
        with pytest.raises(DataError, match=needed):
            backtest.run("buy-all", rows, overrides=overrides)


CORRUPTIONS = {
    **dict.fromkeys(
        ("loan_amnt", "funded_amnt", "installment", "out_prncp", "total_pymnt"),
        ("0", "1", "-5000", "30000", "12345678"),
    ),
    **dict.fromkeys(
        ("total_rec_prncp", "recoveries", "collection_recovery_fee"), ("-9000", "9000", "12345678")
    ),
    **dict.fromkeys(
        ("issue_d", "last_pymnt_d", "last_credit_pull_d"),
        ("Jan-1999", "Jan-2015", "Apr-2019", "Mar-2024", "Mar-2029"),
    ),
    "int_rate": ("0%", "1.2", "120%"),
    "term": ("6", "360"),
    "loan_status": ("Current", "Fully Paid", "Charged Off"),
}


@pytest.fixture(scope="module")
def profit(small):
    return backtest.run("buy-all", small).summary["buy_all"]["profit"]


@settings(max_examples=24)
@given(data=st.data(), at=st.integers(0, 1199))
def test_one_corrupted_cell_is_refused_or_costs_at_most_its_own_loan(data, at, small, profit):
    name = data.draw(st.sampled_from(sorted(CORRUPTIONS)))
    rows = small.with_columns(in_row(at, name, data.draw(st.sampled_from(CORRUPTIONS[name]))))
    with suppress(DataError):
        moved = backtest.run("buy-all", rows).summary["buy_all"]["profit"] - profit
        assert abs(moved) <= 2 * 25  # a note, and as much again in interest


@pytest.mark.parametrize(
    "kept",
    [
        RESOLVED,
        RESOLVED | (LATE & (LATE.cum_sum() == 1)),
        pl.col("loan_status") != "Current",
        RESOLVED | (pl.col("id") % 20 == 0),
    ],
)
def test_young_vintages_are_left_out_however_their_open_loans_were_removed(kept, small):
    ends = day("issue_d").dt.offset_by(pl.col("term").str.extract(r"(\d+)") + "mo")
    finished = small.filter(kept, ends <= date(2018, 10, 1))
    bought = backtest.run("buy-all", small.filter(kept)).positions["loan_id"]
    assert sorted(bought) == sorted(finished["id"].cast(str))


def test_the_guard_fires_on_forty_loans_and_on_one_stripped_quarter():
    rows = tapes.synthetic(9000, seed=6)
    few = rows.filter(RESOLVED).sample(40, seed=1)
    assert backtest.load(few).outcomes["unfinished"].any()
    quarter = day("issue_d").is_between(date(2017, 1, 1), date(2017, 3, 1))
    tape = backtest.load(rows.filter(RESOLVED | ~quarter))
    assert tape.outcomes["unfinished"].sum() == len(rows.filter(RESOLVED, quarter))


@pytest.mark.parametrize("loans", [10, 40, 1200])
def test_the_guard_leaves_whole_tapes_alone(loans, small):
    for seed in range(4):
        assert not backtest.load(small.sample(loans, seed=seed)).outcomes["unfinished"].any()


def test_the_guard_tells_fast_payers_from_a_stripped_pool_of_long_loans():
    fast = book(30, NOW, term=36, speed=0.08)
    assert not backtest.load(fast, overrides=MAPPING).outcomes["unfinished"].any()
    seasoned = book(6, date(2026, 6, 5), each_month=20, term=120, speed=0.015)
    assert not backtest.load(seasoned, overrides=MAPPING).outcomes["unfinished"].any()
    stripped = seasoned.filter(pl.col("status") != "Live")
    assert backtest.load(stripped, overrides=MAPPING).outcomes["unfinished"].all()
