"""Mapped monthly tapes. The small tape's answers are worked out by hand."""

from datetime import date

import polars as pl
import pytest

import backtest
from backtest.config.learning import Costs
from backtest.config.scenarios import Valuation
from backtest.errors import ConfigError, DataError, LookAheadError
from backtest.portfolio.book import Book
from backtest.portfolio.cash import Payments
from backtest.publishers.reading import read_offered
from backtest.synthetic import servicing
from backtest.tape.core import Late

NAMES = "id made month open close paid principal lost back days state"
# Every loan lent 1,000 at 12% for 10 months. A is new; the others were made in October.
LINES = """
A 2019-12 2020-01 1000 900  110 100 0   0  0  Current
A 2019-12 2020-02 900  900  0   0   0   0  35 Late
A 2019-12 2020-03 900  700  218 200 0   0  0  Current
A 2019-12 2020-04 700  600  107 100 0   0  0  Current
B 2019-10 2020-01 800  700  108 100 0   0  0  Current
B 2019-10 2020-02 700  0    707 700 0   0  0  Repaid
C 2019-10 2020-01 800  700  108 100 0   0  0  Current
C 2019-10 2020-02 700  700  0   0   0   0  31 Late
C 2019-10 2020-03 700  0    0   0   700 0  61 Lost
C 2019-10 2020-04 0    0    0   0   0   50 0  Lost
D 2019-10 2020-01 800  700  108 100 0   0  0  Current
D 2019-10 2020-02 700  600  107 100 0   0  0  Current
"""
ROWS = pl.DataFrame(
    [line.split() for line in LINES.strip().splitlines()], NAMES.split(), orient="row"
).with_columns(pl.nth(range(3, 10)).cast(pl.Float64), lent=1000, rate=12, term=10, score=700)
COLUMNS = {"issued": "made", "amount": "lent", "rate": "rate", "rate_unit": "percent"}
HISTORY = {
    "id": "id",
    "period": "month",
    "opening_balance": "open",
    "closing_balance": "close",
    "paid": "paid",
    "principal_paid": "principal",
    "charged_off": "lost",
    "recoveries": "back",
    "days_late": "days",
    "status": "state",
}
STATUSES = {"open": "Current", "late_31_120": "Late", "paid": "Repaid", "defaulted": "Lost"}
AMOUNTS = {"paid": "paid", "principal_paid": "principal", "charged_off": "lost"}
RUNNING = ROWS.with_columns(pl.col(*AMOUNTS.values(), "back").cum_sum().over("id"))
JANUARY = 50 * 12


def config(without="", features=("score",), **history):
    mapped = {key: name for key, name in HISTORY.items() if key not in without.split()}
    columns = COLUMNS | {"term": "term", "features": features}
    statuses = STATUSES | {"removed": "Sold"}
    data = {"columns": columns, "history": mapped | history, "statuses": statuses}
    return {"data": data, "selection": {"weight": "size"}, "valuation": {"method": "par"}}


def load(rows=ROWS, without="", **history):
    return backtest.load(rows, config(without, **history))


def edited(loan, month, /, rows=ROWS, **values):
    here = (pl.col("id") == loan) & (pl.col("month") == f"2020-0{month}")
    changes = (pl.when(here).then(pl.lit(new)).otherwise(k).alias(k) for k, new in values.items())
    return rows.with_columns(changes)


def by_loan(tape):
    """Each loan's status, and its dollars bought, paid and recovered."""
    recovered = dict(tape.recoveries.group_by("loan").sum().select("loan", "cents").rows())
    loans = zip(tape.listings["loan_id"], tape.outcomes.rows(named=True), strict=True)
    return {
        id: (o["status"], o["funded"] / 100, tape.cents_paid[at] / 100, recovered.get(at, 0) / 100)
        for at, (id, o) in enumerate(loans)
    }


RIGHT = {
    "A": ("open", 1000, 435, 0),
    "B": ("paid", 800, 815, 0),
    "C": ("defaulted", 800, 108, 50),
    "D": ("removed", 800, 215, 0),
}
BOUGHT_LATER = {"B": ("paid", 700, 707, 0), "C": ("defaulted", 700, 0, 50)}
BOUGHT_LATER["D"] = ("removed", 700, 107, 0)


@pytest.fixture(scope="module")
def small():
    return load()


def test_loans_are_bought_at_their_first_balance_and_end_when_their_rows_say(small):
    assert by_loan(small) == RIGHT
    assert small.listings.select("issued", "age_at_purchase", "purchase_balance").rows() == [
        (date(2019, 12, 1), 0, 1000),
        *[(date(2019, 12, 31), 2, 800)] * 3,
    ]
    assert small.outcomes["known"].to_list() == [None, date(2020, 3, 1), date(2020, 4, 1), None]
    assert "with a balance: 1, owing 600.00" in small.notes[0]


