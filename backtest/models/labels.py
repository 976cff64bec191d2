"""Who is in the training set at each date, and with what target."""

from dataclasses import replace
from datetime import date
from functools import cached_property

import numpy as np
import polars as pl

from backtest.config import learning
from backtest.models import earnings
from backtest.models.lateness import Spells
from backtest.models.prepayment import Payoffs
from backtest.models.training import CENSORED, DEFAULT, PREPAYMENT, TrainingSet
from backtest.months import Array, first_days, month_of, months_of
from backtest.tape.core import DEFAULTED, NEVER, PAID, Tape


class Labels:
    """A tape's loans in the order that they join the training set, so each date's is a slice.

    A classifier's loan joins when its outcome is known. For survival, every loan joins once a
    default in its first month would be known, and it counts only up to the age that a default
    would be known for: a loan not known to have ended may have stopped paying months ago.

    A record of lateness removes that blind spot. A default then dates from the month in which the
    loan last fell behind, and a loan that is late now counts as a part of one.
    """

    def __init__(self, tape: Tape, model: learning.ModelSettings, survival: bool) -> None:
        self.tape = tape
        self.survival = survival
        self.delay_months = tape.economics.months_to_label
        self.spells = None
        if survival and tape.layout.records_lateness:
            self.spells = Spells(tape)
            self.delay_months = 1  # a missed payment shows as its month ends
        self.blind_months = self.delay_months + tape.lag_months
        published = tape.published(tape.outcomes["known"])
        self.of_returns = model.target == "return"
        if survival or self.of_returns:  # ages and cash are monthly, so outcomes wait for a 1st
            published = _next_firsts(published)
        known = published.to_numpy()
        joins, eligible = self._joining(model, known)
        rows = np.flatnonzero(eligible)

        # From here on, each array has a value for each of `rows`.
        self.rows = rows[_order_of_days(joins[rows])]
        self.joins = joins[self.rows]
        self.leaves: Array | None = None
        if model.window:
            self.leaves = pl.Series(self.joins).dt.offset_by(model.window).to_numpy()
        self.known = known[self.rows]
        self.event = np.full(len(self.rows), CENSORED, np.int8)
        self.event[tape.status[self.rows] == DEFAULTED] = DEFAULT
        if survival:
            self.issued = tape.issue_months[self.rows]
            self.lifetime, prepaid = self._lifetimes()
            self.event[prepaid] = PREPAYMENT

    def _joining(self, model: learning.ModelSettings, known: Array) -> tuple[Array, Array]:
        """For each of the tape's loans: the day on which it joins, and whether it ever does."""
        tape = self.tape
        issued = tape.issue_months
        if self.survival:
            joins = _days(issued + self.blind_months + 1)
            eligible = ~tape.outcomes["unfinished"].to_numpy()
        else:
            joins = known
            eligible = tape.resolved
            if model.labels_in_force == "seasoned":
                term = tape.terms.months_left
                joins = np.maximum(joins, _days(issued + term + 1 + tape.lag_months))
        if months := model.min_performance_count:
            joins = np.maximum(joins, _days(issued + months + tape.lag_months))
            eligible = eligible & (tape.outcomes["performance_count"].to_numpy() >= months)
        return joins, eligible

    def _lifetimes(self) -> tuple[Array, Array]:
        """The months that each loan was at risk in the end, and whether it repaid early."""
        tape = self.tape
        status = tape.status[self.rows]
        term = tape.terms.months_left[self.rows]
        delay = self.delay_months

        ended = tape.ending_months[self.rows]
        age_at_end = ended - self.issued
        age_at_first_miss = age_at_end - delay + 1
        if_ended = np.where(status == DEFAULTED, age_at_first_miss, age_at_end)
        if_open = months_of(tape.outcomes["seen"])[self.rows] - self.issued - delay
        lifetime = np.where(ended == NEVER, np.clip(if_open, 0, term), np.clip(if_ended, 1, term))
        return lifetime, (status == PAID) & (age_at_end < term)

    def moments(self, days: Array) -> Array:
        """When each day's training set was drawn up: survival is counted in whole months."""
        return days.astype("datetime64[M]").astype("datetime64[D]") if self.survival else days

    def bounds(self, days: Array) -> tuple[Array, Array]:
        """Where each day's training set starts and stops in `rows`."""
        days = self.moments(days)
        stop = np.searchsorted(self.joins, days, "right")
        if self.leaves is None:
            return np.zeros_like(stop), stop
        return np.searchsorted(self.leaves, days, "right"), stop

    def defaults(self, days: Array) -> Array:
        """How many known defaults each day's training set has."""
        days = self.moments(days)
        defaulted = self.event == DEFAULT
        counted_from = np.maximum(self.joins[defaulted], self.known[defaulted])
        count = np.searchsorted(np.sort(counted_from), days, "right")
        if self.leaves is not None:
            counted_until = np.maximum(self.leaves[defaulted], counted_from)
            count -= np.searchsorted(np.sort(counted_until), days, "right")
        return count

    def at(self, day: date) -> TrainingSet:
        """The training set as this day began."""
        tape = self.tape
        days = np.array([day], "datetime64[D]")
        (start,), (stop,) = self.bounds(days)
        own = slice(start, stop)
        event = self.event[own]
        if self.survival:
            horizon = month_of(day) - self.blind_months - self.issued[own]
            exposure = np.minimum(self.lifetime[own], horizon)
            if len(tape.gaps):
                exposure = np.minimum(exposure, self._months_before_gaps(day)[self.rows[own]])
            is_known = self.known[own] <= self.moments(days)[0]
            event = np.where(is_known & (self.lifetime[own] <= horizon), event, CENSORED)
        else:
            exposure = horizon = np.ones(len(event), np.int8)
        listings = tape.listings.head(tape.issued_before(day))
        rows = self.rows[own]
        training = TrainingSet(
            day, listings, tape.layout, tape.economics, rows, event, exposure, horizon
        )
        if not self.survival:
            training = replace(training, prepayment=self._payoffs.speeds_on(day))
        if self.spells:
            training = self._with_lateness(training, self.spells, own)
        if not self.of_returns:
            return training
        terms = training.terms
        returns = earnings.yearly_returns(
            self._earnings[rows], terms.annual_rate, terms.months_left
        )
        return replace(training, returns=returns)

    def _months_before_gaps(self, day: date) -> Array:
        """A loan that was skipping months on a day counts as one whose file had ended."""
        now = month_of(day) - self.tape.lag_months
        gaps = self.tape.gaps.filter(pl.col("month") < now, pl.col("back") >= now)
        loan = gaps["loan"].to_numpy()
        months = np.full(len(self.tape), NEVER, np.int32)
        months[loan] = gaps["month"].to_numpy() - self.tape.issue_months[loan] - self.delay_months
        return np.maximum(months, 0)

    def _with_lateness(self, training: TrainingSet, spells: Spells, own: slice) -> TrainingSet:
        """A loan that defaulted while late, or is late now, was at risk until it fell behind."""
        now = month_of(training.as_of) - self.tape.lag_months
        last_seen = spells.last_seen(now)
        state = last_seen.state[training.rows]
        is_known = self.known[own] <= np.datetime64(training.as_of)
        state[is_known & (self.tape.status[training.rows] == PAID)] = 0
        fell_behind = np.maximum(last_seen.late_since[training.rows] - self.issued[own], 1)
        exposure = np.minimum(fell_behind, training.exposure)
        chance = spells.default_chances(now)[state]
        return replace(
            training,
            exposure=np.where(state > 0, exposure, training.exposure),
            stopped=np.where(training.defaulted, 0, chance),
        )

    @cached_property
    def _payoffs(self) -> Payoffs:
        return Payoffs(self.tape)

    @cached_property
    def _earnings(self) -> Array:
        return earnings.earnings(self.tape)


def _days(months: Array) -> Array:
    return first_days(months).to_numpy()


def _next_firsts(days: pl.Series) -> pl.Series:
    """The first 1st of a month on or after each day. A null stays null."""
    firsts = first_days(months_of((days.to_physical() - 1).cast(pl.Date)) + 1)
    return firsts.zip_with(days.is_not_null(), days)


def _order_of_days(days: Array) -> Array:
    """A stable argsort. Days span few values, and numpy sorts 16-bit numbers in linear time."""
    numbers = days.astype(np.int64)
    numbers -= numbers.min(initial=0)
    narrowest = np.min_scalar_type(numbers.max(initial=0))
    return np.argsort(numbers.astype(narrowest), kind="stable")
