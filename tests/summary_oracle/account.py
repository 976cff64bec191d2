"""A cash account, a month at a time."""

import math
from dataclasses import dataclass

import numpy as np

from tests.summary_oracle.months import MONTHS, first_day, irr, no_flows
from tests.summary_oracle.notes import NOTE_DOLLARS, invested, net_flows, total

HALF_UP = 0.5 + 1e-6  # in cents, with room for float noise


@dataclass(frozen=True)
class Statement:
    """The notes bought, and dollars for each month."""

    notes: list
    deposited: np.ndarray
    received: np.ndarray
    cash: np.ndarray  # at the month's end
    last_offer: int

    @property
    def last_flow(self):
        return np.flatnonzero(self.deposited + self.received)[-1]


def statement(run, batches, buy):
    """A deposit comes on the 1st, then the purchases, and then the month's receipts."""
    first_offer, last_offer = min(batches), max(batches)
    notes = []
    deposited = no_flows()
    received = no_flows()
    cash = no_flows()
    due = no_flows()
    cents = 0
    for month in range(first_offer, MONTHS):
        if month <= last_offer:
            deposit = run.starting_cash if month == first_offer else run.monthly_deposit
            deposited[month] = deposit
            cents += 100 * deposit
        if month in batches:
            bought = buy(month, cents)
            notes += bought
            cents -= round(100 * invested(bought))
            due += total(bought, lambda each: each.received)
        receipts = math.floor(100 * due[month] + HALF_UP)
        cents += receipts
        received[month] = receipts / 100
        cash[month] = cents / 100
    return Statement(notes, deposited, received, cash, last_offer)


def account(ours, buy_all, day):
    last_flow = max(ours.last_flow, buy_all.last_flow)
    return {**_figures(ours, last_flow, day), "buy_all": _figures(buy_all, last_flow, day)}


def _emptied_from(month, statement):
    """The owner's flows, if all the cash is taken out in this month and later cash as it comes."""
    flows = -statement.deposited
    flows[month] += statement.cash[month]
    flows[month + 1 :] += statement.received[month + 1 :]
    return flows


def _figures(statement, last_flow, day):
    notes_irr = irr(net_flows(statement.notes))
    to_come = total(statement.notes, lambda each: each.to_come)
    cash = statement.cash[-1]
    put_in = statement.deposited.sum()
    left_alone = irr(_emptied_from(last_flow, statement) + to_come)
    return {
        "ending_value": cash + to_come.sum(),
        "irr": left_alone,
        "put_in": put_in,
        "net_income": cash + to_come.sum() - put_in,
        "cash": cash,
        "loans": round(invested(statement.notes) / NOTE_DOLLARS),
        "idle_cash_cost": notes_irr - left_alone,
        "irr_paid_out": irr(_emptied_from(statement.last_offer, statement) + to_come),
        "on_the_day": _on_the_day(statement, to_come, notes_irr, day),
    }


def _on_the_day(statement, to_come, notes_irr, day):
    """Cash to come is discounted at the notes' own IRR, but is never worth more than its face."""
    growth = 1 + max(notes_irr, 0)
    loans_value = 0
    for month, dollars in enumerate(to_come):
        loans_value += dollars / growth ** ((month - day.month) / 12)
    flows = _emptied_from(min(statement.last_offer + 1, day.month), statement)
    flows[day.month] += loans_value
    cash = statement.cash[day.month]
    return {
        "day": str(first_day(day.month)),
        "cash": cash,
        "loans_value": loans_value,
        "value": cash + loans_value,
        "valued_share": loans_value / (cash + loans_value),
        "active_irr": irr(flows),
        "active_idle_cost": notes_irr - irr(flows),
    }