def test_what_is_owed_is_valued_and_every_month_held_bears_the_fee(small):
    result = backtest.run(config(), small)
    assert result.positions["valued"].to_list() == [600, 0, 0, 600]
    costly = small.assuming(Costs(annual_fee=0.12), 0)
    (runs,) = Payments(costly).runs_of(pl.Series([2]).to_numpy())
    assert runs.fee.tolist() == pytest.approx([800, 700, 700])


@pytest.mark.parametrize("without", ["status", "days_late"])
def test_arrears_come_from_days_late_or_from_status_words(without):
    tape = load(without=without)
    assert tape.layout.records_lateness
    assert tape.arrears.drop("missing").rows() == [
        (0, JANUARY + 1, 1),
        (0, JANUARY + 2, 0),
        (2, JANUARY + 1, 1),
    ]


def test_days_late_may_be_left_empty_for_current_loans(small):
    assert load(ROWS.with_columns(pl.col("days").replace(0, None))).arrears.equals(small.arrears)


def test_a_past_day_has_the_write_down_band_that_its_days_late_gave(small):
    late = small.cut(date(2020, 3, 1)).outcomes["late"]
    assert late.filter(small.listings["loan_id"] == "A").item() == Late.DAYS_31_120


def test_days_late_that_never_show_a_default_coming_are_refused():
    rows = servicing.rows(200, 0, servicing.Pool(months=9, buying_months=2, cdr=0.6))
    zeros = rows.with_columns(currentDelinquencyStatus=0)
    with pytest.raises(DataError, match="never shows an open loan 30 days late"):
        backtest.load(zeros, "auto-loans")


@pytest.mark.parametrize("without", ["status days_late", "status"])
def test_loans_that_stop_paying_were_late_then_unless_they_were_ahead(without):
    idle = [
        {"id": name, "month": f"2020-0{month}", "open": owed, "close": owed}
        for name, owed in (("ahead", 200.0), ("behind", 800.0))
        for month in range(1, 5)
    ]
    rows = pl.DataFrame(idle).join(ROWS[7].drop(*idle[0]), how="cross")
    rows = rows.with_columns(days=pl.lit(None, pl.Float64))
    april = date(2020, 4, 1)
    for tape in (rows, rows.filter(pl.col("month") < "2020-04")):
        late = load(tape, without=without).cut(april).outcomes["late"]
        assert late.to_list() == [Late.CURRENT, Late.DAYS_31_120]


def test_the_months_observed_do_not_tell_which_loans_have_a_row_to_come(small):
    counts = small.before("2020-03-01").outcomes["performance_count"]
    assert counts.to_list() == [3, 3, 3, 3]  # B and D have no row for March


@pytest.mark.parametrize(
    "without",
    [
        "status days_late",
        "charged_off",
        "closing_balance",
        "principal_paid",
        "paid",
        "paid principal_paid",
        "principal_paid charged_off",
        "closing_balance principal_paid",
    ],
)
def test_fewer_columns_give_the_same_loans(without):
    tape = load(without=without)
    assert by_loan(tape) == RIGHT
    assert tape.layout.records_lateness == ("status" not in without)


@pytest.mark.parametrize("without", ["opening_balance", "opening_balance closing_balance"])
def test_a_new_loan_needs_no_balance_but_a_seasoned_one_is_bought_later_or_refused(without):
    if "closing" in without:
        assert by_loan(load(ROWS.filter(id="A"), without)) == {"A": RIGHT["A"]}
        with pytest.raises(DataError, match="row 6: loan B in 2020-01 was made before its first"):
            load(without=without)
    else:
        assert by_loan(load(without=without)) == RIGHT | BOUGHT_LATER


def test_running_totals_hide_a_seasoned_loans_first_period():
    assert by_loan(load(RUNNING, running_totals=[*AMOUNTS, "recoveries"])) == RIGHT | BOUGHT_LATER


@pytest.mark.parametrize("without", ["", "principal_paid"])
def test_the_wrong_kind_of_amount_is_refused(without):
    with pytest.raises(DataError, match="running_totals"):
        load(RUNNING, without)
    with pytest.raises(DataError, match="running_totals"):
        load(ROWS, without, running_totals=[key for key in AMOUNTS if key != without])


def test_recoveries_that_never_fall_are_refused_as_totals():
    kept_on = pl.concat([ROWS.filter(id="C"), ROWS[9].with_columns(month=pl.lit("2020-05"))])
    many = pl.concat(kept_on.with_columns(id=pl.lit(str(at))) for at in range(8))
    with pytest.raises(DataError, match=r"recovers 50\.00, no less than in the row before"):
        load(many)
    assert by_loan(load(many, running_totals="recoveries"))["0"] == RIGHT["C"]


