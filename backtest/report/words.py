"""Phrases and sentences that several pages share."""

from datetime import date

from backtest.portfolio.uncertainty import LEAST_MONTHS, LEVEL
from backtest.results.summary.provenance import Provenance

LEFT_OUT = "An interval covers luck among these months. It leaves out a different economy."
TOO_FEW = f"There are too few months to tell: that takes at least {LEAST_MONTHS}."
NO_GAP = 1e-9  # a smaller gap between two rates is rounding
LEAST_P_SHOWN = 0.001


def month(day: date) -> str:
    """Such as "March 2015"."""
    return f"{day:%B %Y}"


def loans_of(source: str, synthetic: bool) -> str:
    """Such as "synthetic Lending Club loans". A mapped file has no publisher to name."""
    phrase = "loans" if source == "mapped" else f"{source} loans"
    return f"synthetic {phrase}" if synthetic else phrase


def subtitle(summary: Provenance, seen: date | None = None) -> str:
    """Which loans a result is of, and when they were `seen`: by default, as of its own date."""
    loans = loans_of(summary.data.source, summary.data.synthetic)
    seen = seen or summary.data.as_of or summary.data.snapshot
    return (
        f"{loans[0].upper()}{loans[1:]} issued from {month(summary.period.first_issued)} to "
        f"{month(summary.period.last_issued)}, as seen in {month(seen)}"
    )


def told_apart(lift: float | None, p_value: float | None, other: str) -> str:
    """What a test of the gap in IRR over some `other` strategy shows."""
    if lift is None:
        return f"It cannot be compared with {other}: one of them has no IRR."
    if abs(lift) < NO_GAP:
        return f"It earns the same as {other}, so it cannot be told apart from it."
    side = "above" if lift >= 0 else "below"
    gap = f"It is {abs(100 * lift):.2f} points {side} {other}"
    if p_value is None:
        return f"{gap}. {TOO_FEW}"
    verdict = "can" if p_value < LEVEL else "cannot"
    chance = f"p = {max(p_value, LEAST_P_SHOWN):.3f}"
    return f"{gap}, a gap that {verdict} be told apart from luck ({chance})."
