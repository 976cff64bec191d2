"""Sentences and tables that a run's page and a comparison's page share."""

from datetime import date
from typing import Any

from backtest.portfolio.uncertainty import LEAST_MONTHS, LEVEL
from backtest.report.blocks import Table, count, percent, share

Summary = dict[str, Any]
LEFT_OUT = "An interval covers luck among these months. It leaves out a different economy."
TOO_FEW = f"There are too few months to tell: that takes at least {LEAST_MONTHS}."


def month(day: str) -> str:
    return f"{date.fromisoformat(day):%B %Y}"


def loans_of(data: Summary) -> str:
    source = "" if data["source"] == "mapped" else f"{data['source']} "
    return f"{'synthetic ' * data['synthetic']}{source}loans"


def subtitle(summary: Summary) -> str:
    data, period = summary["data"], summary["period"]
    loans, seen = loans_of(data), summary.get("holdout_from") or data["as_of"] or data["snapshot"]
    return (
        f"{loans[0].upper()}{loans[1:]} issued from {month(period['first_issued'])} to "
        f"{month(period['last_issued'])}, as seen in {month(seen)}"
    )


def gap(lift: float) -> str:
    return f"{abs(100 * lift):.2f} points {'above' if lift >= 0 else 'below'}"


def told_apart(test: Summary, other: str) -> str:
    """What a test of one gap in IRR shows."""
    lift, p_value = test["lift"], test["p_value"]
    if lift is None:
        return f"It cannot be compared with {other}: one of them has no IRR."
    if abs(lift) < 1e-9:
        return f"It earns the same as {other}, so it cannot be told apart from it."
    if p_value is None:
        return f"It is {gap(lift)} {other}. {TOO_FEW}"
    verdict = "can" if p_value < LEVEL else "cannot"
    chance = f"p = {max(p_value, 0.001):.3f}"
    return f"It is {gap(lift)} {other}, a gap that {verdict} be told apart from luck ({chance})."


def assumptions(summary: Summary) -> list[str]:
    given = summary["assumptions"]
    fees = [
        f"{percent(given[key])} {base}"
        for key, base in (("service_fee", "of each payment"), ("annual_fee", "a year on principal"))
        if given[key]
    ]
    charged = (
        "those recorded in the file" if given["recorded_fees"] else " and ".join(fees) or "none"
    )
    downs = ", ".join(f"{value:.0%}" for value in given["write_downs"])
    valued = {
        "projected": "by projecting their cash from their age, grade, term and lateness",
        "write-down": f"at principal less write-downs for lateness ({downs})",
        "par": "at principal",
    }
    words = [
        "A loan is ranked only against loans issued with it. A model learns only from what was "
        "known by the loan's issue date; outside scores are taken at their stated dates.",
        f"Service fees: {charged}. Recoveries are net of collection fees. Taxes are left out.",
        f"Open loans are never dropped. They are valued {valued[given['valuation']]}.",
        f"Forecasts expect a default to be known {given['default_delay_months']} months after the "
        f"last payment, and {share(given['recovery_rate'])} of its principal to be recovered.",
    ]
    if given["rebuilt_loans"]:
        words.append(
            f"The monthly cash of {count(given['rebuilt_loans'])} loans is rebuilt from totals: "
            "amounts are exact, timing is approximate, and recoveries come "
            f"{given['recovery_delay_months']} months after charge-off."
        )
    if given.get("fee_capped_loans"):
        words.append(
            f"On {count(given['fee_capped_loans'])} loans, taken to be those issued from 2015, a "
            "prepayment in the first year bears the fee only on the regular instalment."
        )
    if given["publication_lag"]:
        words.append(f"The investor sees every outcome {given['publication_lag']} months late.")
    return words


def provenance(summary: Summary) -> Table:
    data = summary["data"]
    facts = {
        "Loans on the tape": count(data["loans"]),
        "Snapshot": data["snapshot"],
        "Fingerprint": data["fingerprint"],
    }
    return Table.pairs("Data and versions", ("Item", "Value"), facts | summary["versions"])
