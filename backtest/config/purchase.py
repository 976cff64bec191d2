"""The [purchase] section: what is paid for a loan."""

from contextlib import suppress
from typing import Any

from pydantic import Field, field_validator

from backtest.config.fields import Section, words_in

LEAST_PRICE = 0.1
MOST_PRICE = 2.0
WHAT_A_PRICE_IS = (
    f"a price is a share of principal, from {LEAST_PRICE:g} to {MOST_PRICE:g}: "
    "write 1.02 for 102%, and 0.95 for a discount of 5%"
)
LEAST_TARGET = -0.5
MOST_TARGET = 1.0


class Purchase(Section):
    """The price of the loans. It binds the yardsticks too."""

    price: float | str = Field(
        default=1.0, description="A share of principal, as `1.02`, or SQL on the listing."
    )
    target_irr: float | None = Field(
        default=None, description="A yearly return, as `0.08`, to find the price and the bids for."
    )

    @property
    def words(self) -> set[str]:
        """Every word or quoted name that could be a column's."""
        return words_in(self.price) if isinstance(self.price, str) else set()

    @field_validator("price", mode="plain")
    @classmethod
    def _is_a_price(cls, price: Any) -> float | str:
        if isinstance(price, bool) or not str(price).strip():
            raise ValueError(WHAT_A_PRICE_IS)
        with suppress(ValueError, TypeError):
            price = float(price)
        if isinstance(price, str) and not price.rstrip().endswith("%"):
            return price
        if isinstance(price, float) and LEAST_PRICE <= price <= MOST_PRICE:
            return price
        raise ValueError(WHAT_A_PRICE_IS)

    @field_validator("target_irr")
    @classmethod
    def _is_a_fraction(cls, target: float | None) -> float | None:
        if target is not None and not LEAST_TARGET < target < MOST_TARGET:
            raise ValueError(
                f"write a yearly return as a fraction, between {LEAST_TARGET:g} and "
                f"{MOST_TARGET:g}: 0.08 for 8%"
            )
        return target
