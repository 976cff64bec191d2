"""Synthetic consumer borrowers: what their listings show, and how risky they really are."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from backtest.months import Array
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
    columns: dict[str, Array | pl.Series]
    log_risk: Array  # the true log relative hazard of default
    lender_view: Array  # the part of it that the lender prices, with the lender's own error


def draw(rng: np.random.Generator, month: Array, seed: int) -> Borrowers:
    """A borrower per issue month. `seed` sets the risk coefficients, which all draws share."""
    n = len(month)
    credit, wealth, debt, seeking, depth = rng.standard_normal((5, n))
    income = np.round(np.exp(11.05 + 0.5 * wealth), -2)
    amount = np.clip(np.exp(9.35 + 0.3 * wealth + rng.normal(0, 0.6, n)) // 25 * 25, 1000, 40000)
    fico = np.clip(660 + np.exp(3.4 + 0.7 * credit) // 5 * 5, 660, 845)
    dti = np.round(np.clip(18 + 7.5 * debt - 1.5 * wealth, 0, 45), 2)
    used = np.round(np.clip(52 - 11 * credit + 6 * debt + rng.normal(0, 19, n), 0, 120), 1)
    inquiries = rng.poisson(np.exp(-0.6 + 0.6 * seeking))
    purpose = rng.choice(len(PURPOSES), n, p=[share for share, _ in PURPOSES.values()])
    state = (rng.random(n) ** 2 * len(STATES)).astype(int)
    home = np.digitize(0.5 * wealth + 0.3 * depth + rng.normal(0, 0.8, n), [-0.25, 0.03])

    world = np.random.default_rng([seed, 1])
    weight = world.uniform(0.7, 1.3, 10)
    priced = (
        -0.30 * weight[0] * credit
        + 0.13 * weight[1] * np.minimum(inquiries, 4)
        + 0.012 * weight[2] * (dti - 18)
        + 0.9 * weight[3] * (np.minimum(amount / income, 0.5) - 0.2)
    )
    missed = (
        np.array([risk for _, risk in PURPOSES.values()])[purpose] * weight[4]
        - 0.15 * weight[5] * np.tanh(wealth)
        + 0.25 * weight[6] * ((used > 80) & (dti > 22))
        + 0.12 * weight[7] * seeking * (1 + (fico < 690)) / 1.5
        + 0.02 * weight[8] * np.maximum(dti - 25, 0)
        + 0.1 * weight[9] * (home == 0)
        + world.normal(0, 0.07, len(STATES))[state]
    )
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
    lender_view = priced + private + 0.2 * missed + rng.normal(0, 0.2, n)
    return Borrowers(columns, priced + private + missed, lender_view)


def _pick(words: tuple[str, ...], index: Array) -> pl.Series:
    return pl.Series(words).gather(index)


def _where(present: Array, values: Array | pl.Series) -> pl.Series:
    return pl.select(pl.when(pl.Series(present)).then(pl.Series(values))).to_series()


def _bureau(rng: np.random.Generator, month: Array, traits: Array) -> dict[str, pl.Series]:
    """Each bureau column is a noisy view of one trait, from the year that the column began."""
    n, year = len(month), 1970 + month // 12
    credit, wealth, debt, seeking, depth = traits
    joint = (year >= 2017) & (rng.random(n) < 0.1)
    columns = {}
    for name in layout.NUMBERS:
        present = year >= (2012 if name in layout.FROM_2012 else 2016 * (name in layout.FROM_2016))
        noise = rng.standard_normal(n, dtype=np.float32)
        if any(part in name for part in ("delinq", "dlq", "derog", "record")) and "mths" in name:
            values, present = np.exp(3.4 + 0.6 * noise), present & (0.5 * credit + noise > 0.2)
        elif "fico" in name:
            values = 680 - 25 * credit + 20 * noise
        elif any(part in name for part in ("delinq", "pub_rec", "dpd", "_pd", "liens", "12_mths")):
            values = np.maximum(0.5 * credit + noise - 0.5, 0)
        elif any(part in name for part in ("util", "pct", "percent", "dti")):
            values = np.clip(55 + 10 * credit + 8 * debt + 20 * noise, 0, 100)
        elif any(part in name for part in ("bal", "lim", "buy", "_inc", "amt")):
            values = np.exp(9.8 + 0.5 * wealth + 0.3 * debt + 0.7 * noise)
        elif any(part in name for part in ("rcnt", "recent")):
            values = np.exp(2.2 - 0.5 * seeking + 0.8 * noise)
        elif any(part in name for part in ("12m", "24m", "6m", "inq")):
            values = np.exp(0.8 + 0.5 * seeking + 0.5 * noise)
        else:
            values = np.exp((4.9 if "old" in name else 2.0) + 0.3 * depth + 0.4 * noise)
        columns[name] = _where(joint if name in layout.JOINT else present, values.astype(np.int32))
    return columns | {"application_type": _pick(("Individual", "Joint App"), joint.astype(int))}


def _words(rng: np.random.Generator, month: Array) -> dict[str, pl.Series]:
    n, year = len(month), 1970 + month // 12

    def any_of(*words: str) -> pl.Series:
        return _pick(words, rng.integers(len(words), size=n))

    story = "  Borrower added on 01/02/07 > " + any_of(*SENTENCES) + " " + any_of(*SENTENCES)
    whole = rng.random(n) < np.clip((year - 2012) * 0.18, 0, 0.85)
    return {
        "emp_title": any_of(*JOBS) + " " + pl.Series(rng.integers(9999, size=n)).cast(pl.String),
        "emp_length": any_of(*layout.EMPLOYMENT, *["10+ years"] * 4, "n/a"),
        "verification_status": any_of("Verified", "Source Verified", "Not Verified"),
        "zip_code": any_of(*(f"{area:03}xx" for area in range(10, 999))),
        "initial_list_status": _pick(("f", "w"), whole.astype(int)),
        "desc": _where(rng.random(n) < np.clip((2014 - year) * 0.3, 0, 0.7), story + "<br>"),
    }
