"""The [data.history] section: a tape with a row for each loan and month."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from backtest.config.fields import Section, Words

Amount = Literal["paid", "principal_paid", "charged_off", "recoveries"]
Amounts = Annotated[
    tuple[Amount, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]


class HistoryColumns(Section):
    """Maps a tape with a row for each loan and month. `[data.columns]` maps its origination fields.

    An amount may be a list of columns to add; `-` subtracts one.
    """

    id: str = Field(description="The loan's id.")
    period: str | None = Field(
        default=None, description="The month that the row reports on; else each file's name has it."
    )
    opening_balance: str | None = Field(
        default=None, description="The principal owed as the period began."
    )
    closing_balance: str | None = Field(
        default=None, description="The principal owed as the period ended."
    )
    paid: Words = Field(
        default=(), description="Principal, interest and fees received, without recoveries."
    )
    principal_paid: Words = Field(default=(), description="The principal within `paid`.")
    charged_off: Words = Field(default=(), description="The principal written off.")
    recoveries: Words = Field(default=(), description="What was recovered, less its costs.")
    days_late: str | None = Field(default=None, description="Days past due as the period ended.")
    status: str | None = Field(
        default=None, description="The status, in the words of `[data.statuses]`; empty is open."
    )
    running_totals: Amounts = Field(
        default=(), description="The amounts that are totals to date, and not the period's own."
    )
    buy_after_first_period: bool = Field(
        default=False,
        description="Buy at the first closing balance, so that any field of that row is a feature.",
    )
    known_at_purchase: Words = Field(
        default=(),
        description="Features that change later, but whose first row has no news of its period.",
    )
    optional: Words = Field(
        default=(),
        description="Features, `days_late` or `status` columns that a tape may lack. In such a "
        "feature, a word in place of a number is missing.",
    )

    @model_validator(mode="after")
    def _shows_balances_and_endings(self) -> Self:
        if not (self.closing_balance or self.principal_paid or (self.paid and self.status)):
            raise ValueError(
                "to follow each balance, map closing_balance, or principal_paid, or both paid "
                "and status"
            )
        if not (self.status or self.charged_off):
            raise ValueError("to tell a default from a payoff, map charged_off or status")
        if unmapped := [key for key in self.running_totals if not getattr(self, key)]:
            raise ValueError(f"running_totals names {unmapped[0]}, which is not mapped")
        return self
