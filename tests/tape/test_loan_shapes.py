"""Loans that are not level and monthly, against a day-by-day oracle and figures worked by hand."""

from datetime import date, timedelta
from functools import cache

import numpy as np
import polars as pl
import pytest

import backtest
from backtest.errors import ConfigError, DataError
from backtest.money.returns import irr
from backtest.tape.core import Late
from tests.lenders import MAPPING, mapped, months_after, row
from tests.shape_oracle import SHAPES, Loan, daily_irr, lend

BY_COLUMN = MAPPING | {"data.columns.repayment": "kind", "data.columns.payment_frequency": "often"}
ON_SCHEDULE = {"data.columns.paid": [], "data.columns.charged_off": "lost"}
LONG_AFTER = date(2024, 1, 1)
START = date(2022, 1, 14)


def rows_of(loans):
    return mapped(*(loan.row(f"{at:04}") for at, loan in enumerate(loans)))


def tape_of(loans, settings=None):
    return backtest.load(rows_of(loans), overrides=BY_COLUMN | (settings or {}), jobs=1)


def run(rows, settings):
    return backtest.run("buy-all", rows, overrides={"selection.weight": "size"} | settings, jobs=1)


def places(tape):
    """Where each of the tape's loans is in the oracle's list."""
    return tape.listings["loan_id"].cast(int).to_numpy()


def principal_owed(tape):
    repaid = np.bincount(tape.payments["loan"], tape.payments["principal"], len(tape))
    return (tape.outcomes["funded"].to_numpy() - repaid) / 100


def irr_of(tape, which):
    flows = np.zeros(tape.issue_months[-1] + 20)
    np.subtract.at(flows, tape.issue_months[which], tape.outcomes["funded"].to_numpy()[which])
    for loan, month, months, cents, *_ in tape.payments.rows():
        if which[loan]:
            flows[month : month + months] += cents
    return irr(flows)


@cache
def finished():
    """Twenty loans of each shape, some defaulted and some repaid early, on one tape."""
    loans = [loan for shape in SHAPES.values() for loan in lend(shape, LONG_AFTER, 20)]
    return loans, tape_of(loans), tape_of(loans, ON_SCHEDULE)


@pytest.mark.parametrize("name", SHAPES)
def test_rebuilt_cash_has_the_oracles_cents_losses_and_irr(name):
    loans, tape, _ = finished()
    ours = [loans[at] for at in places(tape)]
    which = np.array([loan.shape == SHAPES[name] for loan in ours])
    own = [loan for loan in ours if loan.shape == SHAPES[name]]
    paid = [round(100 * sum(dollars for _, dollars in loan.payments)) for loan in own]
    assert tape.cents_paid[which].tolist() == paid
    assert principal_owed(tape)[which] == pytest.approx([loan.owed for loan in own], abs=0.1)
    room = 0.02 if name == "14 days" else 0.004  # one default in twenty costs those 94% a year
    assert irr_of(tape, which) == pytest.approx(daily_irr(own), abs=room)


def test_a_tape_without_cash_totals_is_priced_on_its_schedule():
    loans, tape, scheduled = finished()
    lost = [loans[at].owed for at in places(scheduled)]
    assert principal_owed(scheduled) == pytest.approx(lost, abs=0.005)
    level = tape.terms.repayment == 0
    exact = level | (tape.outcomes["status"] == "paid").to_numpy()
    assert scheduled.cents_paid[exact] == pytest.approx(tape.cents_paid[exact], abs=20)
    # Without a balance that falls, only the charge-off's date tells when payments stopped.
    assert scheduled.cents_paid == pytest.approx(tape.cents_paid, abs=2500)


def test_the_summary_says_that_loans_are_priced_on_their_schedule():
    result = run(rows_of(lend(SHAPES["level"], LONG_AFTER, 6, bad=0)), BY_COLUMN | ON_SCHEDULE)
    assert result.irr == pytest.approx(1.025**12 - 1, abs=1e-4)
    assert "priced on their schedules" in result.summary["notes"][-1]


def test_weekly_loans_are_not_priced_on_their_schedule_from_months_alone():
    rows = rows_of(lend(SHAPES["weekly"], LONG_AFTER, 6, bad=0))
    rows = rows.with_columns(pl.col("closed").str.head(7))
    with pytest.raises(DataError, match="only the month in which each ended"):
        run(rows, BY_COLUMN | ON_SCHEDULE)


@pytest.mark.parametrize(
    ("status", "lost", "message"),
    [("Default", 0, "needs the principal"), ("Repaid", 50, "left out"), ("Default", 9e4, "far")],
)
def test_a_charge_off_must_fit_its_loan_where_it_is_all_there_is(status, lost, message):
    with pytest.raises(DataError, match=f"row 2: lost.*{message}"):
        backtest.load(mapped(row(1, START, status, 3, lost=lost)), overrides=MAPPING | ON_SCHEDULE)


