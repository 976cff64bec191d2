"""The parts of a run's summary that say what its picks earned."""

from dataclasses import dataclass
from datetime import date

from backtest.portfolio.measures import Headline, Measures, ValuedReturns
from backtest.portfolio.uncertainty import Interval


@dataclass(frozen=True)
class Labelled:
    """A row of a table. As a class's last base, it makes the label the first key."""

    label: str


@dataclass(frozen=True)
class GroupMeasures(Measures, Labelled):
    """The measures of one vintage, grade or term."""


@dataclass(frozen=True)
class WorstVintage(Labelled):
    """The vintage with the lowest IRR. One that has none counts as a total loss."""

    irr: float | None
    roi: float | None


@dataclass(frozen=True)
class PortfolioSummary(Measures):
    """The measures of some picks, in all and broken down."""

    worst_vintage: WorstVintage | None
    by_valuation: dict[str, ValuedReturns]
    by_vintage: list[GroupMeasures]
    by_grade: list[GroupMeasures]
    by_term: list[GroupMeasures]


@dataclass(frozen=True)
class MeanYield:
    """A yield series, weighted by each month's investment."""

    name: str
    irr: float | None  # None if the series has gaps


@dataclass(frozen=True)
class Yardsticks:
    """What a strategy is measured against, beside buy-all."""

    highest_rate: Headline
    random_same_mix: Headline
    yield_series: MeanYield | None = None


@dataclass(frozen=True)
class Uncertainty:
    """95% intervals, and the chance that luck gives a lift over buy-all as clear as this one."""

    irr: Interval
    buy_all_irr: Interval
    lift: Interval
    p_value: float | None
    final_irr: Interval = None  # where these very picks will end, if any is projected
    timing: float | None = None  # the part of the lift that comes of when the money went in


@dataclass(frozen=True)
class ByIssueMonth:
    """Amounts for each issue month. A month's profit is that of its loans' whole lives."""

    months: list[str]
    profit: list[float]
    buy_all_profit: list[float]
    bought: dict[str, list[float]]  # by grade


@dataclass(frozen=True, kw_only=True)
class AccountOnTheDay:
    """A cash account on the valuation day. `value` is `cash` plus `loans_value`."""

    day: date
    cash: float
    loans_value: float
    value: float
    valued_share: float | None  # the loans' share of the value
    active_irr: float | None  # the headline: cash is idle only while loans are on offer
    active_idle_cost: float | None  # the notes' IRR less that


@dataclass(frozen=True, kw_only=True)
class AccountReturns:
    """How a cash account would end if left alone until every note had, and where it stands."""

    ending_value: float
    irr: float | None
    put_in: float
    net_income: float
    cash: float
    loans: int
    idle_cash_cost: float | None  # the notes' IRR less `irr`
    irr_paid_out: float | None  # had cash been taken out after the last purchase
    on_the_day: AccountOnTheDay | None = None  # 0.1.0 recorded none

    @property
    def headline_irr(self) -> float | None:
        """The rate that a report leads with."""
        return self.on_the_day.active_irr if self.on_the_day else self.irr


@dataclass(frozen=True, kw_only=True)
class AccountSummary(AccountReturns):
    """The strategy's account, beside the mean of the same account spent at random."""

    buy_all: AccountReturns
