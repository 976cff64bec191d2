"""The [[limits]] sections: bounds on what the whole portfolio holds."""

from pydantic import Field

from backtest.config.fields import Section


class PortfolioLimit(Section):
    """A bound on a share of the principal held."""

    name: str = Field(description="What the report calls it.")

    @property
    def words(self) -> set[str]:
        """Every word or quoted name that could be a column's."""
        return set()
