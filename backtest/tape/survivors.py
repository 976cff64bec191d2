"""The survivor guard: with open loans removed, young vintages keep only their early endings."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from backtest.months import Array, month_of
from backtest.tape.core import Late, Tape

# The prior: loans end faster than most do, so that it errs toward expecting too few to be open.
MONTHLY_ENDINGS = 0.03
PRIOR_MONTHS = 60  # beyond this age the prior falls no further
PRIOR_LOANS = 10
PRIOR_ALONE_MONTHS = 24  # a single quarter is held to the prior alone only up to this age
LEAST_MATURED_LOANS = 50  # of a term, for its young loans to be held to their record
# The odds of being current, as a share of those expected.
NEARLY_NONE = 0.05
FAR_TOO_FEW = 1 / 3
SUSPICIOUSLY_FEW = 0.55
# How unlikely so few must be: on the whole tape, and where there are many tests or much drift.
LIKELY = 0.01
SURELY = 1e-5
NEAR_ZERO = 1e-9  # stands in for zero in a divisor or a logarithm
SUSPICION = (
    "Young loans have ended much faster than older ones did. If this copy keeps only some of its "
    "open loans, every return is biased."
)


@dataclass(frozen=True)
class Verdict:
    """The loans to leave out, and a note if too few are open to trust but too many to be sure."""

    unfinished: Array
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Young:
    """Kinds of loan within their term: whether current, the chance of that, and how many."""

    is_current: Array
    chance: Array
    loans: Array

    def too_few(self, most_odds: float, level: float, group: Array | None = None) -> Array:
        """For each group, whether its odds of being current are surely far below those expected.

        Removing a share of the current loans scales the odds at every age alike, and the
        Mantel-Haenszel estimate finds that scale. The likelihood ratio bounds the chance of it.
        """
        group = np.zeros(len(self.chance), np.intp) if group is None else group

        def total(each: Array) -> Array:
            return np.bincount(group, each * self.loans, 1)

        surplus = total(np.where(self.is_current, 1 - self.chance, 0))
        missing = total(np.where(self.is_current, 0, self.chance))
        odds = np.clip(surplus / np.maximum(missing, NEAR_ZERO), NEAR_ZERO, 1)
        scaled = np.log1p(self.chance * (odds[group] - 1))
        log_chance = total(scaled) - total(self.is_current) * np.log(odds)
        return (odds < most_odds) & (log_chance < np.log(level))


def judge(tape: Tape) -> Verdict:
    """Where too few young loans are current, those that could still have been open are left out.

    Late loans do not count as open: a copy that drops only its Current loans is as biased.
    """
    if tape.layout.lacks or not tape.layout.has_outcomes:
        return Verdict(np.zeros(len(tape), bool))
    lives = _lives(tape)
    alike = lives.group_by(pl.all()).len("loans").sort(pl.all())
    quarters, notes = _thinned_quarters(alike, by_speed="ending" not in tape.outcomes.columns)
    unfinished = lives["could_be_open"].to_numpy() & np.isin(lives["quarter"].to_numpy(), quarters)
    return Verdict(unfinished, notes)


def _lives(tape: Tape) -> pl.DataFrame:
    """All that the guard knows of each loan. Times are in months."""
    outcomes = tape.outcomes
    term = tape.terms.months_left.astype(np.int16)
    ended = outcomes["closed"].is_not_null().to_numpy()
    ending = outcomes.get_column("ending", default=outcomes["status"])
    current = ((ending == "open") & (outcomes["late"] == Late.CURRENT)).to_numpy()
    if "by_age" in outcomes.columns:  # a short loan may have ended, and still be on the books
        booked_later = outcomes["closed"] > month_of(tape.snapshot)
        current = current | booked_later.fill_null(False).to_numpy()
    now = np.where(ended, month_of(tape.snapshot), tape.last_seen_months)
    age = np.maximum(now - tape.issue_months, 0)
    lived = np.where(ended, outcomes["closed"].fill_null(0).to_numpy() - tape.issue_months, age + 1)
    lives = {
        "term": term,
        "age": age,
        "lived": lived,
        "quarter": tape.issue_months // 3 - tape.issue_months[0] // 3,
        "current": current,
        "young": (ended | current) & (age < term),
        # A loan that misses its last payments is open until it is charged off.
        "could_be_open": age < term + tape.economics.default_delay_months,
    }
    return pl.DataFrame(lives)


def _thinned_quarters(alike: pl.DataFrame, by_speed: bool) -> tuple[Array, tuple[str, ...]]:
    """The quarters of issue whose open loans were removed, and any note.

    `alike` counts the `loans` of each kind in `_lives`. Mortgages' speeds swing too far with rates
    to be judged `by_speed`.
    """
    term, age, quarter, current, could_be_open, loans = (
        alike[name].to_numpy()
        for name in ("term", "age", "quarter", "current", "could_be_open", "loans")
    )
    rows = np.flatnonzero(alike["young"].to_numpy())

    def young(known: Array | slice) -> _Young:
        return _Young(current[rows][known], chance[known], loans[rows][known])

    # Nearly none, against loans at least twice as old.
    chance, witnesses = _still_open(alike, np.where(could_be_open, (age - 1) // 2, term), rows)
    if young(slice(None)).too_few(NEARLY_NONE, LIKELY)[0]:
        return np.unique(quarter), ()
    known = (witnesses >= PRIOR_LOANS) | (age[rows] <= PRIOR_ALONE_MONTHS)
    stripped = np.flatnonzero(young(known).too_few(NEARLY_NONE, SURELY, quarter[rows][known]))
    if not by_speed:
        return stripped, ()

    # Too few, against loans that have run their course, and so cannot have been thinned.
    rows = rows[~(could_be_open & np.isin(quarter, stripped))[rows]]
    chance, witnesses = _still_open(alike, np.where(could_be_open, -1, term), rows)
    judged = young(witnesses >= LEAST_MATURED_LOANS)
    if judged.too_few(FAR_TOO_FEW, SURELY)[0]:
        return np.unique(quarter), ()
    return stripped, (SUSPICION,) if judged.too_few(SUSPICIOUSLY_FEW, SURELY)[0] else ()


def _still_open(alike: pl.DataFrame, speaks_for: Array, rows: Array) -> tuple[Array, Array]:
    """For each of `rows`: the share of its term's loans that outlived its age, and of how many.

    A loan is a witness for the ages up to `speaks_for`.
    """
    term, age, lived, loans = (
        alike.select("term", "age", "lived", "loans").cast(pl.Int64).to_numpy().T
    )
    longest = int(term.max())
    width = longest + 2

    def reaching(last_age: Array) -> Array:
        cell = term * width + np.clip(last_age, -1, longest) + 1
        counts = np.bincount(cell, loans, (longest + 1) * width).reshape(-1, width)
        at_least = np.cumsum(counts[:, ::-1], axis=1)[:, ::-1]
        return at_least[term[rows], age[rows] + 1]

    witnesses = reaching(speaks_for)
    outlived = reaching(np.minimum(speaks_for, lived - 1))
    prior = (1 - MONTHLY_ENDINGS) ** (np.minimum(age[rows], PRIOR_MONTHS) + 1)
    return (outlived + PRIOR_LOANS * prior) / (witnesses + PRIOR_LOANS), witnesses
