"""Rule 7 and the audit, on a monthly tape of new and seasoned loans, some of which skip months."""

from datetime import date

import polars as pl
import pytest

import backtest
from backtest.publishers.servicing import outcomes
from backtest.synthetic import servicing
from backtest.synthetic.servicing import ID, PERIOD
from tests.tapes import decided_by

pytestmark = pytest.mark.usefixtures("bare_runs")

MOMENT = date(2018, 7, 1)
ENDS = pl.col(PERIOD).str.to_date("%m-%d-%Y")
WALK = {
    "walk": {"step": "6mo", "start": "2018-01-01"},
    "model": {"kind": "hazard", "min_loans": 50, "min_defaults": 5},
    "selection": {"rank": "expected_return", "share": 0.5, "weight": "size"},
}


@pytest.fixture(scope="module")
def months():
    pool = servicing.Pool(months=30, buying_months=24, cdr=0.2, months_to_charge_off=3)
    rows = servicing.rows(300, pool=pool)
    in_gap = ENDS.is_between(date(2018, 5, 1), date(2018, 9, 1)) & (pl.col(ID) % 40 == 0)
    in_gap &= ENDS.min().over(ID) < date(2018, 5, 1)
    return rows.filter(~in_gap).with_columns(pl.format("Loan-{}", ID).alias(ID))


def decided(rows, **more):
    return decided_by(backtest.run("auto-loans", rows, overrides=WALK | more, jobs=1), MOMENT)


@pytest.mark.parametrize("dropped", [(), ("currentDelinquencyStatus",)])
def test_cutting_the_rows_changes_no_prediction_or_pick(months, dropped):
    rows = months.drop(dropped)
    expected = decided(rows)
    assert expected[0] and expected[1]
    # August has the first rows of the loans that were bought in July.
    assert decided(rows.filter(date(2018, 9, 1) > ENDS).reverse()) == expected


def test_the_audit_reads_the_rows_again_and_finds_a_reader_that_peeks(months, monkeypatch):
    audit = backtest.audit("auto-loans", months, overrides=WALK, jobs=1)
    assert audit.passed and "read again" in audit.findings[1]

    def peeking(listings, loans, honest=outcomes.as_bought):
        return honest(listings, loans).with_columns(vehiclevalueamount=loans["last"])

    monkeypatch.setattr(outcomes, "as_bought", peeking)
    rule = {"selection.filter": "vehiclevalueamount > 590"}
    assert "picks differ" in repr(backtest.audit("auto-loans", months, overrides=rule, jobs=1))
