"""The parts, put together in the shape of `summary.json`."""

from tests.summary_oracle import (
    buying,
    financing,
    performance,
    purchase,
    returns,
    scenarios,
)
from tests.summary_oracle.account import account, statement
from tests.summary_oracle.doubt import Risks
from tests.summary_oracle.intervals import uncertainty
from tests.summary_oracle.loans import grouped, loans_on, valuation_day
from tests.summary_oracle.model import model
from tests.summary_oracle.notes import Note, invested, total
from tests.summary_oracle.projecting import Projection
from tests.summary_oracle.provenance import first_model_month, provenance
from tests.summary_oracle.seasoning import seasoning
from tests.summary_oracle.sizing import sizing
from tests.summary_oracle.slices import by_column


def summary(run):
    day = valuation_day(run.rows, run.as_of)
    loans = loans_on(day, run.rows)
    projection = Projection(loans, day)
    start = first_model_month(run)
    on_offer = [projection.valued(loan) for loan in loans if loan.issued >= start]
    batches = grouped(on_offer, lambda each: each.loan.issued)
    risks = Risks(projection, on_offer)

    ours = statement(run, batches, buying.safe_high_yield(batches, run.forecasts))
    shuffled = statement(run, batches, buying.safe_high_yield(batches, run.shuffled_forecasts))
    at_random = statement(run, batches, buying.at_random(batches))
    picks = ours.notes
    everything = [Note(each) for each in on_offer]
    by = {name: by_column(name, run, picks, everything, risks) for name in run.slice_labels}
    return {
        **provenance(run, day, loans, on_offer),
        "portfolio": returns.portfolio(picks, day),
        "buy_all": returns.portfolio(everything, day),
        "yardsticks": _yardsticks(run, batches, picks, everything),
        "uncertainty": uncertainty(picks, everything, risks),
        "stress": returns.stress(picks),
        "by_issue_month": returns.by_issue_month(picks, everything),
        "net_loss_curves": returns.net_loss_curves(picks, day),
        "research": {"by": by, "sizing": sizing(picks)},
        **purchase.figures(run, day, picks, everything),
        **scenarios.figures(day, picks, everything, batches),
        **financing.figures(run, day, picks, everything),
        **performance.figures(run, day, picks, everything),
        "account": account(ours, at_random, day),
        "model": model(run, on_offer, seasoning(loans, day), shuffled.notes),
    }


def _yardsticks(run, batches, picks, everything):
    same_mix = returns.headline(buying.same_mix(everything, picks))
    yearly_yield = total(picks, lambda each: run.yield_percent[each.loan.issued] / 100)
    return {
        "highest_rate": returns.headline(buying.highest_rates(batches, picks)),
        "random_same_mix": same_mix | {"loans": len(picks)},
        "yield_series": {"irr": yearly_yield / invested(picks)},
    }
