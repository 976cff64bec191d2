"""What some notes earned: in all, by group, under stress and by month."""

from tests.summary_oracle.loans import grouped
from tests.summary_oracle.months import first_day, irr
from tests.summary_oracle.notes import invested, net_flows, ratio, total

LOSS_MULTIPLE = 1.5
RECOVERY_MULTIPLE = 0.5
FEE_MULTIPLE = 2


def rates(flows, notes):
    return {"roi": ratio(flows.sum(), invested(notes)), "irr": irr(flows)}


def headline(notes):
    return {"loans": len(notes), "invested": invested(notes), **rates(net_flows(notes), notes)}


def _losses(notes):
    return total(notes, lambda each: each.loan.charged_off + each.charged_off)


def _recoveries(notes):
    return total(notes, lambda each: each.loan.recoveries + each.recoveries)


def returns(notes):
    """The headline, the profit, and the share that is lost in the end."""
    net_loss = (_losses(notes) - _recoveries(notes)).sum() / invested(notes) if notes else None
    return {**headline(notes), "profit": net_flows(notes).sum(), "net_loss": net_loss}


def measures(notes):
    money = invested(notes)
    received = total(notes, lambda each: each.received).sum()
    valued = total(notes, lambda each: each.to_come).sum()
    principal_months = total(notes, lambda each: each.loan.principal_months)
    written_down = total(notes, lambda each: each.loan.owed * each.loan.write_down)
    earned = {
        "interest": total(notes, lambda each: each.loan.interest),
        "fees": -total(notes, lambda each: each.loan.fees).sum(),
        "losses": -total(notes, lambda each: each.loan.charged_off).sum(),
        "recoveries": total(notes, lambda each: each.loan.recoveries).sum(),
    }
    return {
        **returns(notes),
        "received": received,
        "valued": valued,
        "valued_share": valued / (received + valued),
        "open_loans": sum(note.loan.is_open for note in notes),
        "weighted_rate": total(notes, lambda each: each.loan.annual_rate) / money,
        "average_life_years": principal_months / 12 / money,
        "charge_off_rate": sum(note.loan.defaulted for note in notes) / len(notes),
        "loss_rate": -(earned["losses"] + earned["recoveries"]) / money,
        **_annualised(earned, written_down, principal_months),
    }


def _annualised(earned, written_down, principal_months):
    if not principal_months:
        return dict.fromkeys(("net_annualized_return", "adjusted_net_annualized_return", "bridge"))
    net = (1 + sum(earned.values()) / principal_months) ** 12 - 1
    adjusted = (1 + (sum(earned.values()) - written_down) / principal_months) ** 12 - 1
    yearly = {name: 12 * dollars / principal_months for name, dollars in earned.items()}
    return {
        "net_annualized_return": net,
        "adjusted_net_annualized_return": adjusted,
        "bridge": {**yearly, "compounding": net - sum(yearly.values()), "net": net},
    }


def portfolio(notes, day):
    def by(key):
        return [{"label": label, **measures(own)} for label, own in grouped(notes, key).items()]

    by_vintage = by(lambda note: note.loan.vintage)
    worst = min(by_vintage, key=lambda vintage: vintage["irr"])
    return {
        **measures(notes),
        "worst_vintage": {key: worst[key] for key in ("label", "irr", "roi")},
        "by_valuation": _by_valuation(notes, day),
        "by_vintage": by_vintage,
        "by_grade": by(lambda note: note.loan.grade),
        "by_term": by(lambda note: f"{note.loan.term} months"),
    }


def _by_valuation(notes, day):
    def at_once(worth):
        """Principal is counted in the last month whose interest is."""
        flows = total(notes, lambda each: each.realised)
        flows[day.last_seen] += worth
        return {"valued": worth, **rates(flows, notes)}

    projected = total(notes, lambda each: each.to_come).sum()
    written_down = total(notes, lambda each: each.loan.owed * (1 - each.loan.write_down))
    return {
        "projected": {"valued": projected, **rates(net_flows(notes), notes)},
        "write-down": at_once(written_down),
        "par": at_once(total(notes, lambda each: each.loan.owed)),
    }


def stress(notes):
    """More losses bring more recoveries with them."""
    losses = _losses(notes)
    recoveries = _recoveries(notes)
    fees = total(notes, lambda each: each.loan.fees + each.fees)
    before_all_three = net_flows(notes) + losses - recoveries + fees

    def repriced(loss=1, recovery=1, fee=1):
        flows = before_all_three - loss * (losses - recovery * recoveries) - fee * fees
        multiples = {"loss_multiple": loss, "recovery_multiple": recovery, "fee_multiple": fee}
        return multiples | rates(flows, notes)

    return {
        "higher_losses": repriced(loss=LOSS_MULTIPLE),
        "lower_recoveries": repriced(recovery=RECOVERY_MULTIPLE),
        "higher_fees": repriced(fee=FEE_MULTIPLE),
        "all_three": repriced(LOSS_MULTIPLE, RECOVERY_MULTIPLE, FEE_MULTIPLE),
        "break_even_loss_multiple": (before_all_three - fees).sum() / (losses - recoveries).sum(),
    }


def by_issue_month(picks, everything):
    months = sorted({note.loan.issued for note in everything})

    def monthly(notes):
        by_month = grouped(notes, lambda note: note.loan.issued)
        return [by_month.get(month, []) for month in months]

    by_grade = grouped(picks, lambda note: note.loan.grade)
    return {
        "months": [str(first_day(month)) for month in months],
        "profit": [net_flows(own).sum() for own in monthly(picks)],
        "buy_all_profit": [net_flows(own).sum() for own in monthly(everything)],
        "bought": {grade: list(map(invested, monthly(own))) for grade, own in by_grade.items()},
    }


def net_loss_curves(notes, day):
    """A curve stops at its youngest loan's age or, if all have ended, at their last event."""
    curves = {}
    for vintage, own in grouped(notes, lambda note: note.loan.vintage).items():
        last_age = _last_age([note.loan for note in own], day)
        lost = 0
        curves[vintage] = []
        for age in range(last_age + 1):
            for note in own:
                when = note.loan.issued + age
                lost += note.dollars * (note.loan.charged_off[when] - note.loan.recoveries[when])
            curves[vintage].append(lost / invested(own))
    return curves


def _last_age(loans, day):
    if any(loan.is_open for loan in loans):
        return min(day.last_seen - loan.issued for loan in loans)
    return max(max([loan.closed, *loan.recoveries.nonzero()[0]]) - loan.issued for loan in loans)
