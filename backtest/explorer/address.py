"""A strategy as the text of a form's boxes, which is also how the page's address holds it."""

from calendar import monthrange
from collections.abc import Mapping
from datetime import date
from decimal import Decimal, InvalidOperation

from backtest.errors import ConfigError
from backtest.study.workbench import Idea

FIELDS = ("filter", "rank", "share", "price", "start", "end")
PERCENT = 100


def idea_of(fields: Mapping[str, str]) -> Idea:
    """The strategy that the boxes describe. An empty box sets no limit."""
    typed = {name: fields.get(name, "").strip() for name in FIELDS}
    typed["share"] = _fraction(typed["share"])
    typed["end"] = _whole_month(typed["end"])
    return Idea(**typed)  # type: ignore[arg-type]


def fields_of(idea: Idea) -> dict[str, str]:
    """The boxes that give this very strategy back. The share is in percent."""
    return {
        "filter": idea.filter or "",
        "rank": idea.rank or "",
        "share": "" if idea.share is None else plain(Decimal(str(idea.share)) * PERCENT),
        "price": idea.price if isinstance(idea.price, str) else plain(idea.price),
        "start": _day(idea.start),
        "end": _day(idea.end),
    }


def plain(number: float | Decimal) -> str:
    """A number with no exponent and no trailing zeros."""
    return f"{Decimal(str(number)).normalize():f}"


def _day(day: date | None) -> str:
    return day.isoformat() if day else ""


def _whole_month(end: str) -> str:
    """Issued to "2015-06" takes in all of June."""
    try:
        month = date.fromisoformat(f"{end}-01")
    except ValueError:
        return end
    return f"{end}-{monthrange(month.year, month.month)[1]}"


def _fraction(percent: str) -> str:
    """Divided as a decimal, so that 7 is exactly a config's 0.07."""
    if not percent:
        return ""
    try:
        share = Decimal(percent.removesuffix("%").strip())
        if 0 < share <= PERCENT:
            return str(share / PERCENT)
    except InvalidOperation:
        pass
    error = ConfigError("Write a percentage above 0 and up to 100, such as 20.")
    error.key = "share"
    raise error
