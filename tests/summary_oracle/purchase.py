"""The summary's figures on what was paid, for a run at par."""

from tests.summary_oracle.months import irr, no_flows
from tests.summary_oracle.notes import invested, net_flows, total

PRICES = (0.95, 0.98, 0.99, 1.0, 1.01, 1.02, 1.05)
LOSS_MULTIPLES = (0.5, 1.0, 1.5, 2.0)


def figures(run, day, picks, everything):
    bought = no_flows()
    for note in picks:
        bought[note.loan.issued] += note.dollars
    lost = total(picks, lambda each: each.loan.charged_off + each.charged_off)
    lost -= total(picks, lambda each: each.loan.recoveries + each.recoveries)
    before_losses = net_flows(picks) + bought + lost

    def row(price):
        rates = [irr(before_losses - price * bought - each * lost) for each in LOSS_MULTIPLES]
        return {"price": price, "irr": rates}

    return {
        "purchase": {
            "principal": invested(picks),
            "price": 1.0,
            "price_varies": False,
            "picks_depend_on_price": True,  # the account's cash limits them
            "loss_multiples": list(LOSS_MULTIPLES),
            "by_price": [row(price) for price in PRICES],
        }
    }
