"""The [financing] section: debt against the loans held."""

from typing import Self

from pydantic import Field, model_validator

from backtest.config.fields import FilePath, Fraction, Section


class Financing(Section):
    """Money borrowed against the loans each month. Give a `rate`, or a `series` and a `spread`."""

    advance_rate: Fraction = Field(description="The share of eligible principal that is borrowed.")
    rate: Fraction | None = Field(default=None, description="A fixed yearly rate, paid monthly.")
    series: FilePath | None = Field(
        default=None, description="A `month,percent` table of a base rate, such as FRED's GS3.csv."
    )
    spread: float | None = Field(
        default=None, ge=-1, le=1, description="Added to that base rate, as `0.025`."
    )

    @model_validator(mode="after")
    def _has_one_rate(self) -> Self:
        fixed = self.rate is not None and self.series is None and self.spread is None
        floating = self.rate is None and self.series is not None and self.spread is not None
        if not (fixed or floating):
            raise ValueError("give either a rate, or a series and a spread")
        return self
