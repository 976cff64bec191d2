"""What a summary says of debt."""

from dataclasses import dataclass, field
from datetime import date

from backtest.portfolio.financing import Equity


@dataclass(frozen=True, kw_only=True)
class BaseRate:
    """The series that the debt floats on. Its last usable rate holds for all later months."""

    name: str
    last_month: date
    last_rate: float


@dataclass(frozen=True, kw_only=True)
class FinancingSummary(Equity):
    """The strategy's equity, and the yardsticks' on the same terms."""

    buy_all: Equity
    yardsticks: dict[str, Equity] = field(default_factory=dict)  # the other two
    advance_rate: float
    rate: float  # fixed, or the spread over the base rate
    base_rate: BaseRate | None = None
