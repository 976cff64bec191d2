"""What `inspect --json` prints."""

from dataclasses import dataclass
from datetime import date

from backtest.results.summary.performance import PerformanceSummary
from backtest.results.summary.research import GroupReturns


@dataclass(frozen=True)
class DefaultRate:
    """The outcomes of one group of loans."""

    label: str
    loans: int
    paid: int
    defaulted: int
    default_rate: float | None  # of the resolved loans


@dataclass(frozen=True)
class Correlation:
    """Between the numeric columns that a model would use."""

    columns: list[str]
    matrix: list[list[float]]


@dataclass(frozen=True, kw_only=True)
class InspectionSummary:
    """What is in some loan files, before any model."""

    source: str
    synthetic: bool
    currency: str
    loans: int
    paid: int
    defaulted: int
    removed: int
    open: int
    set_aside: int
    set_aside_by_reason: dict[str, int]
    funded: float
    first_issued: date
    last_issued: date
    snapshot: date
    fingerprint: str
    notes: list[str]
    default_rates: dict[str, list[DefaultRate]]  # by what the loans are grouped on
    returns: dict[str, list[GroupReturns]] | None = None  # for the same groups, if they have cash
    performance: PerformanceSummary | None = None  # likewise
    used: list[str]  # the columns that a model would use
    not_used: dict[str, str]  # the reason for each of the others
    missing: dict[str, float]  # each listing column's share of empty cells
    correlation: Correlation
