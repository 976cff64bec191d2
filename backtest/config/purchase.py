"""The [purchase] section: what is paid for a loan."""

from pydantic import Field

from backtest.config.fields import Section, words_in


class Purchase(Section):
    """The price of the loans. It binds the yardsticks too."""

    price: float | str = Field(
        default=1.0, description="A share of principal, as `1.02`, or SQL on the listing."
    )

    @property
    def words(self) -> set[str]:
        """Every word or quoted name that could be a column's."""
        return words_in(self.price) if isinstance(self.price, str) else set()
