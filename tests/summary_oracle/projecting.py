"""What each loan has still to pay and to lose, a month at a time, for each dollar lent."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tests.summary_oracle import curves
from tests.summary_oracle.loans import MONTHS_TO_CHARGE_OFF, MONTHS_TO_RECOVERY, Loan
from tests.summary_oracle.months import month, no_flows

SERVICE_FEE = 0.01
RECOVERY_RATE = 0.08
FEE_CAP_FROM = month("Jan-2015")
FEE_CAP_MONTHS = 12
MISSED_TO_CHARGE_OFF = MONTHS_TO_CHARGE_OFF - 1  # from the first payment missed
MISSED_TO_RECOVERY = MISSED_TO_CHARGE_OFF + MONTHS_TO_RECOVERY


class Turn(NamedTuple):
    """A month ahead of an open loan. The chances are as seen from the valuation day."""

    month: int
    owed: float  # as the month begins, if it has paid so far
    instalment: float
    payoff: float  # the instalment and all the rest
    payoff_fee: float
    stops: float
    pays_off: float
    goes_on: float


@dataclass(frozen=True, eq=False)
class Valued:
    """A loan, with what is still expected of it."""

    loan: Loan
    turns: list[Turn]
    payments: np.ndarray
    fees: np.ndarray
    charged_off: np.ndarray
    recoveries: np.ndarray

    @cached_property
    def p_default(self):
        return sum(turn.stops for turn in self.turns)

    @cached_property
    def received(self):
        return self.loan.payments - self.loan.fees + self.loan.recoveries

    @cached_property
    def to_come(self):
        return self.payments - self.fees + self.recoveries

    @cached_property
    def realised(self):
        """What was received, less the dollar that was lent."""
        flows = self.received.copy()
        flows[self.loan.issued] -= 1
        return flows

    @cached_property
    def net(self):
        return self.realised + self.to_come


class Projection:
    """Curves from all the loans as they stood on a day."""

    def __init__(self, loans, day):
        self.day = day
        self.lives = curves.lives_of(loans, day)
        self.default = curves.fitted(self.lives, "default")
        self.prepayment = curves.fitted(self.lives, "prepayment")

    def valued(self, loan, default_multiple=1):
        turns = list(self._turns(loan, default_multiple)) if loan.is_open else []
        payments = no_flows()
        fees = no_flows()
        charged_off = no_flows()
        recoveries = no_flows()
        for turn in turns:
            regular = turn.goes_on * turn.instalment
            payments[turn.month] = regular + turn.pays_off * turn.payoff
            fees[turn.month] = regular * SERVICE_FEE + turn.pays_off * turn.payoff_fee
            charged_off[turn.month + MISSED_TO_CHARGE_OFF] = turn.stops * turn.owed
            recoveries[turn.month + MISSED_TO_RECOVERY] = turn.stops * turn.owed * RECOVERY_RATE
        if loan.defaulted and self.day.is_as_of:
            due = loan.closed + MONTHS_TO_RECOVERY
            if due >= self.day.first_unseen:
                recoveries[due] = loan.charged_off.sum() * RECOVERY_RATE
        return Valued(loan, turns, payments, fees, charged_off, recoveries)

    def _turns(self, loan, default_multiple):
        """What is owed is spread evenly over the rest of the term, even if the loan is behind."""
        first_age = self.day.last_seen - loan.issued
        months_left = max(loan.term - first_age, 1)
        monthly_rate = loan.annual_rate / 12
        owed = loan.owed
        instalment = owed * monthly_rate / (1 - (1 + monthly_rate) ** -months_left)
        stops_at_once = 1 if loan.given_up else loan.write_down / (1 - RECOVERY_RATE)
        alive = 1
        for age in range(first_age, first_age + months_left):
            stop = self.default(loan.grade, loan.term, age) * default_multiple
            if age == first_age:
                stop = 1 - (1 - stop) * (1 - stops_at_once)
            stops = alive * stop
            pays_off = (alive - stops) * self.prepayment(loan.grade, loan.term, age)
            alive -= stops + pays_off
            payoff = owed * (1 + monthly_rate)
            is_capped = loan.issued >= FEE_CAP_FROM and age < FEE_CAP_MONTHS
            payoff_fee = SERVICE_FEE * (instalment if is_capped else payoff)
            when = loan.issued + age + 1
            yield Turn(when, owed, instalment, payoff, payoff_fee, stops, pays_off, alive)
            owed = payoff - instalment
