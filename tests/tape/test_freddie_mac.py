"""Freddie Mac's pairs: cash, losses and when they were known, in both layouts."""

from datetime import date

import polars as pl
import pytest

import backtest
from backtest.errors import DataError

# Columns count from 1, as in Freddie Mac's guide.
LISTING = {1: 700, 2: 201002, 3: "N", 6: "000", 7: 1, 8: "P", 9: 80, 10: 30, 11: 120000, 12: 80}
LISTING |= {13: 6, 14: "R", 16: "FRM", 17: "NJ", 18: "SF", 19: "07400", 21: "P", 22: 360, 23: "01"}
LISTING |= {24: "Other sellers", 25: "A LATER SERVICER", 32: "Y"}
# 120,000 owed + 3,390 of interest + 5,000 of expenses - 90,000 of proceeds
SALE = {9: "09", 13: 201009, 14: 9000, 15: 80000, 16: 1000, 17: -5000, 22: -38390, 27: 120000}
SALE |= {28: 3390}
SALE_47 = SALE | {column: -SALE[column] for column in (14, 15, 16, 17, 22)}
NO_FIGURES = dict.fromkeys((14, 15, 16, 17, 22, 28), "")


def line(fields, width):
    return "|".join(str(fields.get(at, "")) for at in range(1, width + 1)) + "\n"


def row(month, balance, late=0, others=None, loan=1):
    """A performance row, in this month counting from January 2010."""
    period = f"{2010 + (month - 1) // 12}{(month - 1) % 12 + 1:02}"
    return {1: f"F10Q1{loan:07}", 2: period, 3: balance, 4: late, 11: 6} | (others or {})


def foreclosed(sale, loan=1):
    """Bought in September 2010, never pays, is repossessed in January and sold in March."""
    late = [0, 1, 2, 3, "RA", "R"]
    months = [row(at, 120000, each, loan=loan) for at, each in enumerate(late, 9)]
    return [*months, row(15, 0, "RA", sale, loan)]


@pytest.fixture
def load(tmp_path):
    def load(rows, width=32, listing=None, **data):
        ids = dict.fromkeys(each[1] for each in rows)
        listings = (LISTING | {20: each} | (listing or {}) for each in ids)
        (tmp_path / "a.txt").write_text("".join(line(each, 32) for each in listings))
        (tmp_path / "b.txt").write_text("".join(line(each, width) for each in rows))
        overrides = {f"data.{key}": value for key, value in data.items()}
        return backtest.load(tmp_path, overrides=overrides)

    return load


def loss_and_cash(tape):
    return tape.outcomes["net_loss"].to_list(), (tape.recoveries["cents"] / 100).to_list()


@pytest.mark.parametrize(
    ("sale", "width", "loss", "cash"),
    [
        (SALE, 30, 38390, 85000),
        (SALE | {27: "", 28: ""}, 32, 38390, 85000),  # 6 months x 5.65% / 12 x 120,000 = 3,390
        (SALE | {22: ""}, 32, 38390, 85000),
        (SALE_47, 35, 38390, 85000),
        (SALE_47 | {28: -3390}, 35, 38390, 85000),
        (SALE_47 | {35: 700}, 35, 38390, 85000),
        (SALE_47 | {35: 700, 22: 39090}, 35, 39090, 84300),
        (SALE | {15: "U"}, 32, 38390, 85000),
        (SALE | {15: "C", 22: 0}, 32, 0, 123390),
        (SALE | {7: "Y", 22: 0}, 30, 0, 123390),
        (SALE | NO_FIGURES | {7: 201103}, 35, 0, 123390),
    ],
)
def test_a_loss_and_its_cash_worked_by_hand(sale, width, loss, cash, load):
    tape = load(foreclosed(sale), width)
    assert loss_and_cash(tape) == ([loss], [cash])
    assert tape.payments.is_empty()


@pytest.mark.parametrize("actual_loss", ["", 0])
def test_unknown_proceeds_are_not_taken_for_none(actual_loss, load):
    tape = load(foreclosed(SALE | {15: "U", 22: actual_loss}), snapshot="2012-01-01")
    assert loss_and_cash(tape) == ([None], [])
    assert "proceeds are unknown: 1" in tape.notes[0]


