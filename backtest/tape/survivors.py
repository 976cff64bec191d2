"""The survivor guard: with open loans removed, young vintages keep only their early endings."""

from dataclasses import dataclass

import numpy as np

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
    """Loans within their term: whether each is current, and the chance that it should be."""

    is_current: Array
    chance: Array

    def too_few(self, most_odds: float, level: float, group: Array | None = None) -> Array:
        """For each group, whether its odds of being current are surely far below those expected.

        Removing a share of the current loans scales the odds at every age alike, and the
        Mantel-Haenszel estimate finds that scale. The likelihood ratio bounds the chance of it.
        """
        group = np.zeros(len(self.chance), np.intp) if group is None else group
        current = np.bincount(group, self.is_current, 1)
        surplus = np.bincount(group, np.where(self.is_current, 1 - self.chance, 0), 1)
        missing = np.bincount(group, np.where(self.is_current, 0, self.chance), 1)
        odds = np.clip(surplus / np.maximum(missing, NEAR_ZERO), NEAR_ZERO, 1)
        scaled = np.log1p(self.chance * (odds[group] - 1))
        log_chance = np.bincount(group, scaled, 1) - current * np.log(odds)
        return (odds < most_odds) & (log_chance < np.log(level))


def judge(tape: Tape) -> Verdict:
    """Where too few young loans are current, those that could still have been open are left out.

    Late loans do not count as open: a copy that drops only its Current loans is as biased.
    """
    if tape.layout.lacks or not tape.layout.has_outcomes:
        return Verdict(np.zeros(len(tape), bool))
    outcomes = tape.outcomes
    term = tape.terms.months_left.astype(np.intp)
    ended = outcomes["closed"].is_not_null().to_numpy()
    ending = outcomes.get_column("ending", default=outcomes["status"])
    current = ((ending == "open") & (outcomes["late"] == Late.CURRENT)).to_numpy()
    if "by_age" in outcomes.columns:  # a short loan may have ended, and still be on the books
        booked_later = outcomes["closed"] > month_of(tape.snapshot)
        current = current | booked_later.fill_null(False).to_numpy()
    now = np.where(ended, month_of(tape.snapshot), tape.last_seen_months)
    age = np.maximum(now - tape.issue_months, 0)
    # A loan that misses its last payments is open until it is charged off.
    could_be_open = age < term + tape.economics.default_delay_months
    lived = np.where(ended, outcomes["closed"].fill_null(0).to_numpy() - tape.issue_months, age + 1)
    rows = np.flatnonzero((ended | current) & (age < term))

    # Nearly none, against loans at least twice as old.
    speaks_for = np.where(could_be_open, (age - 1) // 2, term)
    chance, witnesses = _still_open(term, lived, speaks_for, age, rows)
    young = _Young(current[rows], chance)
    if young.too_few(NEARLY_NONE, LIKELY)[0]:
        return Verdict(could_be_open)
    quarter = tape.issue_months // 3 - tape.issue_months[0] // 3
    known = (witnesses >= PRIOR_LOANS) | (age[rows] <= PRIOR_ALONE_MONTHS)
    young = _Young(current[rows][known], chance[known])
    stripped = np.flatnonzero(young.too_few(NEARLY_NONE, SURELY, quarter[rows][known]))
    unfinished = could_be_open & np.isin(quarter, stripped)
    if "ending" in outcomes.columns:  # mortgages' speeds swing too far with rates to say more
        return Verdict(unfinished)

    # Too few, against loans that have run their course, and so cannot have been thinned.
    rows = rows[~unfinished[rows]]
    chance, witnesses = _still_open(term, lived, np.where(could_be_open, -1, term), age, rows)
    known = witnesses >= LEAST_MATURED_LOANS
    young = _Young(current[rows][known], chance[known])
    if young.too_few(FAR_TOO_FEW, SURELY)[0]:
        return Verdict(could_be_open)
    suspicious = young.too_few(SUSPICIOUSLY_FEW, SURELY)[0]
    return Verdict(unfinished, (SUSPICION,) if suspicious else ())


def _still_open(
    term: Array, lived: Array, speaks_for: Array, age: Array, rows: Array
) -> tuple[Array, Array]:
    """For each of `rows`: the share of its term's loans that outlived its age, and of how many.

    A loan is a witness for the ages up to `speaks_for`.
    """
    longest = int(term.max())
    width = longest + 2

    def reaching(last_age: Array) -> Array:
        cell = term * width + np.clip(last_age, -1, longest) + 1
        counts = np.bincount(cell, minlength=(longest + 1) * width).reshape(-1, width)
        at_least = np.cumsum(counts[:, ::-1], axis=1)[:, ::-1]
        return at_least[term[rows], age[rows] + 1]

    witnesses = reaching(speaks_for)
    outlived = reaching(np.minimum(speaks_for, lived - 1))
    prior = (1 - MONTHLY_ENDINGS) ** (np.minimum(age[rows], PRIOR_MONTHS) + 1)
    return (outlived + PRIOR_LOANS * prior) / (witnesses + PRIOR_LOANS), witnesses
