"""How the templates write figures: in the report's formats, and a few of their own."""

from collections.abc import Callable, Mapping

from backtest.explorer.address import plain
from backtest.report import formats, words
from backtest.report.formats import Format
from backtest.study.workbench.values import Verdict

WHOLE_FROM = 100  # loans a month; fewer get a decimal


def interval(ends: tuple[float | None, float | None] | None, show: Format) -> str:
    """Such as "5.10% to 6.20%"."""
    if ends is None or None in ends:
        return "no interval"
    return " to ".join(map(show, ends))


def rate(loans: float | None) -> str:
    """Loans a month."""
    if loans is None:
        return formats.NOT_KNOWN
    return f"{loans:,.0f}" if loans >= WHOLE_FROM else f"{loans:.1f}"


def tries(count: int) -> str:
    """Such as "3 tries"."""
    return "1 try" if count == 1 else f"{count:,} tries"


def luck(verdict: Verdict) -> str:
    """A verdict in a few words."""
    if verdict.is_luck is None:
        return "no verdict"
    return "could be luck" if verdict.is_luck else "not luck"


def bound(value: float | None) -> str:
    """An end of a range, as it would be typed."""
    return "" if value is None else plain(value)


def described(fields: Mapping[str, str]) -> str:
    """A strategy in a line, from its boxes."""
    phrases = {
        "filter": "{}",
        "rank": "ranked by {}",
        "share": "{}% of each batch",
        "price": "at a price of {}",
        "start": "from {}",
        "end": "to {}",
    }
    given = {name: text for name, text in fields.items() if text and (name, text) != ("price", "1")}
    return ", ".join(phrases[name].format(text) for name, text in given.items()) or "every loan"


FORMATS: dict[str, Callable[..., str]] = {
    "number": formats.count,
    "percent": formats.percent,
    "points": formats.points,
    "share": formats.share,
    "month": words.month,
    **{show.__name__: show for show in (interval, rate, tries, luck, bound, described)},
}