def test_open_loans_of_every_shape_are_current_and_are_valued_at_their_yield():
    now = date(2020, 7, 20)
    loans = [each for shape in SHAPES.values() for each in lend(shape, now, 12, 195, 0.3, 0, 0)]
    tape = tape_of(loans, {"data.snapshot": now})
    assert tape.outcomes["late"].max() == Late.CURRENT
    assert not tape.outcomes["unfinished"].any()
    is_open = tape.status == 0
    owed = np.array([loans[at].owed for at in places(tape)])
    # A weekly loan's balance is as of a whole month of age: within a month's interest.
    assert principal_owed(tape)[is_open] == pytest.approx(owed[is_open], abs=25)
    monthly = is_open & ~tape.outcomes["by_age"].to_numpy()
    assert principal_owed(tape)[monthly] == pytest.approx(owed[monthly], abs=0.05)
    no_losses = {"costs.recovery_rate": 1, "costs.recovery_delay_months": 0}
    settings = BY_COLUMN | no_losses | {"data.snapshot": now, "data.default_delay_months": 0}
    assert 0.27 < run(rows_of(loans), settings).irr < 0.35


@pytest.mark.parametrize(
    ("overdue", "late"), [(0, Late.CURRENT), (9, Late.GRACE), (40, Late.DAYS_31_120)]
)
def test_an_open_bullet_is_late_by_the_days_since_it_fell_due(overdue, late):
    now = START + timedelta(45 + overdue)
    loans = [Loan(SHAPES["45 days"], START, 0.3), *[Loan(SHAPES["bullet"], START, 0.3)] * 2]
    tape = tape_of(loans, {"data.snapshot": now})
    assert tape.outcomes["late"].to_list() == [late, Late.CURRENT, Late.CURRENT]


def test_an_unpaid_balloon_is_late_and_no_sign_of_an_older_download():
    now = date(2023, 4, 20)
    shape = SHAPES["interest-only"]
    stuck = [Loan(shape, START, 0.12).live(now, stops_in=12) for _ in range(6)]
    others = [Loan(shape, START, 0.12).live(now) for _ in range(6)]
    young = [Loan(shape, date(2023, 4, 2), 0.12)] * 2
    tape = tape_of([*stuck, *others, *young])
    assert tape.outcomes["late"].head(6).to_list() == [Late.DAYS_31_120] * 6


def test_a_cut_gives_up_on_a_bullet_only_once_it_is_due():
    bad = Loan(SHAPES["bullet"], START, 0.12).live(LONG_AFTER, stops_in=1)
    good = Loan(SHAPES["bullet"], START, 0.12).live(LONG_AFTER)
    tape = tape_of([bad, good])
    before = tape.cut(date(2023, 1, 1))
    assert before.outcomes.select("late", "stopped").rows() == [(0, None), (0, None)]
    assert principal_owed(before).tolist() == [1000, 1000]
    after = tape.cut(date(2023, 2, 1))
    assert after.outcomes["stopped"].is_not_null().to_list() == [True, False]


def test_an_undated_default_of_a_bullet_is_not_known_before_it_is_due():
    bad = Loan(SHAPES["bullet"], START, 0.12, status="Default")
    tape = tape_of([bad], {"data.columns.last_payment": "last", "data.snapshot": LONG_AFTER})
    assert tape.outcomes["known"].item() == date(2023, 6, 15)


@pytest.mark.parametrize("name", ["bullet", "interest-only"])
def test_a_yearly_fee_is_charged_on_the_whole_amount_throughout(name):
    runs = tape_of([Loan(SHAPES[name], START, 0.12).live(LONG_AFTER)]).payments
    assert (runs["balance"] * runs["months"]).sum() == 12 * 100_000


def case(term, days, paid, rate, amount):
    """Twelve like loans, as issued through a year, that were all repaid on time."""
    issued = [months_after(START, at).replace(day=at * 5 % 28 + 1) for at in range(12)]
    closed = [day + timedelta(days) if days else months_after(day, term) for day in issued]
    same = {"amount": amount, "rate": rate, "term": term, "status": "Repaid", "paid": paid}
    pairs = enumerate(zip(issued, closed, strict=True))
    return mapped(*({"id": at, "issued": a, "closed": b} | same for at, (a, b) in pairs))


YEAR = (12, None, 11200, 12, 10000)
WEEKS = (182, 2159.56, 30, 2000)
WEEKLY_IRR = (1 + 0.3 / 52) ** (365 / 7) - 1


@pytest.mark.parametrize(
    ("loans", "key", "value", "expected"),
    [
        (YEAR, "data.repayment", "bullet", 0.12),
        (YEAR, "data.repayment", "interest-only", 1.01**12 - 1),
        ((6, *WEEKS), "data.payment_frequency", "weekly", WEEKLY_IRR),
        ((26, *WEEKS), "data.columns.term_unit", "weeks", WEEKLY_IRR),
        ((60, 60, 1029.59, 18, 1000), "data.columns.term_unit", "days", 1.02959 ** (365 / 60) - 1),
    ],
)
def test_a_shape_is_refused_until_the_setting_that_is_named_states_it(loans, key, value, expected):
    with pytest.raises(DataError, match=f'Set {key} = .*"{value}"'):
        backtest.load(case(*loans), overrides=MAPPING)
    tape = backtest.load(case(*loans), overrides=MAPPING | {key: value})
    assert irr_of(tape, np.ones(12, bool)) == pytest.approx(expected, abs=2e-4)