def test_files_in_any_order_give_the_same_tape(small, tmp_path):
    for (month,), rows in ROWS.group_by("month"):
        rows.drop("month").reverse().write_csv(tmp_path / f"tape {month}.csv")
    assert load(tmp_path, "period").fingerprint == small.fingerprint
    assert load(pl.concat([ROWS.reverse(), ROWS[:3]])).fingerprint == small.fingerprint
    (tmp_path / "tape 2020-04.csv").rename(tmp_path / "tape May 2020.csv")
    with pytest.raises(DataError, match="no loan has a row for 2020-04"):
        load(tmp_path, "period")


def test_listings_may_have_a_file_of_their_own(small, tmp_path):
    own = ("made", "lent", "rate", "term", "score")
    listings = ROWS.select("id", *own).unique().sort("id")
    ROWS.drop(own).write_csv(tmp_path / "months.csv")
    pl.concat([listings, listings[:1].with_columns(id=pl.lit("E"))]).write_csv(tmp_path / "l.csv")
    tape = load(tmp_path)
    assert (tape.fingerprint, tape.set_aside) == (small.fingerprint, {"never observed": 1})
    listings[:3].write_csv(tmp_path / "l.csv")
    with pytest.raises(DataError, match="loan D in 2020-01 is in no file of listings"):
        load(tmp_path)


def test_a_refreshed_field_is_a_feature_only_after_its_period(small):
    refreshed = edited("C", 2, score=500)
    with pytest.raises(LookAheadError, match=r"row 9: score differs.*buy_after_first_period"):
        load(refreshed)
    assert load(refreshed, known_at_purchase="score").listings.equals(small.listings)
    with pytest.raises(LookAheadError, match="'days' is an outcome"):
        load(features=["days"])
    later = refreshed.filter(pl.col("month") > "2020-01")
    tape = load(later, features=["score", "days"], buy_after_first_period=True)
    assert tape.listings.select("loan_id", "score", "days", "purchase_balance").rows() == [
        ("A", 700, 35, 900),
        ("C", 500, 31, 700),
        ("D", 700, 0, 600),
    ]
    assert set(tape.listings["issued"]) == {date(2020, 2, 29)}
    assert tape.set_aside == {"ended before they could be bought": 1}


@pytest.mark.parametrize(
    ("changes", "expected", "valued"),
    [
        ({"close": 0, "paid": 0, "principal": 0}, ("removed", 800, 108, 0), 700),
        ({"close": 0, "paid": 0, "principal": 700, "state": "Sold"}, ("removed", 800, 808, 0), 0),
        ({"close": 0, "paid": 702, "principal": 695}, ("paid", 800, 810, 0), 0),
        ({"close": 400, "lost": 200}, ("removed", 800, 215, 0), 400),
        ({"close": 620}, ("removed", 800, 215, 0), 620),
        ({"state": "Sold"}, ("removed", 800, 215, 0), 600),
    ],
    ids=["zeroed", "sold", "waived", "partly charged off", "adjusted", "transferred"],
)
def test_a_balance_that_goes_without_cash_is_never_taken_as_repaid(changes, expected, valued):
    tape = load(edited("D", 2, **changes))
    assert by_loan(tape)["D"] == expected
    assert Book.of(tape, None, Valuation()).owed[3] == valued * 100


