"""Open loans on a tape whose monthly hazards are known, seen through the public API."""

import numpy as np
import polars as pl
import pytest

import backtest
from tests.contracts import AMOUNT, contract, first_of, instalment, owed_after
from tests.tapes import frame

SNAPSHOT = 40
TERM = 24
# The chances, each month, of a first missed payment and of paying off.
HAZARDS = {"B": (0.01, 0.03), "D": (0.04, 0.01)}


def simulated(id, issued, grade, rng):
    stop, prepay = HAZARDS[grade]
    status = "Current"
    payments = 0
    while status == "Current" and issued + payments < SNAPSHOT:
        if rng.random() < stop:
            missed = SNAPSHOT - issued - payments
            late = "Late (16-30 days)" if missed == 1 else "Late (31-120 days)"
            status = late if missed < 5 else "Charged Off"
        else:
            payments += 1
            if payments == TERM or rng.random() < prepay:
                status = "Fully Paid"
    return contract(id, issued, status, payments, SNAPSHOT, term=TERM, grade=grade)


@pytest.fixture(scope="module")
def known_tape():
    rng = np.random.default_rng(0)
    loans = [simulated(at, at % SNAPSHOT, "BD"[at // SNAPSHOT % 2], rng) for at in range(8000)]
    for id, grade, status, payments in [
        (9001, "B", "Current", 6),
        (9002, "D", "Current", 6),
        (9003, "B", "Late (31-120 days)", 4),
    ]:
        loans.append(contract(id, SNAPSHOT - 6, status, payments, SNAPSHOT, term=TERM, grade=grade))
    return backtest.load(frame(*loans))


def bought_alone(tape, id, **more):
    settings = {"selection.filter": f"loan_id = '{id}'", "selection.weight": "size"}
    return backtest.run("buy-all", tape, overrides=settings | more)


def still_to_come(result):
    return result.cashflows.filter(pl.col("month") > first_of(SNAPSHOT))["valued"].to_numpy()


@pytest.mark.parametrize(("id", "grade"), [(9001, "B"), (9002, "D")])
def test_a_current_loan_is_projected_from_its_grades_hazards(id, grade, known_tape):
    stop, prepay = HAZARDS[grade]
    left = TERM - 6
    payments = np.zeros(left + 10)
    lost = np.zeros(left + 10)
    alive = 1
    for month in range(left):
        lost[month] = alive * stop * owed_after(6 + month, term=TERM)
        alive *= 1 - stop
        payments[month] = alive * (
            instalment(term=TERM) + prepay * owed_after(7 + month, term=TERM)
        )
        alive *= 1 - prepay
    # The charge-off comes four months after the first missed payment, and the recovery six later.
    recoveries = 0.5 * np.roll(lost, 10)

    costs = {"costs.recovery_rate": 0.5, "costs.service_fee": 0.1}
    result = bought_alone(known_tape, id, **costs)
    valued = still_to_come(result)
    assert valued == pytest.approx(0.9 * payments + recoveries, rel=0.08, abs=1)
    assert valued.sum() == pytest.approx(0.9 * payments.sum() + recoveries.sum(), rel=0.015)

    stress = result.summary["stress"]
    fees = 0.1 * (6 * instalment(term=TERM) + payments.sum())
    for name, dollars, tolerance in [
        ("higher_fees", fees, 0.02),
        ("lower_recoveries", recoveries.sum() / 2, 0.15),
        ("higher_losses", (lost.sum() - recoveries.sum()) / 2, 0.15),
    ]:
        assert (result.roi - stress[name]["roi"]) * AMOUNT == pytest.approx(dollars, rel=tolerance)


def test_a_late_loan_loses_about_its_write_down_more_than_a_current_one(known_tape):
    current = still_to_come(bought_alone(known_tape, 9001)).sum() / owed_after(6, term=TERM)
    late = still_to_come(bought_alone(known_tape, 9003)).sum() / owed_after(4, term=TERM)
    doomed = 0.77 / (1 - 0.08)
    assert late == pytest.approx(doomed * 0.08 + (1 - doomed) * current, rel=1e-3)


@pytest.mark.parametrize(
    ("defaults", "repaid", "learned"), [(30, 100, True), (29, 100, False), (30, 99, False)]
)
def test_curves_need_thirty_defaults_and_a_hundred_loans_a_year_old(defaults, repaid, learned):
    loans = [contract(at, 0, "Charged Off", 3, SNAPSHOT) for at in range(defaults)]
    loans += [contract(100 + at, 0, "Fully Paid", 12, SNAPSHOT) for at in range(repaid)]
    loans.append(contract(999, SNAPSHOT - 2, "Current", 2, SNAPSHOT))
    summary = backtest.run("buy-all", frame(*loans)).summary
    assert any("too young" in note for note in summary["notes"]) != learned
