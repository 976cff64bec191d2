"""Open bullets, and forecasts of short ones, against what such loans earn in the end."""

from datetime import date

import numpy as np
import polars as pl
import pytest

import backtest
from backtest.config.scenarios import Valuation
from backtest.errors import ConfigError
from backtest.models.timing import forecast_from
from backtest.portfolio.book import Book
from backtest.tape.economics import Economics
from tests.lenders import MAPPING

NOW = date(2023, 1, 1)


def bullets(months, issue_months, each=100, bad=10):
    """Loans at 12%, issued from January 2020 and seen to their ends. The first `bad` default."""
    at = pl.int_range(each * issue_months)
    issued = pl.date(2020, 1, 15).dt.offset_by(pl.format("{}mo", at // each))
    defaults = at % each < bad
    return pl.select(
        id=at,
        issued=issued,
        amount=1000,
        rate=12,
        term=months,
        status=pl.when(defaults).then(pl.lit("Default")).otherwise(pl.lit("Repaid")),
        closed=issued.dt.offset_by(pl.format("{}mo", months + 5 * defaults)),
        paid=pl.when(defaults).then(0).otherwise(1000 + 10 * months),
    )


def chances_of_current_loans(rows, as_of):
    tape = backtest.load(rows, overrides=MAPPING | {"data.repayment": "bullet"}, jobs=1)
    book = Book.of(tape, as_of, Valuation())
    current = np.flatnonzero(book.is_open & book.tape.outcomes["stopped"].is_null().to_numpy())
    return book, book.expect(current)


def test_a_bullet_a_month_from_its_end_has_all_of_its_risk_still_to_come():
    book, expected = chances_of_current_loans(bullets(24, 36), NOW)
    assert not book.too_young
    assert expected.p_default.max() == pytest.approx(0.1, abs=0.003)


def test_bullets_that_are_not_yet_due_are_no_sign_that_few_default():
    book, expected = chances_of_current_loans(bullets(48, 36), NOW)
    assert book.too_young
    # The prior is 0.6 times (12% - 4%) for four years. In the last, 16% of the oldest prepay.
    assert expected.p_default.max() == pytest.approx(0.84 * -np.expm1(-0.048 * 4), abs=0.01)


def test_a_payday_loan_is_forecast_to_break_even_where_it_does():
    listings = pl.DataFrame(
        {
            "issued": NOW,
            "annual_rate": 3.65,
            "term_months": 1,
            "repayment_kind": "bullet",
            "days_to_maturity": [14, 45],
        }
    )
    even = 1 - 1 / np.array([1.14, 1.45])
    forecast = forecast_from(even, listings, Economics(recovery_rate=0))
    assert forecast.expected_return == pytest.approx([0, 0], abs=0.005)
    assert forecast.p_default == pytest.approx(even)


def test_bullets_that_are_mostly_repaid_early_keep_their_share_of_defaults():
    early = pl.col("id") % 100 >= 30
    rows = bullets(6, 36, bad=5).with_columns(
        closed=pl.when(early).then(pl.col("issued").dt.offset_by("2mo")).otherwise("closed"),
        paid=pl.when(early).then(1020).otherwise("paid"),
    )
    _, expected = chances_of_current_loans(rows, NOW)
    newest, oldest = expected.p_default[[-1, 0]]
    assert newest == pytest.approx(0.05, abs=0.005)
    assert oldest == pytest.approx(5 / 30, abs=0.03)


def test_a_seasoned_bullet_is_not_bought_without_its_accrued_interest():
    loan = {"id": "a", "issued": "2020-01-15", "amount": 1000, "rate": 12, "term": 12, "owed": 1000}
    rows = pl.DataFrame({"period": ["2020-12", "2021-01"], "left": [1000, 0], "paid": [0, 1120]})
    rows = rows.with_columns(charged_off=0, **{name: pl.lit(cell) for name, cell in loan.items()})
    columns = {name: name for name in ("issued", "amount", "rate", "term")}
    history = {name: name for name in ("id", "period", "paid", "charged_off")}
    data = {
        "repayment": "bullet",
        "columns": columns | {"rate_unit": "percent"},
        "history": history | {"opening_balance": "owed", "closing_balance": "left"},
    }
    config = {"data": data, "model": {"kind": "none"}, "selection": {"weight": "size"}}
    with pytest.raises(ConfigError, match="accrued") as refusal:
        backtest.run(config, rows, jobs=1)
    price = str(refusal.value).split('"')[1]
    result = backtest.run(config | {"purchase": {"price": price}}, rows, jobs=1)
    assert result.roi == pytest.approx(1120 / 1100 - 1, abs=1e-6)