def test_small_adjustments_are_counted():
    assert load(edited("D", 2, close=620)).corrections == (
        "Balances that moved by other than their principal and charge-offs: 1, of 20.00 in all.",
    )


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (edited("A", 3, close=7000), "row 4: loan A in 2020-03 does not roll forward"),
        (edited("A", 4, close=60), "row 5: loan A in 2020-04 does not roll forward"),
        (edited("A", 3, open=90), "row 4: loan A in 2020-03 does not roll forward"),
        (edited("A", 3, paid=21800), "has a payment of 21,800.00"),
        (edited("A", 3, close=None), "has no closing balance"),
        (edited("A", 3, state="Odd"), "row 4: state is 'Odd'"),
        (edited("A", 3, id=None), "row 4: id is empty"),
        (edited("A", 3, month="2020-02"), "has two closing balances"),
        (edited("A", 1, month="2019-01"), "before the loan was made"),
        (edited("B", 1, lent=-1), "row 6: lent is"),
        (ROWS.filter(pl.col("month") != "2020-02"), "no loan has a row for 2020-02"),
        (ROWS.with_columns(paid="principal"), "pays principal and no interest"),
        (ROWS.rename({"close": "closed"}), "no column 'close'. Did you mean 'closed'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_rows_that_cannot_be_right_are_refused(rows, message):
    with pytest.raises(DataError, match=message):
        load(rows)


def test_sql_columns_and_a_loan_shape_apply_to_monthly_rows():
    settings = config(paid="cash", features=["tenth"])
    sql = {"cash": "paid * 1", "tenth": "score / 10"}
    settings["data"] |= {"sql": sql, "repayment": "interest-only", "currency": "EUR"}
    tape = backtest.load(ROWS, settings)
    assert by_loan(tape) == RIGHT and tape.layout.currency == "€"
    assert set(tape.listings.select("tenth", "repayment_kind").rows()) == {(70, "interest-only")}


def test_a_mapping_says_what_it_lacks():
    with pytest.raises(ConfigError, match="map charged_off or status"):
        load(without="status charged_off")
    with pytest.raises(ConfigError, match="map closing_balance"):
        load(without="closing_balance principal_paid status")


@pytest.mark.parametrize(
    ("period", "kept", "message"),
    [("03-31-2017", 3, "have no row after 2017-02"), ("02-28-2017", 22, "no row for 2017-02")],
)
def test_a_month_that_is_cut_short_is_refused(period, kept, message):
    rows = servicing.rows(30, pool=servicing.Pool(months=3, buying_months=1))
    lost = (pl.col(servicing.PERIOD) == period) & (
        pl.col(servicing.ID) >= servicing.FIRST_ID + kept
    )
    with pytest.raises(DataError, match=message):
        backtest.load(rows.filter(~lost), "auto-loans")


def test_a_filing_may_have_no_score_and_codes_that_went_through_floats():
    rows = servicing.rows(9, pool=servicing.Pool(months=1, buying_months=1, cpr=1, cdr=0))
    rows = rows.with_columns(obligorCreditScore=pl.lit("NONE"), zeroBalanceCode=1.0)
    tape = backtest.load(rows, "auto-loans")
    assert tape.listings["obligorcreditscore"].null_count() == 9
    assert set(tape.outcomes["status"]) == {"paid"}


def test_loans_on_offer_get_the_listings_that_a_backtest_would(small):
    offered = read_offered(ROWS.drop("paid", "state"), small.read_with)
    assert offered.listings.equals(small.listings)


def test_inspect_proposes_a_mapping_that_reads_the_tape(command, tmp_path):
    pool = servicing.Pool(months=5, buying_months=2, cdr=0.6, months_to_charge_off=2)
    servicing.write(tmp_path / "months", 40, 0, pool)
    status, printed, _ = command("inspect", tmp_path / "months")
    (tmp_path / "map.toml").write_text(printed)
    proposed = backtest.load(tmp_path / "months", tmp_path / "map.toml")
    shipped = backtest.load(tmp_path / "months", "auto-loans")
    assert not status and by_loan(proposed) == by_loan(shipped)
    assert len(shipped.arrears) and proposed.arrears.equals(shipped.arrears)


def test_a_mapping_of_totals_is_pointed_to_the_history_section():
    totals = config()
    del totals["data"]["history"]
    totals["data"]["columns"] |= {"id": "id", "status": "state", "paid": "paid", "closed": "month"}
    with pytest.raises(DataError, match=r"row for each loan and month.*\[data.history\]"):
        backtest.load(ROWS, totals)


def test_the_real_auto_pool_gives_its_answers_as_one_file_and_as_many(real, tmp_path):
    path = real / "auto-loans/ally_2017.monthly.csv.gz"
    tape = backtest.load(path, "auto-loans")
    counts = dict(tape.outcomes["status"].value_counts().rows())
    assert counts == {"paid": 1883, "defaulted": 115, "open": 1500, "removed": 15}
    funded = tape.outcomes["funded"]
    defaulted = tape.outcomes["status"] == "defaulted"
    repaid = tape.payments.filter(defaulted.gather(tape.payments["loan"]))["principal"].sum()
    assert (funded.sum(), tape.cents_paid.sum()) == (65_541_611_66, 61_961_952_95)
    assert tape.recoveries["cents"].sum() == 54_056_21
    assert funded.filter(defaulted).sum() - repaid == 1_456_788_39
    for fee, irr in ((0, 0.0563), (0.01, 0.0458)):
        at_par = {"valuation.method": "par", "costs.annual_fee": fee}
        assert backtest.run("auto-loans", tape, overrides=at_par).irr == pytest.approx(
            irr, abs=1e-4
        )
    for (month,), rows in pl.read_csv(path, infer_schema=False).group_by(servicing.PERIOD):
        rows.write_csv(tmp_path / f"{month}.csv")
    assert backtest.load(tmp_path, "auto-loans").fingerprint == tape.fingerprint
