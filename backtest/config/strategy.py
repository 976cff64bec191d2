"""The sections that price a ledger: what is bought, with what money, and how it is valued."""

from typing import Literal, Self

from pydantic import Field, model_validator

from backtest.config.fields import (
    MOST_DOLLARS,
    Day,
    Dollars,
    FilePath,
    Fraction,
    Section,
    Seed,
    Share,
    words_in,
)

FORECASTS = ("p_default", "predicted_default", "expected_return")


class Selection(Section):
    """Which loans of each batch to buy. Every limit that is set applies.

    A config without this section selects as safe-high-yield does.
    """

    filter: str | None = Field(default=None, description="SQL on listing and forecast columns.")
    rank: str | None = Field(
        default=None,
        description="SQL; highest first, or lowest with `ASC`. Unset: a seeded random order.",
    )
    share: Share | None = Field(
        default=None,
        description="Buy up to this share of each batch, or about this share of tiny ones.",
    )
    count: int | None = Field(
        default=None, ge=1, description="Buy up to this many loans of each batch."
    )
    budget: Dollars | None = Field(default=None, description="Spend up to this much on each batch.")
    caps: dict[str, Share] = Field(
        default={},
        description="The most of a batch's picks that one value may take, as `grade = 0.4`.",
    )
    min_expected_return: float | None = Field(
        default=None, description="Buy nothing that expects less."
    )
    max_p_default: Fraction | None = Field(default=None, description="Buy nothing riskier.")
    weight: Literal["equal", "size"] = Field(
        default="equal", description="An equal note of each pick, or as much as the market allows."
    )
    seed: Seed = Field(default=0, description="Seeds the hash that breaks ties.")

    @property
    def words(self) -> set[str]:
        """Every word or quoted name that could be a column's."""
        return {*words_in(f"{self.filter} {self.rank}"), *self.caps}

    @property
    def reads_forecasts(self) -> bool:
        """Whether picking needs a model: some setting names a forecast, or limits one."""
        limits = (self.min_expected_return, self.max_p_default)
        return any(word.lower() in FORECASTS for word in self.words) or limits != (None, None)


class Account(Section):
    """A cash account. Without `starting_cash`, cash is unlimited."""

    starting_cash: float | None = Field(
        default=None, ge=0, le=MOST_DOLLARS, description="Dollars at the start."
    )
    note_size: Dollars = Field(default=25.0, description="Dollars put into each pick.")
    monthly_deposit: float = Field(
        default=0, ge=0, le=MOST_DOLLARS, description="Added from the second month."
    )
    reinvest_until: Day | None = Field(
        default=None, description="Buy and deposit nothing after this day."
    )

    @model_validator(mode="after")
    def _has_cash(self) -> Self:
        if self.starting_cash is None and (self.monthly_deposit or self.reinvest_until):
            raise ValueError("monthly_deposit and reinvest_until need starting_cash")
        return self


class Market(Section):
    """What could really have been bought. It binds the yardsticks too."""

    max_loan_share: Share = Field(
        default=1.0, description="The most of any one loan that can be bought."
    )
    whole_loans: bool = Field(
        default=True, description="Include loans that went first to whole buyers."
    )


class Report(Section):
    """Extra yardsticks."""

    yield_series: FilePath | None = Field(
        default=None, description="A `month,percent` table, such as FRED's GS3.csv."
    )
    shuffled_check: bool = Field(
        default=False,
        description="Also run shuffled 3-fold cross-validation, which sees the future.",
    )
