"""Synthetic consumer borrowers: what their listings show, and how risky they really are.

The numbers are invented, to look roughly like a real platform's. The order of the random draws
decides what a seed gives.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from backtest.months import Array, years_of
from backtest.publishers.lending_club import columns as layout
from backtest.tables.states import STATE_CODES

PURPOSES = {  # share of loans, and what the purpose adds to the log hazard
    "debt_consolidation": (0.55, 0.0),
    "credit_card": (0.22, -0.12),
    "home_improvement": (0.07, 0.03),
    "other": (0.06, 0.08),
    "major_purchase": (0.025, 0.0),
    "small_business": (0.025, 0.5),
    "car": (0.02, -0.15),
    "medical": (0.015, 0.15),
    "moving": (0.01, 0.15),
    "vacation": (0.005, 0.05),
}
NOTICED_SHARE = 0.2  # of the risk that the lender otherwise overlooks
LENDER_ERROR = 0.2  # a standard deviation, in log hazard
MIDDLE_YEAR = 2013
DRIFT_YEARS = 6  # from the middle year to either end of the tape
JOINT_FROM_YEAR = 2017
JOINT_SHARE = 0.1
STATES = tuple(STATE_CODES.values())
JOBS = ("Teacher", "Manager", "Registered Nurse", "Driver", "Analyst", "Owner, Sales", "Engineer")
SENTENCES = (
    "I want to consolidate my credit cards into one payment.",
    "My job is stable and I have never been late on a bill.",
    "This loan will pay for repairs to the house &amp; the car.",
    "i realy need this to get ahed",
    'We call it our "fresh start", and we intend to repay it early!',
)


@dataclass(frozen=True)
class Borrowers:
    """Listing columns under Lending Club's names, and two hidden measures of each risk."""

    columns: dict[str, Array | pl.Series]
    log_risk: Array  # the true log relative hazard of default
    lender_view: Array  # the part of it that the lender prices, with the lender's own error


