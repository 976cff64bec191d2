"""What a summary says of scenarios."""

from dataclasses import dataclass, field
from datetime import date

from backtest.portfolio.financing import Equity


@dataclass(frozen=True, kw_only=True)
class ScenarioReturns:
    """What some notes would earn in a scenario and, if they are financed, their equity."""

    irr: float | None
    roi: float | None
    net_loss: float | None  # this and the next two are shares of the principal bought
    defaulted: float | None = None
    prepaid: float | None = None
    financing: Equity | None = None


@dataclass(frozen=True, kw_only=True)
class Shock:
    """The multiples, and when they fell."""

    defaults: float
    prepayments: float
    recoveries: float
    start: date | None  # null: from the beginning
    months: int | None  # null: to the end
    start_is_worst: bool  # or else it was given
    months_hit: int  # in which the picks had principal at risk
    real_recessions: list[str]  # that it falls on top of


@dataclass(frozen=True, kw_only=True)
class ScenarioSummary(ScenarioReturns):
    """The strategy's picks in a scenario, and the yardsticks' under the same dated shock."""

    buy_all: ScenarioReturns
    yardsticks: dict[str, ScenarioReturns] = field(default_factory=dict)  # the other two
    shock: Shock | None = None
    curves: dict[str, str] | None = None  # the scenario's own, by key


ScenariosSummary = dict[str, ScenarioSummary]  # by name
