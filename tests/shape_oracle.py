"""Loans of every shape, lived a day at a time, with none of the product's code."""

from dataclasses import dataclass, field
from datetime import date, timedelta

import numpy as np

START = date(2020, 1, 1)
CHARGED_OFF_AFTER = timedelta(150)


@dataclass(frozen=True)
class Shape:
    repayment: str
    term: str
    periods: int
    period_days: int  # 0 for a calendar month
    frequency: str = "monthly"

    @property
    def periods_a_year(self):
        return {0: 12, 1: 365, 7: 52, 14: 26}[self.period_days]

    def falls_due(self, issued, day):
        if self.period_days:
            return (day - issued).days % self.period_days == 0
        return day.day == issued.day


SHAPES = {
    "level": Shape("level", "12", 12, 0),
    "interest-only": Shape("interest-only", "12", 12, 0),
    "bullet": Shape("bullet", "12", 12, 0),
    "weekly": Shape("level", "26 weeks", 26, 7, "weekly"),
    "fortnightly": Shape("level", "12", 26, 14, "fortnightly"),
    "weekly interest-only": Shape("interest-only", "26 weeks", 26, 7, "weekly"),
    "45 days": Shape("bullet", "45 days", 45, 1),
    "14 days": Shape("bullet", "14 days", 14, 1),
}


@dataclass
class Loan:
    shape: Shape
    issued: date
    rate: float
    amount: float = 1000.0
    owed: float = 1000.0
    status: str = "Live"
    closed: date | None = None
    payments: list = field(default_factory=list)  # of (day, dollars)

    def live(self, until, stops_in=None, repays_in=None):
        """Pay until a day. It misses the period `stops_in`, or clears the debt in `repays_in`."""
        shape = self.shape
        rate = self.rate / shape.periods_a_year
        level = round(self.amount * rate / (1 - (1 + rate) ** -shape.periods), 2)
        day = self.issued
        period = 0
        interest = 0
        while (day := day + timedelta(1)) <= until and self.status == "Live":
            if not shape.falls_due(self.issued, day):
                continue
            period += 1
            interest += self.owed * rate
            ends = period in (shape.periods, repays_in)
            if shape.repayment == "bullet" and not ends:
                continue
            if stops_in and period >= stops_in:
                if day + CHARGED_OFF_AFTER <= until:
                    self.status, self.closed = "Default", day + CHARGED_OFF_AFTER
                break
            regular = level if shape.repayment == "level" else interest
            paid = round(self.owed + interest if ends else regular, 2)
            self.payments.append((day, paid))
            self.owed = round(self.owed + interest - paid, 2)
            interest = 0
            if ends:
                self.status, self.closed = "Repaid", day
        return self

    def row(self, id):
        return {
            "id": id,
            "issued": self.issued,
            "amount": self.amount,
            "rate": self.rate * 100,
            "term": self.shape.term,
            "kind": self.shape.repayment,
            "often": self.shape.frequency,
            "status": self.status,
            "closed": self.closed,
            "last": self.payments[-1][0] if self.payments else None,
            "paid": round(sum(paid for _, paid in self.payments), 2),
            "lost": self.owed if self.status == "Default" else 0,
        }


def lend(shape, until, count=60, days=360, rate=0.3, bad=0.05, early=0.2, seed=0):
    """Loans issued over some days, as they stand on `until`. None is issued on a 1st."""
    rng = np.random.default_rng(seed)
    loans = []
    for at in range(count):
        issued = START + timedelta(int(rng.integers(days)))
        issued = issued.replace(day=min(max(issued.day, 2), 28))
        period = int(rng.integers(1, shape.periods + 1))
        stops = at < bad * count
        repays = not stops and at >= (1 - early) * count
        loan = Loan(shape, issued, rate)
        loans.append(loan.live(until, period if stops else None, period if repays else None))
    return loans


def daily_irr(loans):
    """The yearly rate at which every flow, on its own day, is worth nothing."""
    flows = [flow for loan in loans for flow in [(loan.issued, -loan.amount), *loan.payments]]
    years = np.array([(day - START).days / 365 for day, _ in flows])
    dollars = np.array([dollars for _, dollars in flows])
    low, high = -0.9999, 1000
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if dollars @ (1 + middle) ** -years > 0 else (low, middle)
    return low
