"""The cash of many notes, with no row for each note and month, and each note's own IRR.

A note's cash is a few runs of equal amounts and, while its loan is open, a multiple of a shape
that it shares with loans like it. Months are ages: 0 is the month in which the note was bought.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from backtest.months import Array

NEARLY_ZERO_RATE = 1e-10  # stands in for zero, where the sum of a run is 0 / 0
NOISE = 1e-10  # of the largest amount
MOST_STEPS = 30
LONGEST_STEP = 1.0  # in the monthly log rate
LAST_STEP = 2e-6  # what is left after a step this short is of the order of its square


@dataclass(frozen=True)
class Runs:
    """The same dollars in each of some `months`, from an `age`. `owner` is the note's place."""

    owner: Array
    age: Array
    months: Array
    dollars: Array

    @classmethod
    def single(cls, owner: Array, age: Array, dollars: Array) -> Self:
        """Amounts that come once."""
        return cls(owner, age, np.ones(len(owner), np.int64), dollars)

    @classmethod
    def joined(cls, parts: list["Runs"]) -> Self:
        """The parts end to end."""
        return cls(
            owner=np.concatenate([part.owner for part in parts]),
            age=np.concatenate([part.age for part in parts]),
            months=np.concatenate([part.months for part in parts]),
            dollars=np.concatenate([part.dollars for part in parts]),
        )

    def total(self, notes: int) -> Array:
        """Each note's dollars in all."""
        return _summed(self.owner, self.dollars * self.months, notes)

    def laid_out(self, owners: int, width: int) -> Array:
        """The dollars with a row for each owner and a column for each age."""
        on = self.owner * width + self.age
        changes = _summed(on, self.dollars, owners * width)
        changes -= _summed(on + self.months, self.dollars, owners * width)
        flows = np.cumsum(changes.reshape(owners, width), axis=1)
        # A running sum leaves noise after an owner's last run, which a steep discount would raise.
        flows[np.abs(flows) < NOISE * np.abs(self.dollars).max(initial=0)] = 0
        return flows

    def of_notes(self, kept: Array) -> "Runs":
        """The runs of the notes in a mask, which are numbered afresh."""
        own = np.flatnonzero(kept[self.owner])
        owner = (np.cumsum(kept) - 1)[self.owner[own]]
        return Runs(owner, self.age[own], self.months[own], self.dollars[own])

    def worth(self, log_rates: Array) -> tuple[Array, Array]:
        """Each note's worth at age 0 at its own monthly log rate, and the same weighted by age."""
        log_rates = np.where(np.abs(log_rates) < NEARLY_ZERO_RATE, NEARLY_ZERO_RATE, log_rates)
        log_discount = -log_rates[self.owner]
        over_a_month = np.expm1(-log_rates)[self.owner]
        over_the_run = np.expm1(log_discount * self.months)
        worth = self.dollars * np.exp(log_discount * self.age) * over_the_run / over_a_month
        mean_age = self.age + self.months - 1 + self.months / over_the_run - 1 / over_a_month
        notes = len(log_rates)
        return _summed(self.owner, worth, notes), _summed(self.owner, worth * mean_age, notes)


@dataclass(frozen=True)
class Tails:
    """For each note in `owner`: from an `age` on, `dollars` times its column of `shapes`."""

    owner: Array
    age: Array
    dollars: Array
    shape: Array
    shapes: Array  # a row for each month

    @classmethod
    def none(cls) -> Self:
        """For notes that have only runs."""
        nobody = np.empty(0, np.int64)
        return cls(nobody, nobody, np.empty(0), nobody, np.empty((0, 0)))

    def total(self, notes: int) -> Array:
        """Each note's dollars in all."""
        return _summed(self.owner, self.dollars * self.shapes.sum(axis=0)[self.shape], notes)

    def of_notes(self, kept: Array) -> Self:
        """As for `Runs`."""
        own = np.flatnonzero(kept[self.owner])
        owner = (np.cumsum(kept) - 1)[self.owner[own]]
        return replace(
            self, owner=owner, age=self.age[own], dollars=self.dollars[own], shape=self.shape[own]
        )

    def worth(self, log_rates: Array) -> tuple[Array, Array]:
        """As for `Runs`, by Horner's rule."""
        log_discount = -log_rates[self.owner]
        discount = np.exp(log_discount)
        worth, slope = np.zeros((2, len(self.owner)))
        if len(self.owner):
            for month in self.shapes[::-1]:
                slope *= discount
                slope += worth
                worth *= discount
                worth += month.take(self.shape)
        at_age_0 = self.dollars * np.exp(log_discount * self.age)
        aged = (worth * self.age + slope * discount) * at_age_0
        notes = len(log_rates)
        return _summed(self.owner, worth * at_age_0, notes), _summed(self.owner, aged, notes)


def _summed(owner: Array, values: Array, notes: int) -> Array:
    return np.bincount(owner, values, notes).astype(np.float64, copy=False)


def log_rates(runs: Runs, tails: Tails, price: Array, guess: Array) -> Array:
    """The monthly log rate at which each note is worth its price. NaN where none was found.

    The log of the worth of receipts is convex and nearly straight in that rate, so Newton's method
    needs few steps. It can fail where a note also has costs.
    """
    found = np.full(len(price), np.nan)
    places = np.arange(len(price))
    rates = guess
    with np.errstate(all="ignore"):
        for _ in range(MOST_STEPS):
            worth, aged = np.add(runs.worth(rates), tails.worth(rates))
            step = np.log(worth / price[places]) * worth / aged
            rates = rates + np.clip(step, -LONGEST_STEP, LONGEST_STEP)
            settled = np.abs(step) < LAST_STEP
            found[places[settled]] = rates[settled]
            going = ~settled & np.isfinite(step)
            if not going.any():
                break
            if not going.all():
                places = places[going]
                rates = rates[going]
                runs = runs.of_notes(going)
                tails = tails.of_notes(going)
    return found
