"""Relief, labels, filing and damaged cells: what must and must not move a mortgage's money."""

import tempfile
from datetime import date
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import backtest
from backtest.errors import DataError
from backtest.portfolio import experience, projection
from backtest.publishers.fannie_mae import layout
from tests import tapes

pytestmark = pytest.mark.usefixtures("bare_runs")

WHOLE = {"selection.weight": "size"}
LISTING = {"rate": 6, "amount": 120000, "term": 360, "origination": "122009", "ltv": 80}
SOLD = {"code": "09", "last_paid": "032010", "disposition": "092010", "proceeds_sale": 90000}


def row(month, balance, late=0, loan=1, **others):
    """A row of the single file, in this month counting from January 2010."""
    fields = LISTING | {
        "id": 100_000_000_000 + loan,
        "period": f"{(month - 1) % 12 + 1:02}{2010 + (month - 1) // 12}",
        "current_rate": 6,
        "balance": balance,
        "delinquent": late,
    }
    by_place = {layout.SINGLE[name]: value for name, value in (fields | others).items()}
    return "|".join(str(by_place.get(at, "")) for at in range(1, 109)) + "\n"


@pytest.fixture
def load(tmp_path):
    def load(*rows):
        (tmp_path / "loans.csv").write_text("".join(rows))
        return backtest.load(tmp_path / "loans.csv")

    return load


def buy_all(data, **overrides):
    return backtest.run("buy-all", data, overrides=WHOLE | overrides).summary["portfolio"]


@pytest.mark.parametrize("column", ["non_interest_bearing", "payment_deferral"])
def test_deferred_principal_earns_no_interest_and_bears_no_fee(column, load):
    tape = load(row(1, 120000), row(2, 120000, **{column: 24000}), row(3, 0, "XX", code="01"))
    assert tape.payments["cents"].to_list() == [60_000, 12_000_000 + 48_000]
    # 0.35% a year on 120,000 for a month, and on 96,000 for a month
    assert buy_all(tape)["profit"] == 600 + 480 - 35 - 28


def test_lost_interest_leaves_out_the_deferred_balance_of_the_row_before(load):
    months = [row(at, 120000, max(at - 3, 0), non_interest_bearing=24000) for at in range(1, 7)]
    tape = load(*months, row(7, 0, "XX", **SOLD))
    # 120,000 + 6 months x 5.65% / 12 x 96,000 - 90,000
    assert tape.outcomes["net_loss"].item() == 32712


@pytest.mark.parametrize("shown_in", [(2, 3, 4), (2,), (2, 4), (4,)])
def test_forgiven_principal_is_lost_once_whichever_rows_show_it(shown_in, load):
    forgiven = {month: {"forgiven": 20000} if month in shown_in else {} for month in (2, 3, 4)}
    tape = load(
        row(1, 120000),
        row(2, 100000, **forgiven[2]),
        row(3, 100000, **forgiven[3]),
        row(4, 0, "XX", **SOLD, **forgiven[4]),
    )
    assert buy_all(tape, **{"costs.annual_fee": 0})["profit"] == 600 + 500 + 90000 - 120000
    # 100,000 + 6 months x 5.65% / 12 x 100,000 + 20,000 - 90,000
    assert tape.outcomes["net_loss"].item() == 32825


def test_forgiven_principal_of_an_open_loan_is_a_loss_from_its_month_on(load):
    tape = load(row(1, 120000), row(2, 120000), row(3, 90000, forgiven=30000))
    at_par = {"valuation.method": "par"}
    now = buy_all(tape, **at_par)
    assert (now["valued"], now["loss_rate"]) == (90000, 0.25)
    assert buy_all(tape, **at_par, **{"data.as_of": "2010-03-01"})["valued"] == 120000


def test_an_open_loan_is_projected_at_its_current_rate_on_what_bears_interest(load, monkeypatch):
    tape = load(
        row(1, 120000, term=3),
        row(2, 120000, term=3),
        row(3, 120000, term=3, current_rate=3, non_interest_bearing=24000),
    )
    monkeypatch.setattr(experience, "LEAST_DEFAULTS", 0)
    monkeypatch.setattr(experience, "LEAST_LOANS", 0)
    monkeypatch.setattr(projection.Curve, "ahead", lambda _, terms, ages, *groups: 0.0 * ages)
    # One instalment is left: all the principal, and a month at 3% less 0.35% on 96,000.
    assert buy_all(tape)["valued"] == 120000 + 240 - 28


def test_an_instalment_that_is_taken_back_and_reported_again_counts_once(load):
    late = [0, 1, 2, 0, 4, 0]
    tape = load(*(row(at, 120000, months) for at, months in enumerate(late, 1)))
    assert tape.payments["cents"].sum() == 5 * 60_000


