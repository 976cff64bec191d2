from datetime import date

import polars as pl
import pytest

import backtest
from backtest.errors import DataError
from backtest.publishers.fannie_mae import layout
from tests import tapes

ACQUIRED = "100000000001|Retail|OTHER|6|120000|360|12/2009|02/2010|80|80|1|30|700|N|"
ACQUIRED += "PURCHASE|SF|1|P|OR|074||FRM\n"
LOSS = {
    "code": "09",
    "last_paid": "03/01/2010",
    "foreclosure": "07/01/2010",
    "disposition": "09/01/2010",
}
LOSS |= {"cost_repair": 5000, "proceeds_sale": 90000}


def month(number, balance, late=0, **others):
    fields = {
        "id": "100000000001",
        "period": f"{number:02}/01/2010",
        "current_rate": 6,
        "balance": balance,
    }
    by_place = {
        layout.PERFORMANCE[name]: value
        for name, value in (fields | {"delinquent": late} | others).items()
    }
    return "|".join(str(by_place.get(at, "")) for at in range(1, 29)) + "\n"


@pytest.fixture
def foreclosed(tmp_path):
    """Bought in January, pays twice, stops, is foreclosed in July and sold in September."""
    months = [month(1, 120000), month(2, 119880), month(3, 119760)]
    months += [month(number, 119760, number - 3) for number in (4, 5, 6)] + [
        month(7, 119760, "X", **LOSS)
    ]
    (tmp_path / "Acquisition_2010Q1.txt").write_text(ACQUIRED + ACQUIRED.replace("01|", "02|", 1))
    (tmp_path / "Performance_2010Q1.txt").write_text("".join(months[::-1]))
    return tmp_path


def test_cash_and_net_loss_worked_by_hand(foreclosed):
    found = backtest.inspect(foreclosed, overrides={"data.snapshot": "2011-06-01"})
    assert found.tape.payments["cents"].to_list() == [12_000 + 60_000, 12_000 + 59_940]
    # 119,760 + 6 months x 5.65% / 12 x 119,760 + 5,000 - 90,000
    assert found.loans.select(
        "net_loss", "total_recovered", "performance_count", "foreclosure_status", "purpose", "zip3"
    ).row(0) == (38143.22, 85000, 7, True, "P", "074")
    assert (found.summary["loans"], found.summary["set_aside"]) == (1, 1)


def test_a_loss_written_back_is_dated_when_it_was_published(foreclosed):
    tape = backtest.load(foreclosed, overrides={"data.snapshot": "2011-06-01"})
    assert [
        len(tape.cut(moment).recoveries) for moment in (date(2010, 12, 1), date(2011, 1, 1))
    ] == [0, 1]
    seen = [tape.before(date(2010, at, 1)).outcomes.row(0)[1:] for at in (4, 8)]
    assert seen == [("open", None, 3, False), ("defaulted", date(2010, 8, 1), 7, True)]


def test_default_can_mean_reaching_some_months_late(foreclosed):
    tape = backtest.load(foreclosed, overrides={"data.default": "late", "data.late_months": 2})
    assert tape.outcomes["known"].to_list() == [date(2010, 6, 1)]


def test_other_credit_events_are_censored_when_default_means_foreclosure(mortgages):
    every, only = (
        backtest.inspect(mortgages, overrides={"data.default": kind})
        for kind in ("credit-event", "foreclosure")
    )
    assert (
        0
        < only.summary["defaulted"]
        == every.loans["foreclosure_status"].sum()
        < every.summary["defaulted"]
    )
    assert only.loans["total_recovered"].equals(every.loans["total_recovered"])


def test_half_a_pair_is_refused(foreclosed):
    with pytest.raises(DataError, match="half of a Fannie Mae pair"):
        backtest.load(foreclosed / "Acquisition_2010Q1.txt")


def test_both_layouts_give_the_same_ledger_and_returns(mortgages, tmp_path):
    single = backtest.synth(tmp_path, 1800, format="fannie")
    old, new = (
        backtest.run("fannie-mae", folder, overrides=tapes.QUICK) for folder in (mortgages, single)
    )
    assert tapes.decided_by(old) == tapes.decided_by(new) and len(old.predictions)
    assert old.summary["portfolio"] == new.summary["portfolio"]
    assert repr(old).index("false negative rate") < repr(old).index("AUC")


def test_a_single_file_reads_the_same_shuffled_with_a_header_or_as_parquet(tmp_path):
    path = next(backtest.synth(tmp_path / "all", 400, format="fannie").glob("*2006Q1*"))
    rows = pl.read_csv(path, separator="|", has_header=False, infer_schema=False).sample(
        fraction=1, shuffle=True, seed=1
    )
    rows.write_csv(tmp_path / "shuffled.csv", separator="|", line_terminator="|\n")
    rows.write_parquet(tmp_path / "rows.parquet")
    sources = (path, tmp_path / "shuffled.csv", tmp_path / "rows.parquet")
    first, *others = (tapes.contents(backtest.load(each)) for each in sources)
    assert others == [first, first]


def test_a_minimum_count_filters_training_but_not_what_is_scored(mortgages):
    few, many = (
        backtest.run(
            "fannie-mae",
            mortgages,
            overrides=tapes.QUICK
            | {"model.min_performance_count": count, "walk.start": "2011-01-01"},
        )
        for count in (0, 18)
    )
    assert (many.steps["train_loans"] < few.steps["train_loans"]).all()
    assert many.predictions["loan_id"].equals(few.predictions["loan_id"])


@pytest.mark.parametrize("format", ["fannie", "fannie-legacy"])
def test_workbooks_without_a_header_and_nulls_spelled_out(format, tmp_path):
    files = list(backtest.synth(tmp_path / "all", 200, format=format).glob("*2006Q1*"))
    for kind in ("xlsx", "txt"):
        (tmp_path / kind).mkdir()
    for path in files:
        rows = pl.read_csv(path, separator="|", has_header=False, infer_schema=False)
        rows.write_excel(tmp_path / f"xlsx/{path.stem}.xlsx", include_header=False)
        rows.write_csv(
            tmp_path / f"txt/{path.name}", separator="|", include_header=False, null_value="NULL"
        )
    sources = (files, tmp_path / "xlsx", tmp_path / "txt")
    first, *others = (tapes.contents(backtest.load(each)) for each in sources)
    assert others == [first, first]
