"""The survivor guard: with open loans removed, young vintages keep only their early endings."""

from dataclasses import dataclass

import numpy as np

from backtest.months import Array, month_of, months_of
from backtest.tape.core import Late, Tape

# The prior: loans end faster than most do, so that it errs toward expecting too few to be open.
MONTHLY_ENDINGS = 0.03
PRIOR_LOANS = 10
OLDEST_MONTHS = 60  # older loans have been through waves of refinancing that no prior foresees
MOST_ODDS_RATIO = 0.25
# How unlikely so few open loans must be: on the whole tape, and in one of its many quarters.
TAPE_CHANCE = 0.01
QUARTER_CHANCE = 1e-5


@dataclass(frozen=True)
class _Young:
    """Loans within their term: whether each is open, and the chance that it should be."""

    is_open: Array
    chance: Array

    def too_few_open(self, group: Array, groups: int, level: float) -> Array:
        """For each group, whether its odds of being open are surely far below those expected.

        Removing a share of the open loans scales the odds at every age alike, and the
        Mantel-Haenszel estimate finds that scale. The likelihood ratio bounds the chance of it.
        """
        opened = np.bincount(group, self.is_open, groups)
        surplus = np.bincount(group, self.is_open * (1 - self.chance), groups)
        missing = np.bincount(group, ~self.is_open * self.chance, groups)
        odds_ratio = np.clip(surplus / np.maximum(missing, 1e-9), 1e-9, 1)
        scaled = np.log1p(self.chance * (odds_ratio[group] - 1))
        log_chance = np.bincount(group, scaled, groups) - opened * np.log(odds_ratio)
        return (odds_ratio < MOST_ODDS_RATIO) & (log_chance < np.log(level))


def unfinished(tape: Tape) -> Array:
    """The loans that could still have been open, where too few of the young ones are.

    Late loans do not count as open: a copy that drops only its Current loans is as biased.
    """
    outcomes = tape.outcomes
    term = tape.listings["term_months"].to_numpy()
    ended = outcomes["closed"].is_not_null().to_numpy()
    ending = outcomes.get_column("ending", default=outcomes["status"])
    current = ((ending == "open") & (outcomes["late"] == Late.CURRENT)).to_numpy()
    last_seen = months_of((outcomes["seen"].to_physical() - 1).cast(outcomes["seen"].dtype))
    now = np.where(ended, month_of(tape.snapshot), last_seen)
    age = np.maximum(now - tape.issue_months, 0)
    # A loan that misses its last payments is open until it is charged off.
    could_be_open = age < term + tape.terms.default_delay_months

    rows = np.flatnonzero((ended | current) & (age < np.minimum(term, OLDEST_MONTHS)))
    lived = outcomes["closed"].fill_null(0).to_numpy() - tape.issue_months
    matured = ended & ~could_be_open
    survival = _survival(term[matured], lived[matured], int(term.max()))
    young = _Young(current[rows], survival[term[rows], age[rows]])

    if young.too_few_open(np.zeros(len(rows), np.intp), 1, TAPE_CHANCE)[0]:
        return could_be_open
    quarter = tape.issue_months // 3 - tape.issue_months[0] // 3
    stripped = young.too_few_open(quarter[rows], int(quarter[-1]) + 1, QUARTER_CHANCE)
    return could_be_open & stripped[quarter]


def _survival(term: Array, lived: Array, longest_term: int) -> Array:
    """The share of loans still open, by term and age, from those that have run their course."""
    ages = OLDEST_MONTHS + 1
    cell = term.astype(np.intp) * ages + np.clip(lived, 0, OLDEST_MONTHS)
    endings = np.bincount(cell, minlength=(longest_term + 1) * ages).reshape(-1, ages)
    loans = endings.sum(axis=1, keepdims=True)
    prior = (1 - MONTHLY_ENDINGS) ** (np.arange(ages) + 1)
    return (loans - endings.cumsum(axis=1) + PRIOR_LOANS * prior) / (loans + PRIOR_LOANS)