def test_a_short_sale_is_no_foreclosure_though_it_has_a_foreclosure_date(load, tmp_path):
    load(
        *(row(1, 120000, loan=loan) for loan in (3, 9)),
        *(row(2, 0, loan=loan, code=loan, foreclosure="022010") for loan in (3, 9)),
    )
    loans = backtest.inspect(
        tmp_path / "loans.csv", overrides={"data.default": "foreclosure"}
    ).loans
    assert loans.select("status", "foreclosure_status").rows() == [
        ("removed", False),
        ("defaulted", True),
    ]


def buy_all_written_down(data, overrides):
    result = backtest.run("buy-all", data, overrides=overrides | {"valuation.method": "write-down"})
    return result.summary["portfolio"]["valued"]


@pytest.mark.parametrize("when", [{}, {"data.as_of": "2011-03-15", "data.publication_lag": 2}])
def test_the_meaning_of_default_never_touches_the_money(when, mortgages):
    labels = [{"data.default": "foreclosure"}, {"data.default": "late", "data.late_months": 1}]
    usual = backtest.run("buy-all", mortgages, overrides=when)
    assert usual.summary["portfolio"]["valued"] != buy_all_written_down(mortgages, when)
    for label in labels:
        other = backtest.run("buy-all", mortgages, overrides=when | label)
        assert other.summary["portfolio"] == usual.summary["portfolio"]
        assert other.cashflows.equals(usual.cashflows)


def test_a_sale_after_the_last_month_of_a_running_tape_is_not_yet_known(load):
    running = [row(at, 120000, loan=2) for at in range(1, 6)]
    tape = load(*running, row(1, 120000), row(2, 120000), row(3, 0, "XX", **SOLD))
    assert (tape.snapshot, len(tape.recoveries)) == (date(2010, 5, 1), 0)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"balance": 1200000}, "row 3: loan 100000000001 in 2010-03 owes 1,200,000.00.*unit"),
        ({"late": 40}, "row 3.*40 months late, but only 3 months old"),
        ({"period": "032001"}, "row 3.*outside the life of a loan made in 2009-12"),
        ({"period": "062010"}, "row 3.*later than any other loan's row.*mistyped"),
        ({"period": "022010", "balance": 119000}, "row 3.*two balances.*row 2"),
        (SOLD | {"proceeds_sale": 9000000}, "row 3.*proceeds of 9,000,000.00, on 120,000.00"),
        (SOLD | {"cost_tax": -900000}, "row 3.*costs of -900,000.00"),
        (SOLD | {"disposition": "092101"}, "row 3.*disposition is dated 2101-09"),
        ({"forgiven": 500000}, "row 3.*500,000.00 forgiven"),
    ],
)
def test_a_row_that_cannot_be_is_refused_with_its_figures(cells, message, load):
    rows = [row(at, 120000, loan=loan) for loan in (1, 2) for at in range(1, 6)]
    rows[2] = row(3, **{"balance": 120000} | cells)
    with pytest.raises(DataError, match=message):
        load(*rows)


def test_months_that_most_loans_skip_are_refused_as_a_missing_file(load):
    with pytest.raises(DataError, match="A file seems to be missing"):
        load(*(row(at, 120000, loan=loan) for loan in range(6) for at in (1, 2, 6)))


def test_of_two_downloads_the_one_that_runs_later_wins(tmp_path):
    (tmp_path / "b.csv").write_text(row(1, 120000) + row(2, 119000))
    (tmp_path / "a.csv").write_text(row(1, 120000) + row(2, 119500) + row(3, 119000))
    assert backtest.load(tmp_path).payments["principal"].to_list() == [50_000, 50_000]


def read_rows(files):
    return pl.concat(
        pl.read_csv(file, separator="|", has_header=False, infer_schema=False) for file in files
    )


def write_rows(rows, path):
    rows.write_csv(path, separator="|", include_header=False)


def column(rows, name):
    return rows.columns[layout.SINGLE[name] - 1]


@pytest.fixture(scope="module")
def quarters(tmp_path_factory):
    return backtest.synth(tmp_path_factory.mktemp("single"), 72, format="fannie")


@pytest.fixture(scope="module")
def all_rows(quarters):
    return read_rows(sorted(quarters.iterdir()))


@pytest.fixture(scope="module")
def whole(quarters):
    return backtest.load(quarters)


def assert_same(tape, other):
    assert tapes.contents(tape) == tapes.contents(other)
    assert tape.outcomes.equals(other.outcomes)
    assert tape.recoveries.equals(other.recoveries)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.sampled_from(["place", "year", "chance"]), st.integers(1, 4), st.integers(0, 99))
def test_any_split_into_files_gives_the_same_tape(all_rows, whole, by, files, seed):
    place = pl.int_range(pl.len())
    file = {
        "place": (place + seed) * files // pl.len(),
        "year": pl.col(column(all_rows, "period")).str.tail(4).cast(int) % files,
        "chance": place.hash(seed) % files,
    }[by]
    with tempfile.TemporaryDirectory() as folder:
        for (name,), rows in all_rows.group_by(file.alias("file")):
            write_rows(rows, Path(folder) / f"{name}.csv")
        assert_same(backtest.load(folder), whole)


