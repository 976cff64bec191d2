"""Counts of the file's loans and of a fresh ledger's predictions, and the documented defaults."""

from itertools import count

from tests import oracle
from tests.summary_oracle.loans import MONTHS_TO_CHARGE_OFF, MONTHS_TO_RECOVERY
from tests.summary_oracle.months import first_day, month
from tests.summary_oracle.projecting import FEE_CAP_FROM, RECOVERY_RATE, SERVICE_FEE


def first_model_month(run):
    """The first step at which enough outcomes were known."""
    for step in count(0, run.step_months):
        defaulted = oracle.resolved_by(run.rows, first_day(step))
        if len(defaulted) >= run.min_loans and sum(defaulted.values()) >= run.min_defaults:
            return step
    raise AssertionError("the steps never end")


def provenance(run, day, loans, on_offer):
    """`data` and `assumptions` count the whole file, even under `data.as_of`."""
    months = {each.loan.issued for each in on_offer}
    snapshot = str(first_day(day.snapshot))
    return {
        "data": {
            "loans": len(run.rows),
            "snapshot": snapshot,
            "as_of": run.as_of and str(run.as_of),
        },
        "period": {
            "first_issued": str(first_day(min(months))),
            "last_issued": str(first_day(max(months))),
            "months": len(months),
            "offered_loans": len(on_offer),
            "warm_up_loans": len(loans) - len(on_offer),
            "unscored_loans": sum(each.loan.id not in run.forecasts for each in on_offer),
        },
        "assumptions": {
            "service_fee": SERVICE_FEE,
            "annual_fee": 0,
            "recovery_rate": RECOVERY_RATE,
            "recovery_delay_months": MONTHS_TO_RECOVERY,
            "default_delay_months": MONTHS_TO_CHARGE_OFF,
            "publication_lag": 0,
            "write_downs": [0.28, 0.59, 0.77, 0.86],
            "fee_capped_loans": sum(month(row["issue_d"]) >= FEE_CAP_FROM for row in run.rows),
            "rebuilt_loans": len(run.rows),
        },
        "ledger": {
            "new_predictions": len(on_offer),
            "reused_predictions": 0,
            "predictions_by_snapshot": {snapshot: len(on_offer)},
            "frozen_predictions": len(on_offer),
            "outdated_predictions": 0,
        },
    }