def test_a_loss_of_zero_beside_missing_figures_is_taken_as_not_given(load):
    no_figures = foreclosed(SALE | NO_FIGURES | {22: 0})
    no_expenses = foreclosed(SALE | {17: "", 22: 0}, loan=2)
    tape = load(no_figures + no_expenses, snapshot="2012-01-01")
    assert tape.outcomes.sort("net_loss")["net_loss"].to_list() == [None, 33390]
    assert "proceeds are unknown: 1" in tape.notes[0]


@pytest.mark.parametrize(
    ("sales", "width", "message"),
    [
        ([SALE, SALE | {22: -38392}], 32, "row 14: loan F10Q10000002.*38,392.00.*38,390.00"),
        ([SALE | {28: -3390}], 32, "row 7.*come to 31,610.00"),
        ([SALE | {22: 0}], 32, "row 7.*actual loss of 0.00"),
        ([SALE | {7: "Y", 22: -100}], 32, "row 7.*actual loss of 100.00"),
        ([SALE_47, SALE_47 | {28: -3390}, SALE_47], 35, "row 14.*read as Release 47"),
    ],
)
def test_a_loss_that_is_not_the_files_own_is_refused(sales, width, message, load):
    rows = [each for loan, sale in enumerate(sales, 1) for each in foreclosed(sale, loan)]
    with pytest.raises(DataError, match=f"b.txt, {message}"):
        load(rows, width)


def test_each_file_settles_its_own_sign_of_interest(load, tmp_path):
    second = foreclosed(SALE_47 | {28: -3390}, loan=2)
    (tmp_path / "c.txt").write_text(line(second[-1], 35))
    assert load(foreclosed(SALE_47) + second[:-1], 35).outcomes["net_loss"].to_list() == [38390] * 2


@pytest.mark.parametrize(
    ("sale", "first_seen"),
    [(SALE, date(2011, 7, 1)), (SALE | NO_FIGURES | {7: 201108}, date(2011, 12, 1))],
)
def test_cash_comes_three_months_after_the_sale_or_the_repurchase(sale, first_seen, load):
    tape = load(foreclosed(sale), snapshot="2012-06-01")
    month_before = first_seen.replace(month=first_seen.month - 1)
    assert [len(tape.cut(day).recoveries) for day in (month_before, first_seen)] == [0, 1]


@pytest.mark.parametrize(
    ("data", "known"),
    [
        ({}, date(2011, 4, 1)),
        ({"default": "foreclosure"}, date(2011, 2, 1)),
        ({"default": "late", "late_months": 2}, date(2010, 12, 1)),
        ({"default": "late", "late_months": 5}, date(2011, 3, 1)),
    ],
)
def test_each_meaning_of_default_is_known_from_its_own_row(data, known, load):
    tape = load(foreclosed(SALE), **data)
    assert tape.outcomes.select("status", "known").row(0) == ("defaulted", known)
    assert tape.arrears["months_late"].to_list() == [1, 2, 3, 4, 5]


def test_rounded_balances_follow_the_schedule_as_far_as_their_rounding_allows(load):
    balances = [120000, 120000, 120000, 110000, 110000]
    rows = [row(at, balance) for at, balance in enumerate(balances, 1)]
    tape = load([*rows, row(6, 0, others={9: "01", 27: 109640.12})])
    # The instalment is 719.46, of which 600 is interest at first.
    assert tape.payments["principal"].to_list()[:3] == [
        11946,
        12006,
        12_000_000 - 23952 - 11_050_000,
    ]
    assert tape.payments["principal"].sum() == 12_000_000


def test_an_older_loans_round_balance_is_exact_and_deferred_principal_earns_nothing(load):
    tape = load([row(8, 120000), row(9, 120000, others={12: 24000}), row(10, 119000)])
    assert tape.payments["cents"].to_list() == [60_000, 100_000 + 48_000]
    assert tape.terms.age_months.tolist() == [7]