def test_legacy_performance_split_by_year_gives_the_same_tape(tmp_path):
    folder = backtest.synth(tmp_path / "pairs", 12, format="fannie-legacy")
    (tmp_path / "years").mkdir()
    write_rows(read_rows(folder.glob("*Acquisition*")), tmp_path / "years/loans.txt")
    for (year,), rows in read_rows(folder.glob("*Performance*")).group_by(
        pl.nth(1).str.tail(4).alias("year")
    ):
        write_rows(rows, tmp_path / f"years/{year}.txt")
    assert_same(backtest.load(tmp_path / "years"), backtest.load(folder))


MONEY = st.sampled_from([None, "0", "1", "-50000", "90000", "400000", "1234567", "12345678"])
MONTH = st.builds("{:02}{}".format, st.integers(1, 12), st.sampled_from([1999, 2009, 2017, 2061]))
DAMAGE = {
    **dict.fromkeys(("balance", "amount", "proceeds_sale", "cost_repair", "forgiven"), MONEY),
    **dict.fromkeys(("rate", "current_rate"), st.sampled_from([None, "0.06", "29", "625"])),
    **dict.fromkeys(("period", "disposition"), MONTH),
    "delinquent": st.sampled_from(["0", "XX", "7", "60", "99"]),
    "code": st.sampled_from([None, "01", "09", "16", "44"]),
}


@pytest.fixture(scope="module")
def whole_profit(whole):
    return buy_all(whole)["profit"]


@settings(max_examples=16, deadline=None, derandomize=True)
@given(st.data())
def test_one_damaged_cell_is_refused_or_moves_only_its_loan(all_rows, whole, whole_profit, data):
    name = data.draw(st.sampled_from(sorted(DAMAGE)))
    ids = all_rows[column(all_rows, "id")]
    loan = whole.listings.row(data.draw(st.integers(0, len(whole) - 1)), named=True)
    own = (ids == loan["loan_id"]).arg_true().to_list()
    at = data.draw(st.sampled_from([own[0], own[-1], own[-2], own[len(own) // 2]]))
    damaged = all_rows[column(all_rows, name)].clone().scatter(at, data.draw(DAMAGE[name]))
    with tempfile.TemporaryDirectory() as folder:
        write_rows(all_rows.with_columns(damaged), Path(folder) / "loans.csv")
        try:
            tape = backtest.load(folder)
        except DataError as error:
            assert "loans.csv, row " in str(error)
            return
    interest = loan["amount"] * loan["annual_rate"] * len(own) / 12
    assert tape.snapshot == whole.snapshot
    assert abs(buy_all(tape)["profit"] - whole_profit) <= 2 * loan["amount"] + interest


def test_a_change_to_later_rows_moves_no_earlier_prediction(mortgages, tmp_path):
    write_rows(read_rows(mortgages.glob("*Acquisition*")), tmp_path / "loans.txt")
    rows = read_rows(mortgages.glob("*Performance*"))
    earlier = rows.filter(pl.nth(1).str.tail(4) < "2011")
    write_rows(earlier, tmp_path / "months.txt")
    overrides = tapes.QUICK | {"walk.end": "2010-12-01", "data.default": "late"}
    cut, full = (
        backtest.run("fannie-mae", folder, overrides=overrides) for folder in (tmp_path, mortgages)
    )
    assert len(cut.predictions)
    assert tapes.decided_by(cut) == tapes.decided_by(full)


def test_a_real_loss_leaves_the_deferred_balance_out_of_lost_interest(real):
    loans = backtest.inspect(real / "fannie-mae/legacy").loans
    net_loss = loans.filter(loan_id="100264653270")["net_loss"].item()
    assert net_loss == pytest.approx(135_957.92, abs=0.011)


def test_arrears_have_a_row_for_each_change_until_the_loan_ends(load):
    late = [1, 1, "XX", 2, 0, 0, 1]
    months = [row(at, 120000, months) for at, months in enumerate(late, 1)]
    tape = load(*months, row(8, 0, 2, code="01"), row(1, 120000, loan=2), row(2, 120000, 1, loan=2))
    january = 40 * 12
    expected = [(0, 0, 1), (0, 3, 2), (0, 4, 0), (0, 6, 1), (1, 1, 1)]
    assert tape.arrears.select("loan", pl.col("month") - january, "months_late").rows() == expected


def test_age_at_purchase_counts_the_instalments_due_by_the_first_period(load):
    firsts = {1: "022010", 2: "042010", 3: "062010", 4: ""}
    tape = load(*(row(4, 120000, loan=loan, first_payment=day) for loan, day in firsts.items()))
    assert tape.terms.age_months.tolist() == [3, 1, 0, 3]
