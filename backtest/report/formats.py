"""How numbers and amounts are written on a page."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from backtest.results.summary.provenance import TapeFacts

NOT_KNOWN = "n/a"
CURRENCY_NAMES = {"$": "Dollars", "€": "Euros", "£": "Pounds"}
UNROUNDED_DECIMALS = 10  # drops only the noise of scaling a float
Format = Callable[[Any], str]


@dataclass(frozen=True)
class Quantity:
    """The Format of a kind of number, which knows the unit that it shows the number in."""

    spell: Callable[[Any], str]
    unit: str = ""
    per_stored: int = 1  # how many of the unit make a stored 1
    shows_unit: bool = True  # or else a heading must

    def __call__(self, value: Any) -> str:
        return NOT_KNOWN if value is None else self.spell(value)

    def in_unit(self, value: float | None) -> float | None:
        """The number that is shown, before it is rounded."""
        if value is None or self.per_stored == 1:
            return value
        return round(value * self.per_stored, UNROUNDED_DECIMALS)


def text(value: object) -> str:
    """Any value, as Python writes it."""
    return NOT_KNOWN if value is None else str(value)


count = Quantity(lambda value: f"{value:,}")
percent = Quantity(lambda value: f"{value:z.2%}", "%", 100)
share = Quantity(lambda value: f"{value:z.1%}", "%", 100)
points = Quantity(
    lambda value: f"{100 * value:+z.2f}".replace("+0.00", "0.00"), "points", 100, shows_unit=False
)
decimal = Quantity(lambda value: f"{value:z.3f}")
years = Quantity(lambda value: f"{value:.1f}", "years", shows_unit=False)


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

    @property
    def whole(self) -> Quantity:
        """The Format of an amount to the nearest unit."""
        return Quantity(self._whole, self.sign)

    def _whole(self, amount: float) -> str:
        minus = "-" if amount <= -0.5 else ""
        return f"{minus}{self.prefix}{abs(amount):,.0f}"

    def exact(self, amount: float) -> str:
        """A balance to the cent."""
        return f"{self.prefix}{amount:,.2f}"
