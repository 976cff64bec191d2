"""Every figure in a run's `summary.json` matches the slow oracle, with and without `data.as_of`.

`tests/summary_oracle/__init__.py` says how far each part of the oracle is independent.
"""

import json
import re
from datetime import date

import polars as pl
import pytest

import backtest
from tests import tapes
from tests.summary_oracle.months import MONTHS, first_day
from tests.summary_oracle.run import Run
from tests.summary_oracle.summary import summary as slow_summary

LOANS = 2500
STARTING_CASH = 400  # with the deposits, too little for every pick at first, and enough later
MONTHLY_DEPOSIT = 75
YIELD_PERCENT = {month: 1 + month % 7 / 4 for month in range(MONTHS)}

# The only numbers that need no value from the oracle.
NOT_FIGURES = {
    "config.": "the settings, as they were given",
    "format_version": "the version of the folder's layout",
}

# The first pattern that a figure's path ends in gives its tolerance.
AMOUNTS = "invested|received|valued|profit|value|net_income"
TOLERANCES = {
    r"p_value": 2e-6,  # not an amount, though it ends like one
    rf"[._]({AMOUNTS})(\.\d+)?": 0.006,  # rounded to the cent
    r"roc\.\d+\.\d": 0.51e-4,  # rounded to four decimals
    r"net_loss_curves\.\d+\.\d+": 0.51e-5,  # rounded to five
    r"": 2e-6,  # a whole loan's principal is kept in cents, and the oracle's is not
}


def leaves(value, path=""):
    """Each number, text, truth value or null, by its dotted path."""
    if not isinstance(value, dict | list):
        return {path.removeprefix("."): value}
    found = {}
    for key, part in value.items() if isinstance(value, dict) else enumerate(value):
        found |= leaves(part, f"{path}.{key}")
    return found


def unchecked(found, expected):
    """The figures that the oracle says nothing of. A null is a figure that does not exist."""
    figures = [path for path, value in found.items() if not isinstance(value, str | bool)]
    figures = [path for path in figures if not path.startswith(tuple(NOT_FIGURES))]
    return [path for path in figures if path not in expected]


def wrong(found, expected):
    """The paths at which the summary differs from the oracle, with both values."""
    differences = {}
    for path, value in expected.items():
        if isinstance(value, float):
            tolerance = next(TOLERANCES[end] for end in TOLERANCES if re.search(f"{end}$", path))
            value = pytest.approx(value, abs=tolerance)
        if found.get(path, "missing") != value:
            differences[path] = found.get(path, "missing"), value
    return differences


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("every-figure")
    tapes.synthetic(LOANS).write_csv(folder / "loans.csv")
    lines = [f"{first_day(month)},{percent}" for month, percent in YIELD_PERCENT.items()]
    (folder / "yields.csv").write_text("\n".join(["month,percent", *lines]))
    return folder


@pytest.fixture(scope="module", params=[None, date(2018, 7, 1)], ids=["snapshot", "as-of"])
def figures(request, folder):
    """The leaves of a stored summary, and those of the oracle's."""
    as_of = request.param
    out = folder / f"as-of-{as_of}"
    settings = {
        "model.kind": "logistic",
        "account.starting_cash": STARTING_CASH,
        "account.monthly_deposit": MONTHLY_DEPOSIT,
        "report.shuffled_check": True,
        "report.yield_series": folder / "yields.csv",
    }
    if as_of:
        settings["data.as_of"] = as_of
    loans_file = folder / "loans.csv"
    result = backtest.run("safe-high-yield", loans_file, out, overrides=tapes.QUICK | settings)
    stored = json.loads((out / "summary.json").read_text())

    slicings = stored["research"]["by"]
    run = Run(
        rows=pl.read_csv(loans_file, infer_schema_length=None).to_dicts(),
        as_of=as_of,
        step_months=int(tapes.QUICK["walk.step"].removesuffix("mo")),
        min_loans=tapes.QUICK["model.min_loans"],
        min_defaults=tapes.QUICK["model.min_defaults"],
        starting_cash=STARTING_CASH,
        monthly_deposit=MONTHLY_DEPOSIT,
        yield_percent=YIELD_PERCENT,
        forecasts=by_id(result.predictions),
        shuffled_forecasts=shuffled_forecasts(result),
        fits=frozen_fits(out / "ledger"),
        slice_labels={name: [row["label"] for row in rows] for name, rows in slicings.items()},
    )
    return leaves(stored), leaves(slow_summary(run))


def by_id(forecasts):
    return {row["loan_id"]: row for row in forecasts.to_dicts()}


def shuffled_forecasts(result):
    """They are never frozen, so they come from the run's workings."""
    desk = result.workings.priced.desk
    return by_id(desk.forecasts.shuffled.with_columns(desk.tape.listings["loan_id"]))


def frozen_fits(ledger):
    files = [json.loads(path.read_text()) for path in ledger.rglob("*.json")]
    fits = [fit for file in files for fit in file.get("epochs", [])]
    return sorted(fits, key=lambda fit: fit["start"])


def test_every_figure_has_a_value_from_the_oracle(figures):
    assert unchecked(*figures) == []


def test_every_figure_matches_the_oracle(figures):
    assert wrong(*figures) == {}


def test_the_run_has_open_and_late_loans_and_an_account_that_limits_it(figures):
    found, _ = figures
    assert 0 < found["portfolio.open_loans"] < found["portfolio.loans"]
    written_down = found["portfolio.by_valuation.write-down.valued"]
    assert written_down < found["portfolio.by_valuation.par.valued"]
    assert found["portfolio.bridge.recoveries"] > 0
    assert STARTING_CASH < found["account.put_in"] < found["portfolio.invested"]
    assert found["account.buy_all.loans"] < found["buy_all.loans"]


@pytest.mark.parametrize("as_of", ["2019-04-01", "2019-12-01", None])
def test_a_loan_that_pays_on_time_earns_its_own_rate_at_par_on_any_day(as_of):
    # Eleven instalments on $1,200 at 1% a month, of which $322.24 is principal.
    terms = {"term": "36 months", "installment": 39.86, "total_rec_prncp": 322.24}
    loan = tapes.loan(1, "Jan-2019", "Current", "Dec-2019", 438.46, **terms)
    settings = {"costs.service_fee": 0}
    if as_of:
        settings["data.as_of"] = as_of
    result = backtest.run("buy-all", tapes.frame(loan), overrides=settings)
    by_valuation = result.summary["portfolio"]["by_valuation"]
    for method in ("par", "write-down"):
        assert by_valuation[method]["irr"] == pytest.approx(1.01**12 - 1, abs=1e-4)


def test_a_new_a_changed_and_a_lost_figure_are_all_noticed():
    expected = leaves({"portfolio": {"irr": 0.05, "roi": 0.1, "profit": 10.0}})
    found = leaves({"portfolio": {"irr": 0.05001, "profit": 10.01, "new": [1, None, "text"]}})
    assert unchecked(found, expected) == ["portfolio.new.0", "portfolio.new.1"]
    assert list(wrong(found, expected)) == ["portfolio.irr", "portfolio.roi", "portfolio.profit"]