@pytest.mark.parametrize("term", [None, "4 weeks 2 days", "1.5 weeks", "0 days", "26 hours"])
def test_a_term_that_is_no_whole_number_of_one_unit_is_refused(term):
    rows = mapped(row(1, START)).with_columns(term=pl.lit(term, pl.String))
    with pytest.raises(DataError, match="row 2: term is"):
        backtest.load(rows, overrides=MAPPING | {"data.repayment": "bullet"})


def test_level_loans_that_are_called_bullets_are_refused():
    with pytest.raises(DataError, match=r"data\.repayment"):
        backtest.load(
            mapped(*(row(at, START) for at in range(3))),
            overrides=MAPPING | {"data.repayment": "bullet"},
        )


@pytest.mark.parametrize("dates", [("2022-03-03", "2022-03-17"), ("2022-03", "2022-03")])
def test_a_payday_loan_repaid_in_its_month_of_issue_has_its_true_irr(dates):
    rows = case("14 days", 14, 1150, 391.0714, 1000)
    rows = rows.with_columns(issued=pl.lit(dates[0]), closed=pl.lit(dates[1]))
    result = run(rows, MAPPING)
    assert result.irr == pytest.approx(1.15 ** (365 / 14) - 1, rel=1e-3)
    assert result.summary["buy_all"]["roi"] == pytest.approx(0.15)


def test_short_loans_with_terms_in_months_come_with_a_warning():
    rows = case(1, 14, 1014, 36, 1000)
    rows = rows.with_columns(issued=pl.lit("2022-03-03"), closed=pl.lit("2022-03-17"))
    assert "ran for 14 days" in backtest.load(rows, overrides=MAPPING).notes[-1]


def test_an_account_cannot_spend_cash_before_it_really_came():
    def bought(first_is_repaid):
        first = Loan(SHAPES["14 days"], date(2022, 1, 25), 0.3)
        first.live(LONG_AFTER, stops_in=None if first_is_repaid else 1)
        second = Loan(SHAPES["14 days"], date(2022, 2, 2), 0.3, 400, 400).live(LONG_AFTER)
        settings = BY_COLUMN | {"account.starting_cash": 1000}
        return run(rows_of([first, second]), settings).positions["loan_id"].to_list()

    assert bought(first_is_repaid=True) == bought(first_is_repaid=False) == ["0000"]


def test_each_ending_is_dated_from_its_own_column():
    rows = mapped(
        row(1, START, paid_off="2023-01-14", written_off="2022-09-09"),
        row(2, START, "Default", 2, paid_off=None, written_off="2022-08-14"),
    ).drop("closed")
    dates = {"data.columns.payoff_date": "paid_off", "data.columns.charge_off_date": "written_off"}
    settings = MAPPING | dates | {"data.columns.closed": None}
    known = backtest.load(rows, overrides=settings).outcomes["known"]
    assert known.to_list() == [date(2023, 1, 15), date(2022, 8, 15)]
    with pytest.raises(DataError, match=r"row 2.*written_off.*status is open"):
        backtest.load(rows.with_columns(status=pl.lit("Live")), overrides=settings)


def test_a_currency_names_amounts_and_converts_nothing():
    rows = mapped(row(1, START))
    assert backtest.load(rows, overrides=MAPPING | {"data.currency": "eur"}).layout.currency == "€"
    pounds = rows.with_columns(amount="£" + pl.col("amount"))
    with pytest.raises(DataError, match="Nothing is converted"):
        backtest.load(pounds, overrides=MAPPING | {"data.currency": "EUR"})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"data.repayment": "bullet"}, r"is for a file that \[data.columns\] maps"),
        (MAPPING | {"data.currency": "<b>"}, "its sign or its code"),
        (MAPPING | {"data.columns.features": "repayment_kind"}, "under that name"),
    ],
)
def test_a_setting_that_cannot_apply_is_refused(settings, message):
    with pytest.raises(ConfigError, match=message):
        backtest.load(mapped(row(1, START, repayment_kind=1)), overrides=settings)


@pytest.mark.parametrize("name", ["age_at_purchase", "repayment_kind"])
def test_a_feature_cannot_take_the_name_of_a_loans_terms(name):
    rows = rows_of(lend(SHAPES["level"], LONG_AFTER, 5))
    settings = {f"features.sql.{name}": "'bullet'", "selection.filter": f"{name} = 'bullet'"}
    with pytest.raises(ConfigError, match=f"'{name}' has the name of another column"):
        run(rows, MAPPING | settings)
