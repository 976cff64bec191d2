"""The sections that say how else the loans might have gone, and what open ones are worth."""

from typing import Literal

from pydantic import Field

from backtest.config.fields import Section

MOST_STRESS = 100  # as a multiple of what really happened


class Valuation(Section):
    """What open loans are worth. It is the same for every strategy."""

    method: Literal["projected", "write-down", "par"] = Field(
        default="projected",
        description="Their projected cash, principal less write-downs, or principal.",
    )


class Stress(Section):
    """The same picks repriced in a worse world."""

    loss_multiple: float = Field(
        default=1.5, ge=0, le=MOST_STRESS, description="Scales net credit losses."
    )
    recovery_multiple: float = Field(
        default=0.5, ge=0, le=MOST_STRESS, description="Scales recoveries."
    )
    fee_multiple: float = Field(
        default=2.0, ge=0, le=MOST_STRESS, description="Scales service fees."
    )


class Scenario(Section):
    """Another way in which the same picks might have gone."""

    name: str = Field(description="What the report calls it.")
    defaults: float = Field(
        default=1.0, ge=0, le=MOST_STRESS, description="Scales each month's chance of default."
    )