def test_missing_codes_are_missing_and_later_columns_are_left_out(load):
    codes = {1: 9999, 3: 9, 6: 999, 7: 99, 8: 9, 9: 999, 10: 999, 12: 999, 14: 9, 18: 99, 23: 99}
    listing = load([row(1, 120000), row(2, 120000)], listing=codes).listings.row(0, named=True)
    assert {name: value for name, value in listing.items() if value is not None} == {
        "loan_id": "F10Q10000001",
        "issued": date(2010, 1, 1),
        "amount": 120000,
        "annual_rate": 0.06,
        "term_months": 360,
        "age_at_purchase": 0,
        "product": "FRM",
        "purpose": "P",
        "seller": "OTHER SELLERS",
        "state": "NJ",
        "zip3": "074",
    }


def test_a_pair_reads_the_same_with_commas_a_header_and_row_numbers(
    load, tmp_path_factory, tmp_path
):
    clean = load(foreclosed(SALE))
    saved = tmp_path_factory.mktemp("saved")
    for path in tmp_path.iterdir():
        rows = pl.read_csv(path, separator="|", has_header=False)
        rows.with_row_index("").write_csv(saved / f"{path.stem}.csv")
    assert backtest.load(saved).fingerprint == clean.fingerprint


def test_a_damaged_first_row_is_not_taken_for_a_header(load):
    with pytest.raises(DataError, match="row 1: period is '2010x1'"):
        load([row(1, 120000, others={2: "2010x1"}), row(2, 120000)])


def test_a_file_that_never_says_how_late_a_loan_is_is_refused(load):
    with pytest.raises(DataError, match="does not say how late"):
        load([row(at, 120000, "") for at in range(1, 6)])


def test_origination_alone_is_on_offer_and_performance_alone_is_refused(load, tmp_path):
    load(foreclosed(SALE))
    offered = backtest.inspect(tmp_path / "a.txt")
    assert offered.summary["loans"] == 1 and "no performance file" in repr(offered)
    with pytest.raises(DataError, match="half of a Freddie Mac pair"):
        backtest.load(tmp_path / "b.txt")


def test_the_same_loans_give_the_same_cash_in_both_agencies_layouts(tmp_path):
    def cash(format):
        folder = backtest.synth(tmp_path / format, 200, format=format)
        tape = backtest.load(list(folder.glob("*_2007Q*"))).cut(date(2016, 10, 1))
        return tape.payments.sort("loan", "month").rows(), tape.recoveries.rows()

    fannie, *freddie = map(cash, ("fannie-legacy", "freddie-legacy", "freddie"))
    assert fannie[1] and freddie == [fannie, fannie]


def test_a_real_loans_whole_life(real):
    tape = backtest.load(list((real / "freddie-mac").glob("sample_*")))
    assert tape.listings.select("issued", "amount").row(0) == (date(2009, 2, 1), 157000)
    assert tape.outcomes.select("status", "known").row(0) == ("paid", date(2011, 7, 1))
    assert tape.payments["principal"][-1] == 13_627_057
    assert tape.payments["principal"].sum() == 15_700_000


def test_real_losses_are_the_files_own(real, tmp_path):
    last_rows = real / "freddie-mac/last_rows_2009.txt"
    rows = [text.split("|") for text in last_rows.read_text().splitlines()]
    stand_ins = (LISTING | {2: 200903, 11: each[26], 13: each[10], 20: each[0]} for each in rows)
    (tmp_path / "stand-ins.txt").write_text("".join(line(each, 32) for each in stand_ins))
    loans = backtest.inspect([tmp_path / "stand-ins.txt", last_rows]).loans
    ours = dict(loans.select("loan_id", "net_loss").rows())
    assert (ours.pop("F09Q10042348"), ours.pop("F09Q10060255")) == (0, None)  # repurchased
    theirs = {each[0]: -float(each[21]) for each in rows if each[6] != "Y"}
    assert len(ours) == 18 and ours == pytest.approx(theirs, abs=0.021)
    assert ours["F09Q10041087"] == 9417.61


def test_real_originations_saved_with_a_header(real):
    listings = backtest.load(real / "freddie-mac/origination_2020Q1.csv").listings
    assert len(listings) == 500
    first = listings.filter(loan_id="F20Q10000001")
    assert first.select("credit_score", "amount", "annual_rate").row(0) == (661, 66000, 0.02875)


def test_a_loss_on_a_loan_that_would_count_as_repaid_is_refused(load):
    with pytest.raises(DataError, match=r"row 7.*actual loss of 38,390\.00.*no credit event"):
        load(foreclosed(SALE | {9: "16"}))
