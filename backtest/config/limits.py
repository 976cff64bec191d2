"""The [[limits]] sections: bounds on what the whole portfolio holds."""

from typing import Self

from pydantic import Field, model_validator

from backtest.config.fields import Section, Share, words_in
from backtest.config.strategy import FORECASTS


class PortfolioLimit(Section):
    """A bound on a share of the principal held. It binds the yardsticks too."""

    name: str = Field(min_length=1, description="What the report calls it.")
    where: str | None = Field(
        default=None, description="SQL, as in `selection.filter`: the loans that are limited."
    )
    column: str | None = Field(
        default=None, description="In place of `where`: limit each value of this column."
    )
    share: Share = Field(description="The most of the principal held that they may take.")

    @model_validator(mode="after")
    def _limits_one_thing(self) -> Self:
        if bool(self.where) == bool(self.column):
            raise ValueError(
                'give either where, as in where = "term_months = 60", or column, as in '
                'column = "grade"'
            )
        return self

    @property
    def key(self) -> str:
        """Its name in messages and in dotted keys."""
        return f"limits.{self.name}"

    @property
    def words(self) -> set[str]:
        """Every word or quoted name that could be a column's."""
        return {self.column} if self.column else words_in(self.where or "")

    @property
    def reads_forecasts(self) -> bool:
        """Whether it needs a model."""
        return any(word.lower() in FORECASTS for word in self.words)
