"""How numbers and amounts are written on a page."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from backtest.results.summary.provenance import TapeFacts

NOT_KNOWN = "n/a"
CURRENCY_NAMES = {"$": "Dollars", "€": "Euros", "£": "Pounds"}
Format = Callable[[Any], str]


def _or_not_known(format_value: Format) -> Format:
    return lambda value: NOT_KNOWN if value is None else format_value(value)


text = _or_not_known(str)
count = _or_not_known(lambda value: f"{value:,}")
percent = _or_not_known(lambda value: f"{value:z.2%}")
share = _or_not_known(lambda value: f"{value:z.1%}")
points = _or_not_known(lambda value: f"{100 * value:+z.2f}")
decimal = _or_not_known(lambda value: f"{value:z.3f}")
years = _or_not_known(lambda value: f"{value:.1f}")


@dataclass(frozen=True)
class Currency:
    """How amounts are shown: with the sign that the loan files carried."""

    sign: str

    @classmethod
    def of(cls, data: TapeFacts) -> "Currency":
        """From a summary's facts about its tape. Those of 0.1.0 name no currency."""
        return cls("$" if data.currency is None else data.currency)

    @property
    def name(self) -> str:
        """For an axis title."""
        return CURRENCY_NAMES.get(self.sign, f"Amount in {self.sign}")

    @property
    def prefix(self) -> str:
        """What stands before the digits."""
        return f"{self.sign} " if self.sign[-1:].isalpha() else self.sign

    def whole(self, amount: float | None) -> str:
        """An amount to the nearest unit."""
        if amount is None:
            return NOT_KNOWN
        minus = "-" if amount <= -0.5 else ""
        return f"{minus}{self.prefix}{abs(amount):,.0f}"

    def exact(self, amount: float) -> str:
        """A balance to the cent."""
        return f"{self.prefix}{amount:,.2f}"
