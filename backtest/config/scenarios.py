"""The sections that say how else the loans might have gone, and what open ones are worth."""

import json
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, field_validator, model_validator

from backtest.config.fields import Day, Fraction, Section
from backtest.config.ramps import DefaultSpeed, Lag, PrepaymentSpeed, Severity

MOST_STRESS = 100  # as a multiple of what really happened
MOST_RECOVERIES = 10  # beyond it more comes back than was lost: 50 was meant as 50%
TIMING_SLACK = 0.011  # so that three shares of 0.33 will do
DEFAULT_KEYS = ("cdr", "cumulative_net_loss", "loss_timing")  # two ways to say one thing
# Lending Club's 2008 and 2009 against its later years: see tests/benchmarks/scenarios.py.
RECESSION = {
    "name": "recession",
    "defaults": 1.6,
    "prepayments": 0.7,
    "recoveries": 0.65,
    "months": 24,
}

Multiple = Annotated[float, Field(ge=0, le=MOST_STRESS)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=60)]


class Curves(Section):
    """A user's own view of open loans, by their months of age. What is unset is as projected."""

    cdr: DefaultSpeed | None = Field(
        default=None,
        description='Yearly default rate: `0.05`, a ramp as `[[1, 0], [9, 0.05]]` or `"100 SDA"`.',
    )
    cumulative_net_loss: Fraction | None = Field(
        default=None, description="In place of `cdr`: the share of principal that new loans lose."
    )
    loss_timing: tuple[Fraction, ...] | None = Field(
        default=None, description="That loss's share in each year of age, as `[0.4, 0.4, 0.2]`."
    )
    cpr: PrepaymentSpeed | None = Field(
        default=None, description='Yearly prepayment rate: a number, a ramp or `"150 PSA"`.'
    )
    severity: Severity | None = Field(
        default=None,
        description="The share of defaulted principal that is lost: a number or a ramp.",
    )
    recovery_lag_months: Lag | None = Field(
        default=None,
        description="From the first missed payment to the recovery: a number or a ramp.",
    )

    @model_validator(mode="after")
    def _defaults_are_given_one_way(self) -> Self:
        if self.cdr is not None and self.cumulative_net_loss is not None:
            raise ValueError("give cdr or cumulative_net_loss, not both")
        if (self.cumulative_net_loss is None) != (self.loss_timing is None):
            raise ValueError("cumulative_net_loss and loss_timing go together")
        if self.loss_timing is not None and abs(sum(self.loss_timing) - 1) > TIMING_SLACK:
            raise ValueError(
                f"the shares of loss_timing add up to {sum(self.loss_timing):g}, not 1"
            )
        return self

    @property
    def curves(self) -> dict[str, Any]:
        """Those that are set, by key."""
        return self.model_dump(include=set(Curves.model_fields), exclude_none=True)

    @property
    def curves_as_text(self) -> dict[str, str] | None:
        """The same, each as a config has it. None if there are none."""
        return {key: json.dumps(curve).strip('"') for key, curve in self.curves.items()} or None

    @property
    def gives_defaults(self) -> bool:
        """Whether it says how often loans default, in either way."""
        return self.cdr is not None or self.cumulative_net_loss is not None


class Valuation(Curves):
    """What open loans are worth, for every strategy. Curves set here replace the learned ones."""

    method: Literal["projected", "write-down", "par"] = Field(
        default="projected",
        description="Their projected cash, principal less write-downs, or principal.",
    )

    @model_validator(mode="after")
    def _curves_are_used(self) -> Self:
        if self.curves and self.method != "projected":
            raise ValueError(f'{next(iter(self.curves))} needs method = "projected"')
        return self

    def under(self, own: Curves) -> "Valuation":
        """This valuation with a scenario's curves, if it has any, in place of its own."""
        if not own.curves:
            return self
        replaced = DEFAULT_KEYS if own.gives_defaults else ()
        kept = {key: curve for key, curve in self.curves.items() if key not in replaced}
        return Valuation(**kept | own.curves)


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


class Scenario(Curves):
    """The same picks under a shock in calendar time, or with other curves for open loans, or both.

    Every run has one named `recession`. An entry of that name changes the keys that it sets.
    """

    name: Name = Field(description="What the report calls it.")
    defaults: Multiple = Field(default=1.0, description="Scales each month's rate of default.")
    prepayments: Multiple = Field(default=1.0, description="Scales each month's rate of payoff.")
    recoveries: float = Field(default=1.0, ge=0, description="Scales the recoveries received.")
    start: Day | None = Field(
        default=None, description="The shock's first month. Unset: the worst one in history."
    )
    months: int | None = Field(
        default=None, ge=1, le=1200, description="How long it lasts. Unset: for good."
    )

    @model_validator(mode="before")
    @classmethod
    def _changes_the_recession(cls, given: Any) -> Any:
        is_recession = isinstance(given, dict) and given.get("name") == RECESSION["name"]
        return RECESSION | given if is_recession else given

    @field_validator("recoveries")
    @classmethod
    def _is_no_percent(cls, multiple: float) -> float:
        if multiple > MOST_RECOVERIES:
            raise ValueError(f"write a multiple from 0 to {MOST_RECOVERIES}, such as 0.5 for half")
        return multiple

    @property
    def shocks(self) -> bool:
        """Whether any multiple is other than 1."""
        return (self.defaults, self.prepayments, self.recoveries) != (1, 1, 1)


def with_recession(scenarios: tuple[Scenario, ...]) -> tuple[Scenario, ...]:
    """A run's scenarios: the recession, unless the user has one, and then the user's."""
    if any(scenario.name == RECESSION["name"] for scenario in scenarios):
        return scenarios
    return Scenario.model_validate(RECESSION), *scenarios
