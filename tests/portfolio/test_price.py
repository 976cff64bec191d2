"""Every figure at a price other than par, against the slow oracle or arithmetic done by hand."""

from datetime import date

import polars as pl
import pytest

import backtest
from backtest.errors import ConfigError, DataError, LookAheadError
from tests import lenders, tapes
from tests.summary_oracle import loans as slow
from tests.summary_oracle.months import irr, no_flows
from tests.summary_oracle.projecting import Projection

GRID = "CASE WHEN grade <= 'B' THEN 1.0312345 ELSE 0.96 END"
MERCHANT = lenders.MAPPING | {"selection.weight": "size", "purchase.price": "net_funded / amount"}


@pytest.fixture(scope="module")
def few():
    return tapes.synthetic(120)


@pytest.fixture(scope="module")
def few_tape(few):
    return backtest.load(few)


def buy(tape, price, **others):
    settings = {key.replace("__", "."): value for key, value in others.items()}
    return backtest.run("buy-all", tape, overrides={"purchase.price": price} | settings)


def slowly(rows):
    """The measures of every whole loan, bought on the GRID."""
    day = slow.valuation_day(rows, None)
    loans = slow.loans_on(day, rows)
    projection = Projection(loans, day)
    flows = no_flows()
    each = []
    for loan in loans:
        valued = projection.valued(loan)
        principal = loan.row["funded_amnt"]
        paid = round(principal * (1.0312345 if loan.grade <= "B" else 0.96), 2)
        flows += principal * valued.net
        flows[loan.issued] += principal - paid
        lost = loan.charged_off.sum() - loan.recoveries.sum()
        amortised = (principal - paid) * (1 - loan.owed)
        each.append(
            {
                "principal": principal,
                "paid": paid,
                "rate": principal * loan.annual_rate,
                "months": principal * loan.principal_months,
                "carried": paid * loan.principal_months,
                "lost": principal * lost,
                "to_lose": principal * (valued.charged_off - valued.recoveries).sum(),
                "amortised": amortised,
                "earned": principal * (loan.interest - loan.fees.sum() - lost) + amortised,
                "written_down": paid * loan.owed * loan.write_down,
            }
        )
    sums = pl.DataFrame(each).sum().row(0, named=True)
    adjusted = sums["earned"] - sums["written_down"]
    return sums, {
        "invested": sums["paid"],
        "irr": irr(flows),
        "roi": flows.sum() / sums["paid"],
        "weighted_rate": sums["rate"] / sums["principal"],
        "average_life_years": sums["months"] / 12 / sums["principal"],
        "loss_rate": sums["lost"] / sums["principal"],
        "net_loss": (sums["lost"] + sums["to_lose"]) / sums["principal"],
        "net_annualized_return": (1 + sums["earned"] / sums["carried"]) ** 12 - 1,
        "adjusted_net_annualized_return": (1 + adjusted / sums["carried"]) ** 12 - 1,
    }


def test_every_measure_on_a_grid_matches_the_oracle():
    rows = tapes.synthetic(900)
    tape = backtest.load(rows)
    settings = {"selection.weight": "size", "purchase.price": GRID}
    result = backtest.run("buy-all", tape, overrides=settings)
    sums, expected = slowly(rows.to_dicts())
    found = result.summary["portfolio"]
    assert {key: found[key] for key in expected} == pytest.approx(expected, abs=1e-5)
    assert found["bridge"]["price"] == pytest.approx(12 * sums["amortised"] / sums["carried"], 1e-4)
    assert result.summary["purchase"]["principal"] == sums["principal"]
    assert result.summary["yardsticks"]["highest_rate"]["irr"] == pytest.approx(expected["irr"])

    whole = backtest.loan_results(tape, overrides=settings)
    assert whole["invested"].equals(result.positions["invested"])
    assert whole["profit"].sum() == pytest.approx(found["profit"], abs=0.01)
    inspected = backtest.inspect(tape, overrides=settings).summary["returns"]["grade"]
    for slices in (result.by("grade").to_dicts(), inspected):
        for key in ("invested", "irr", "net_loss"):
            by_grade = [grade[key] for grade in found["by_grade"]]
            assert [each[key] for each in slices] == pytest.approx(by_grade)


def test_a_price_of_one_changes_nothing_and_no_price_changes_the_credit(few_tape):
    usual = buy(few_tape, 1)
    assert buy(few_tape, "amount / amount").summary["portfolio"] == usual.summary["portfolio"]
    dear = buy(few_tape, 1.25)
    for key in ("loss_rate", "net_loss", "average_life_years", "weighted_rate"):
        assert dear.summary["portfolio"][key] == pytest.approx(usual.summary["portfolio"][key])
    assert dear.summary["purchase"]["principal"] == 20 * 120  # each $25 note buys $20
    for vintage, curve in usual.summary["net_loss_curves"].items():
        assert dear.summary["net_loss_curves"][vintage] == pytest.approx(curve, abs=2e-5)


@pytest.mark.parametrize(("price", "weight"), [(1.02, "size"), (GRID, "equal")])
def test_buying_at_the_solved_price_earns_the_target(few_tape, price, weight):
    notes = {"selection__weight": weight, "account__note_size": 8000}  # more than some loans
    solved = buy(few_tape, price, purchase__target_irr=0.11, **notes).summary["purchase"]
    again = buy(few_tape, solved["price_for_target"], **notes)
    assert again.irr == pytest.approx(0.11, abs=1e-5)
    scaled = buy(few_tape, f"({price}) * {solved['scale_for_target']}", **notes)
    assert scaled.irr == pytest.approx(0.11, abs=1e-5)
    if weight == "size":
        assert 1.02 * solved["scale_for_target"] == pytest.approx(solved["price_for_target"])


