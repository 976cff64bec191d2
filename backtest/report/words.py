"""Phrases and sentences that several pages share."""

from datetime import date

from backtest.config.search import Search
from backtest.portfolio.uncertainty import LEAST_MONTHS, LEVEL, NO_GAP
from backtest.report.formats import Format
from backtest.results.summary.comparison import ComparisonSummary
from backtest.results.summary.provenance import Provenance, Settings
from backtest.results.summary.reading import is_from_first_release
from backtest.results.summary.run import RunSummary

NET_LOSS = (
    "Net loss is principal charged off less recoveries, over the principal bought, with all "
    "that open loans are still expected to lose."
)
TOO_FEW = f"There are too few months to tell: that takes {LEAST_MONTHS} in which both bought."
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
    first = month(summary.period.first_issued)
    last = month(summary.period.last_issued)
    issued = f"in {first}" if first == last else f"from {first} to {last}"
    return f"{loans[0].upper()}{loans[1:]} issued {issued}, as seen in {month(seen)}"


def about_old_methods(summary: RunSummary | ComparisonSummary) -> list[str]:
    """A note for a result that was stored by 0.1.0, whose figures are shown as they were."""
    if not is_from_first_release(summary):
        return []
    return [
        "These figures were stored by 0.1.0. Its intervals were too narrow, and its yardsticks not "
        "like for like. Run the same command again to bring them up to date."
    ]


def has_limits(settings: Settings) -> bool:
    """Whether a config has any [[limits]]."""
    return any(key.partition(".")[0] == "limits" for key in settings)


def every_loan(settings: Settings) -> str:
    """What buy-all takes, beside a strategy with these settings."""
    return "every loan that the limits allow" if has_limits(settings) else "every loan"


def between(interval: tuple[float, float], show: Format) -> str:
    """Such as "from 5.10% to 6.20%"."""
    low, high = interval
    return f"from {show(low)} to {show(high)}"


def covered(with_projection: bool) -> str:
    """What an interval allows for."""
    sources = "luck among these months"
    if with_projection:
        sources += " and for error in the projection"
    return f"An interval allows for {sources}, not for lending in a different economy."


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
    # Rounding must not carry a p-value across the level.
    shown = min(p_value, LEVEL - LEAST_P_SHOWN) if p_value < LEVEL else p_value
    chance = f"p < {LEAST_P_SHOWN}" if p_value < LEAST_P_SHOWN else f"p = {shown:.3f}"
    return f"{gap}, a gap that {verdict} be told apart from luck ({chance})."


def searched(settings: Settings) -> str | None:
    """How many strategies were tried and what was sealed, if a config says."""
    own = {
        key.removeprefix("search."): value
        for key, value in settings.items()
        if key.startswith("search.")
    }
    if not own:
        return None
    search = Search.model_validate(own)
    return " ".join(filter(None, [tried(search), about_seal(search)]))


def tried(search: Search) -> str:
    """What the verdict on luck allows for."""
    if search.tries == 1 == search.chances:
        return "No other strategy has been counted as tried."
    strategies = "1 strategy" if search.tries == 1 else f"{search.tries:,} strategies"
    charts = ", and for bars passed over in charts" if search.chances > search.tries else ""
    return (
        f"The verdict on luck and the lift's interval allow for {strategies} tried{charts}: in "
        f"all, as many chances as {search.chances:,.1f} unrelated ones."
    )


def about_seal(search: Search) -> str | None:
    """Which loans are sealed, whether they were looked at, and what that can show."""
    day = search.sealed_from
    if day is None:
        return None
    start = month(day) if day.day == 1 else day
    state = "The seal has not been opened."
    if search.revealed_after is not None:
        tries = "1 try" if search.revealed_after == 1 else f"{search.revealed_after:,} tries"
        state = f"The seal was opened after {tries}, so it is no fair test of later ones."
    return (
        f"Loans issued from {start} are sealed, and in none of these figures. {state} Earlier "
        "loans keep their final outcomes, so the seal tests new loans, not a new economy."
    )
