"""Who is in the training set at each date, and with what target. Learners see nothing else."""

from dataclasses import dataclass, replace
from datetime import date
from typing import Self

import numpy as np
import polars as pl

from backtest.config import learning
from backtest.features import cleaning
from backtest.months import Array, first_days, month_of, months_of
from backtest.tape.core import DEFAULTED, OPEN, PAID, Tape, Terms
from backtest.tape.hashing import scramble

CENSORED, DEFAULT, PREPAYMENT = range(3)


@dataclass(frozen=True)
class TrainingSet:
    """Rows of `listings`, in the order that they joined the set, and what was known of them."""

    as_of: date
    listings: pl.DataFrame  # only those issued before `as_of`
    terms: Terms
    rows: Array
    event: Array  # CENSORED, DEFAULT or PREPAYMENT; to a classifier, any but DEFAULT is repaid
    exposure: Array  # months at risk, up to and including the event's
    horizon: Array  # months of age at which an event would have been known by now

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def defaulted(self) -> Array:
        defaulted: Array = self.event == DEFAULT
        return defaulted

    @property
    def term_months(self) -> Array:
        terms: Array = self.listings["term_months"].to_numpy()[self.rows]
        return terms

    def take(self, which: Array | slice) -> Self:
        arrays = {
            name: getattr(self, name)[which] for name in ("rows", "event", "exposure", "horizon")
        }
        return replace(self, **arrays)

    def sample(self, keep: tuple[float, float], seed: int) -> Self:
        """Keep these shares of the other loans and of the defaults, in canonical order."""
        draw = scramble(self.rows.astype(np.uint64), seed) / 2.0**64
        kept = np.flatnonzero(draw <= np.where(self.defaulted, keep[1], keep[0]))
        return self.take(kept[np.argsort(self.rows[kept])])

    def shares_to_keep(self, defaults: int, others: int) -> tuple[float, float]:
        """Shares for `sample` that leave about this many of each. Defaults tell the most."""
        bad = int(self.defaulted.sum())
        return min(1.0, max(others, min(bad, defaults)) / max(len(self) - bad, 1)), min(
            1.0, defaults / max(bad, 1)
        )

    def cleaning(self, limits: learning.Cleaning) -> cleaning.Cleaning:
        return cleaning.learn(self.listings, self.rows, self.defaulted, self.terms, limits)


class Labels:
    """A tape's loans in the order that they join the training set, so each date's is a slice.

    A classifier's loan joins when its outcome is known. For survival, every loan joins once a
    default in its first month would be known, and it counts only up to the age that a default
    would be known for: a loan not known to have ended may have stopped paying months ago.
    """

    def __init__(self, tape: Tape, model: learning.Model, survival: bool) -> None:
        self.tape, self.survival = tape, survival
        issued, status, outcomes = tape.issue_months, tape.status, tape.outcomes
        term = tape.listings["term_months"].to_numpy()
        known = tape.published(outcomes["known"]).to_numpy()
        self.delay_months = tape.terms.label_delay_months or tape.terms.default_delay_months
        self.blind_months = self.delay_months + tape.lag_months
        if survival:
            known = (known - 1).astype("datetime64[M]") + 1
            joins, eligible = (
                _days(issued + self.blind_months + 1),
                ~outcomes["unfinished"].to_numpy(),
            )
        else:
            joins, eligible = known, (status == PAID) | (status == DEFAULTED)
            if model.labels == "seasoned":
                joins = np.maximum(joins, _days(issued + term + 1 + tape.lag_months))
        if count := model.min_performance_count:
            joins = np.maximum(joins, _days(issued + count + tape.lag_months))
            eligible = eligible & (outcomes["performance_count"].to_numpy() >= count)
        rows = np.flatnonzero(eligible)
        day = joins[rows].astype(np.int64)
        # Days span few values, and numpy sorts 16-bit numbers stably in linear time.
        day -= day.min(initial=0)
        self.rows = rows = rows[
            np.argsort(day.astype(np.min_scalar_type(day.max(initial=0))), kind="stable")
        ]
        self.joins, self.known = joins[rows], known[rows].astype("datetime64[D]")
        self.leaves = (
            pl.Series(self.joins).dt.offset_by(model.window).to_numpy() if model.window else None
        )
        self.event = (status[rows] == DEFAULTED).astype(np.int8)
        if survival:
            self._lifetimes(issued[rows], term[rows], status[rows])

    def _lifetimes(self, issued: Array, term: Array, status: Array) -> None:
        """The months that each loan was at risk in the end, and whether it repaid early."""
        outcomes, delay = self.tape.outcomes, self.delay_months
        ended = months_of((outcomes["known"].to_physical() - 1).cast(pl.Date))[self.rows] - issued
        seen = months_of(outcomes["seen"])[self.rows] - issued - delay
        lived = np.where(status == DEFAULTED, ended - delay + 1, ended)
        self.lifetime = np.where(status == OPEN, np.clip(seen, 0, term), np.clip(lived, 1, term))
        self.event[(status == PAID) & (ended < term)] = PREPAYMENT
        self.issued = issued

    def moments(self, days: Array) -> Array:
        """When each day's training set was drawn up: survival is counted in whole months."""
        return days.astype("datetime64[M]").astype("datetime64[D]") if self.survival else days

    def bounds(self, days: Array) -> tuple[Array, Array]:
        """Where each day's training set starts and stops in `rows`."""
        days = self.moments(days)
        stop = np.searchsorted(self.joins, days, "right")
        return (
            0 * stop if self.leaves is None else np.searchsorted(self.leaves, days, "right")
        ), stop

    def defaults(self, days: Array) -> Array:
        """How many known defaults each day's training set has."""
        days, bad = self.moments(days), self.event == DEFAULT
        counted = np.maximum(self.joins[bad], self.known[bad])
        count: Array = np.searchsorted(np.sort(counted), days, "right")
        if self.leaves is not None:
            count -= np.searchsorted(np.sort(np.maximum(self.leaves[bad], counted)), days, "right")
        return count

    def at(self, day: date) -> TrainingSet:
        days = np.array([day], "datetime64[D]")
        (start,), (stop,) = self.bounds(days)
        own, tape = slice(start, stop), self.tape
        event = self.event[own]
        exposure = horizon = np.ones(len(event), np.int8)
        if self.survival:
            horizon = month_of(day) - self.blind_months - self.issued[own]
            exposure = np.minimum(self.lifetime[own], horizon)
            event = event * (
                (self.known[own] <= self.moments(days)[0]) & (self.lifetime[own] <= horizon)
            )
        listings = tape.listings.head(tape.issued_before(day))
        return TrainingSet(day, listings, tape.terms, self.rows[own], event, exposure, horizon)


def _days(months: Array) -> Array:
    return first_days(months).to_numpy()