def test_limits_tie_the_picks_to_the_price_where_a_note_is_more_than_some_loans(few_tape):
    limits = [{"name": "long", "where": "term_months = 60", "share": 0.1}]
    result = buy(few_tape, 1.02, limits=limits, account__note_size=8000)
    assert result.summary["purchase"]["picks_depend_on_price"]


def test_a_discount_that_is_booked_at_once_is_set_beside_the_projected_return(few_tape):
    at_par = buy(few_tape, 0.9, valuation__method="par")
    projected = at_par.summary["portfolio"]["by_valuation"]["projected"]["irr"]
    assert projected < at_par.irr - 0.01
    assert f"projected, the notes earn {projected:.2%}" in " ".join(repr(at_par).split())


def test_the_table_agrees_with_a_run_at_that_price_and_its_stress_test(few_tape):
    table = buy(few_tape, 1.0, selection__weight="size").summary["purchase"]
    dear = buy(few_tape, 1.02, selection__weight="size")
    (row,) = [each["irr"] for each in table["by_price"] if each["price"] == 1.02]
    stressed = dear.summary["stress"]["higher_losses"]["irr"]
    assert row[1:3] == pytest.approx([dear.irr, stressed])


def test_an_account_pays_the_price_and_values_its_loans_at_what_they_earn():
    """$1,200 at 1% a month, bought for $1,224 and seen on the day of its issue."""
    loan = tapes.frame(tapes.loan(1, "Dec-2019", "Current"))
    result = buy(loan, 1.02, selection__weight="size", account__starting_cash=2000)
    on_the_day = result.summary["account"]["on_the_day"]
    assert (on_the_day["cash"], on_the_day["loans_value"]) == (776, 1224)


@pytest.mark.parametrize(
    ("price", "error", "words"),
    [
        (102, ConfigError, "write 1.02"),
        ("102", ConfigError, "write 1.02"),
        ("102%", ConfigError, "write 1.02"),
        (0, ConfigError, "share of principal"),
        (-1, ConfigError, "share of principal"),
        (True, ConfigError, "share of principal"),
        ("100 + 2", ConfigError, "gives 102 for loan"),
        ("amount / 0", ConfigError, "for loan"),
        ("CASE WHEN grade = 'A' THEN 1.02 END", ConfigError, "no price for loan"),
        ("CASE WHEN grade = 'Z' THEN 1.02 ELSE 1 END", ConfigError, "'Z'"),
        ("grade", ConfigError, "must give a number"),
        ("1 - p_default", ConfigError, "what the seller asks"),
        ("amount / AVG(amount)", LookAheadError, "other rows"),
        ("LEAD(amount) OVER () / amount", LookAheadError, "other rows"),
        ("total_pymnt / amount", LookAheadError, "outcome"),
    ],
)
def test_a_faulty_price_is_refused_before_the_walk(few_tape, monkeypatch, price, error, words):
    monkeypatch.setattr("backtest.study.running.forecast", None)
    with pytest.raises(error, match=words):
        buy(few_tape, price)


def merchant_loans(**others):
    """Six payments of $100 for $570: 1.4856% a month, by a spreadsheet's RATE."""
    common = {"amount": 600, "rate": 0, "term": 6, "status": "Repaid", "paid": 600}
    rows = [
        {"id": at, "issued": date(2022, at, 15), "closed": date(2022, at + 6, 15), **common}
        for at in (1, 2, 3)
    ]
    return tapes.frame(*(row | {"Net Funded": "$570.00", "shop": "A"} | others for row in rows))


def test_a_price_reads_an_unmapped_column_that_is_no_feature_and_no_part_of_the_tape():
    by_shop = {"purchase.price": "CASE WHEN shop = 'A' THEN net_funded / amount END"}
    tape = backtest.load(merchant_loans(), overrides=MERCHANT | by_shop)
    assert backtest.run("buy-all", tape, overrides=MERCHANT).irr == pytest.approx(0.1936, abs=5e-5)
    without = backtest.load(merchant_loans(), overrides=lenders.MAPPING)
    assert (tape.fingerprint, tape.layout.features) == (
        without.fingerprint,
        without.layout.features,
    )
    with pytest.raises(ConfigError, match="Pass the config to load"):
        backtest.run("buy-all", without, overrides=MERCHANT)
    assert backtest.audit("buy-all", merchant_loans(), overrides=MERCHANT).passed


def test_a_stored_run_is_not_sliced_at_other_prices_than_its_own(tmp_path):
    backtest.run("buy-all", merchant_loans(), tmp_path, overrides=MERCHANT)
    assert backtest.Result.open(tmp_path).by("amount", data=merchant_loans())[
        "invested"
    ].to_list() == [1710]
    with pytest.raises(DataError, match="prices differ"):
        backtest.Result.open(tmp_path).by("amount", data=merchant_loans(**{"Net Funded": 560}))


def test_a_price_column_must_have_one_number_for_each_loan():
    twice = pl.concat([merchant_loans(), merchant_loans(**{"Net Funded": 560})])
    with pytest.raises(DataError, match=r"loan '1' has rows with 570.0 and 560.0"):
        backtest.load(twice, overrides=MERCHANT)
    with pytest.raises(DataError, match=r"row \d.*Net Funded is '57O'"):
        backtest.load(merchant_loans(**{"Net Funded": "57O"}), overrides=MERCHANT)


def test_paying_102_for_the_real_files_whole_loans(real_tape):
    result = buy(real_tape, 1.02, selection__weight="size")
    assert result.irr == pytest.approx(0.046, abs=0.001)