def draw(rng: np.random.Generator, month: Array, seed: int) -> Borrowers:
    """A borrower per issue month. `seed` sets the risk coefficients, which all draws share."""
    n = len(month)
    # Five hidden traits. Each listed figure is a typical value, moved by traits and by noise, and
    # then rounded and limited as a real listing's is.
    credit, wealth, debt, seeking, depth = rng.standard_normal((5, n))
    income = np.round(np.exp(11.05 + 0.5 * wealth), -2)
    amount = np.clip(np.exp(9.35 + 0.3 * wealth + rng.normal(0, 0.6, n)) // 25 * 25, 1000, 40000)
    fico = np.clip(660 + np.exp(3.4 + 0.7 * credit) // 5 * 5, 660, 845)
    dti = np.round(np.clip(18 + 7.5 * debt - 1.5 * wealth, 0, 45), 2)
    used = np.round(np.clip(52 - 11 * credit + 6 * debt + rng.normal(0, 19, n), 0, 120), 1)
    inquiries = rng.poisson(np.exp(-0.6 + 0.6 * seeking))
    purpose = rng.choice(len(PURPOSES), n, p=[share for share, _ in PURPOSES.values()])
    state = (rng.random(n) ** 2 * len(STATES)).astype(int)  # the first are the largest
    home = np.digitize(0.5 * wealth + 0.3 * depth + rng.normal(0, 0.8, n), [-0.25, 0.03])

    # What each figure adds to the log hazard. The seed moves each effect by up to 30%.
    world = np.random.default_rng([seed, 1])
    weight = world.uniform(0.7, 1.3, 10)
    priced = (
        -0.30 * weight[0] * credit
        + 0.13 * weight[1] * np.minimum(inquiries, 4)
        + 0.012 * weight[2] * (dti - 18)
        + 0.9 * weight[3] * (np.minimum(amount / income, 0.5) - 0.2)
    )
    stretched = (used > 80) & (dti > 22)
    renting = home == 0
    # The effects that the lender mostly overlooks, and so a model can find.
    missed = (
        np.array([risk for _, risk in PURPOSES.values()])[purpose] * weight[4]
        - 0.15 * weight[5] * np.tanh(wealth)
        + np.where(stretched, 0.25 * weight[6], 0)
        + 0.12 * weight[7] * seeking * np.where(fico < 690, 2, 1) / 1.5
        + 0.02 * weight[8] * np.maximum(dti - 25, 0)
        + np.where(renting, 0.1 * weight[9], 0)
        + world.normal(0, 0.07, len(STATES))[state]
    )
    # Risks that show only in two figures together.
    together = world.uniform(0.7, 1.3, 4)
    missed += (
        np.where((inquiries >= 2) & (depth < 0), 0.35 * together[0], 0)
        + np.where(renting & (amount > 0.3 * income), 0.3 * together[1], 0)
        - np.where((fico >= 720) & (used < 40), 0.35 * together[2], 0)
        - 0.2 * together[3] * np.tanh(debt) * np.tanh(wealth)
    )
    # Effects that drift: debt counts for more as the years pass, and each purpose goes its own way.
    era = (years_of(month) - MIDDLE_YEAR) / DRIFT_YEARS
    missed += era * world.uniform(0.07, 0.13) * debt
    missed += era * world.normal(0, 0.1, len(PURPOSES))[purpose]
    private = rng.normal(0, 0.3, n)  # seen by the lender, and shown only through the grade
    columns: dict[str, Array | pl.Series] = {
        **_bureau(rng, month, np.stack([-credit, wealth, debt, seeking, depth])),
        **_words(rng, month),
        "loan_amnt": amount.astype(int),
        "annual_inc": income.astype(int),
        "dti": dti,
        "fico_range_low": fico.astype(int),
        "fico_range_high": fico.astype(int) + 4,
        "inq_last_6mths": inquiries,
        "revol_util": used,
        "purpose": _pick(tuple(PURPOSES), purpose),
        "title": _pick(tuple(name.replace("_", " ").capitalize() for name in PURPOSES), purpose),
        "addr_state": _pick(STATES, state),
        "home_ownership": _pick(("RENT", "OWN", "MORTGAGE"), home),
        "earliest_cr_line": month - np.clip(np.exp(5.15 + 0.42 * depth), 37, 700).astype(int),
    }
    lender_view = priced + private + NOTICED_SHARE * missed + rng.normal(0, LENDER_ERROR, n)
    return Borrowers(columns, priced + private + missed, lender_view)


def _pick(words: tuple[str, ...], index: Array) -> pl.Series:
    return pl.Series(words).gather(index)


def _where(present: Array, values: Array | pl.Series) -> pl.Series:
    return pl.select(pl.when(pl.Series(present)).then(pl.Series(values))).to_series()


def _mentions(name: str, *parts: str) -> bool:
    return any(part in name for part in parts)


def _first_year(name: str) -> int:
    """When a bureau column began to be filled in, or 0 if it always was."""
    if name in layout.FROM_2012:
        return 2012
    if name in layout.FROM_2016:
        return 2016
    return 0


def _bureau(rng: np.random.Generator, month: Array, traits: Array) -> dict[str, pl.Series]:
    """Each bureau column is a noisy view of one trait, from the year that the column began."""
    n = len(month)
    year = years_of(month)
    credit, wealth, debt, seeking, depth = traits
    joint = (year >= JOINT_FROM_YEAR) & (rng.random(n) < JOINT_SHARE)
    columns = {}
    for name in layout.NUMBERS:
        present = year >= _first_year(name)
        noise = rng.standard_normal(n, dtype=np.float32)
        if _mentions(name, "delinq", "dlq", "derog", "record") and "mths" in name:
            values = np.exp(3.4 + 0.6 * noise)  # months since trouble, for those who had any
            present = present & (0.5 * credit + noise > 0.2)
        elif "fico" in name:
            values = 680 - 25 * credit + 20 * noise
        elif _mentions(name, "delinq", "pub_rec", "dpd", "_pd", "liens", "12_mths"):
            values = np.maximum(0.5 * credit + noise - 0.5, 0)  # counts of trouble
        elif _mentions(name, "util", "pct", "percent", "dti"):
            values = np.clip(55 + 10 * credit + 8 * debt + 20 * noise, 0, 100)  # percentages
        elif _mentions(name, "bal", "lim", "buy", "_inc", "amt"):
            values = np.exp(9.8 + 0.5 * wealth + 0.3 * debt + 0.7 * noise)  # dollars
        elif _mentions(name, "rcnt", "recent"):
            values = np.exp(2.2 - 0.5 * seeking + 0.8 * noise)  # months since new credit
        elif _mentions(name, "12m", "24m", "6m", "inq"):
            values = np.exp(0.8 + 0.5 * seeking + 0.5 * noise)  # counts of new credit
        else:  # the oldest account's age in months, or a count of accounts
            values = np.exp((4.9 if "old" in name else 2.0) + 0.3 * depth + 0.4 * noise)
        columns[name] = _where(joint if name in layout.JOINT else present, values.astype(np.int32))
    return columns | {"application_type": _pick(("Individual", "Joint App"), joint.astype(int))}


def _words(rng: np.random.Generator, month: Array) -> dict[str, pl.Series]:
    n = len(month)
    year = years_of(month)

    def any_of(*words: str) -> pl.Series:
        return _pick(words, rng.integers(len(words), size=n))

    story = "  Borrower added on 01/02/07 > " + any_of(*SENTENCES) + " " + any_of(*SENTENCES)
    # Whole-loan listings grow common after 2012, and descriptions die out by 2014.
    whole = rng.random(n) < np.clip((year - 2012) * 0.18, 0, 0.85)
    return {
        "emp_title": any_of(*JOBS) + " " + pl.Series(rng.integers(9999, size=n)).cast(pl.String),
        "emp_length": any_of(*layout.EMPLOYMENT, *["10+ years"] * 4, "n/a"),
        "verification_status": any_of("Verified", "Source Verified", "Not Verified"),
        "zip_code": any_of(*(f"{area:03}xx" for area in range(10, 999))),
        "initial_list_status": _pick(("f", "w"), whole.astype(int)),
        "desc": _where(rng.random(n) < np.clip((2014 - year) * 0.3, 0, 0.7), story + "<br>"),
    }
